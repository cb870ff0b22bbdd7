#include "util/environment.hpp"

#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <memory>

#include "util/files.hpp"
#include "util/text.hpp"

namespace commroof {
namespace {

std::string time_now(std::tm* (*convert)(const std::time_t*, std::tm*), const char* form) {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  convert(&now, &parts);
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), form, &parts)};
}

}  // namespace

std::optional<Variable> parse_variable(std::string_view assignment) {
  const std::size_t equals = assignment.find('=');
  if (equals == 0 || equals == std::string_view::npos) return std::nullopt;
  return Variable{std::string(assignment.substr(0, equals)), std::string(assignment.substr(equals + 1))};
}

std::optional<std::string> environment_value(const std::string& name) {
  const char* const value = std::getenv(name.c_str());
  return value == nullptr ? std::nullopt : std::optional<std::string>(value);
}

std::vector<Variable> whole_environment() {
  std::vector<Variable> variables;
  for (char* const* entry = environ; *entry != nullptr; ++entry) {
    if (auto variable = parse_variable(*entry)) variables.push_back(std::move(*variable));
  }
  return variables;
}

void set_environment_value(const Variable& variable) {
  setenv(variable.name.c_str(), variable.value.c_str(), 1);
}

std::optional<std::string> find_on_path(const std::string& program) {
  const std::string folders = environment_value("PATH").value_or("");
  for (const std::string_view folder : split(folders, ':')) {
    std::string path = fmt::format("{}/{}", folder, program);
    if (!folder.empty() && access(path.c_str(), X_OK) == 0 && !is_folder(path)) return path;
  }
  return std::nullopt;
}

static std::string version_of_launcher(const std::string& program) {
  // The program may be a site's wrapper, which must not wait for input or block forever.
  const std::string command =
      shell_command({"timeout", "-sKILL", "5", program, "--version"}) + " </dev/null 2>&1";
  // NOLINTNEXTLINE(bugprone-command-processor): shell_command has quoted every word.
  const std::unique_ptr<FILE, int (*)(FILE*)> answer(popen(command.c_str(), "re"), pclose);
  return answer ? read_rest(fileno(answer.get())).value_or("") : "";
}

bool is_mpichs_launcher(const std::string& program) {
  const std::string version = version_of_launcher(program);
  return contains(version, "HYDRA") || contains(version, "Intel(R) MPI");
}

bool is_open_mpis_launcher(const std::string& program) {
  return contains(version_of_launcher(program), "open-mpi.org");
}

std::string host_name() {
  std::array<char, 256> name{};
  return gethostname(name.data(), name.size() - 1) == 0 ? name.data() : "unknown";
}

std::string utc_now() { return time_now(gmtime_r, "%FT%TZ"); }
std::string local_time() { return time_now(localtime_r, "%F %T"); }

}  // namespace commroof
