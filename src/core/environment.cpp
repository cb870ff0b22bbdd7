#include "core/environment.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <ctime>

#include "core/files.hpp"
#include "core/text.hpp"

namespace commroof {
namespace {

// An allow list: whatever else is in an environment is none of a result's business.
constexpr std::array<std::string_view, 11> kRecordedPrefixes{
    "NCCL_",     "CUDA_",      "RCCL_",        "MSCCL",        "UCX_",         "FI_",
    "OFI_NCCL_", "MPIR_CVAR_", "OMPI_MCA_btl", "OMPI_MCA_pml", "OMPI_MCA_coll"};

bool looks_secret(const Variable& variable) {
  constexpr std::array<std::string_view, 7> kMarks{"TOKEN", "SECRET", "PASS",   "CRED",
                                                   "AUTH",  "COOKIE", "PRIVATE"};
  std::string name = uppercase(variable.name);
  // Harmless words that hold a mark: InfiniBand's partition key, "bypass", and a request's lengths.
  for (const std::string_view harmless : {"_PKEY", "BYPASS", "PUT-TOKENS"}) {
    if (const std::size_t at = name.find(harmless); at != std::string::npos) name.erase(at, harmless.size());
  }
  const bool is_url = contains(variable.value, "://");
  return contains(name, "KEY") ||
         std::ranges::any_of(kMarks, [&](auto mark) { return contains(name, mark); }) ||
         (is_url && variable.value.find_first_of("@?") != std::string::npos);
}

std::string time_now(std::tm* (*convert)(const std::time_t*, std::tm*), const char* form) {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  convert(&now, &parts);
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), form, &parts)};
}

/// Such as LD_PRELOAD=/lib/x.so, or a library's own name.
bool is_name_of_a_path(const Variable& variable) {
  return !looks_secret(variable) && file_exists(variable.value);
}

/// Also within a launcher's template, and after an option's own equals sign.
std::string hide_secrets_in(std::string_view text) {
  Strings parts;
  bool hides = false;
  for (const std::string_view part : split(text, ' ')) {
    // A value may hold spaces, so whatever follows a secret goes too, up to the next option.
    if (hides && !part.starts_with('-')) continue;
    const std::size_t equals = part.find('=');
    const std::size_t start =
        part.starts_with('-') && part.find('=', equals + 1) != std::string_view::npos ? equals + 1 : 0;
    const auto variable = parse_variable(part.substr(start));
    if (!variable && (part.starts_with('-') || contains(part, "://")) &&
        looks_secret({std::string(part.substr(0, part.find(':'))), std::string(part)})) {
      hides = part.starts_with('-');
      parts.push_back(hides ? textf("{} ...", part) : "...");
      continue;
    }
    hides = variable &&
            (variable->name.starts_with('-') ? looks_secret(*variable)
                                             : !is_recordable(*variable) && !is_name_of_a_path(*variable));
    parts.push_back(hides ? textf("{}{}=...", part.substr(0, start), variable->name) : std::string(part));
  }
  return join(parts, " ");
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

bool is_recordable(const Variable& variable) {
  const auto starts_name = [&](std::string_view prefix) { return variable.name.starts_with(prefix); };
  // Container images label themselves with these, whatever library is really loaded.
  if (variable.name == "NCCL_VERSION" || variable.name == "CUDA_VERSION") return false;
  return std::ranges::any_of(kRecordedPrefixes, starts_name) && !looks_secret(variable);
}

Strings without_secrets(Strings words) {
  bool follows_secret_option = false;
  for (std::string& word : words) {
    const bool is_secret_option =
        word.starts_with('-') && word.find_first_of("= ") == std::string::npos && looks_secret({word, ""});
    if (!is_secret_option)
      word = follows_secret_option && !word.starts_with('-') ? "..." : hide_secrets_in(word);
    follows_secret_option = is_secret_option;
  }
  return words;
}

std::optional<std::string> find_on_path(const std::string& program) {
  const std::string folders = environment_value("PATH").value_or("");
  for (const std::string_view folder : split(folders, ':')) {
    std::string path = textf("{}/{}", folder, program);
    if (!folder.empty() && access(path.c_str(), X_OK) == 0 && !is_folder(path)) return path;
  }
  return std::nullopt;
}

bool is_mpichs_launcher(const std::string& program) {
  const std::string path = real_path(find_on_path(program).value_or(program));
  return contains(path, "hydra") || contains(path, "mpich") ||
         file_exists(path.substr(0, path.rfind('/') + 1) + "impi_info");
}

std::string host_name() {
  std::array<char, 256> name{};
  return gethostname(name.data(), name.size() - 1) == 0 ? name.data() : "unknown";
}

std::string utc_now() { return time_now(gmtime_r, "%FT%TZ"); }
std::string local_time() { return time_now(localtime_r, "%F %T"); }

}  // namespace commroof
