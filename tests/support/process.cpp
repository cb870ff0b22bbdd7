#include "support/process.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "protocol/record_stream.hpp"
#include "result/result_json.hpp"
#include "util/environment.hpp"

namespace commroof::test {
namespace {

bool fail_in_ci_if(bool is_missing, const std::string& what) {
  if (is_missing && environment_value("CI")) ADD_FAILURE() << "CI may not skip this test, but lacks " << what;
  return is_missing;
}

}  // namespace

std::string built(const std::string& name) { return executable_folder() + "/" + name; }

std::string in_source(const std::string& name) { return COMMROOF_SOURCE "/" + name; }

std::string sample(const std::string& name) { return read_file(in_source("tests/samples/" + name)).value(); }

bool lacks_program(const std::string& program) { return fail_in_ci_if(!find_on_path(program), program); }

bool lacks_built_file(const std::string& name) {
  return fail_in_ci_if(!file_exists(built(name)), built(name));
}

std::string unwrapped(const std::string& text) {
  const auto words = split_words(text);
  return join({words.begin(), words.end()}, " ");
}

std::vector<Record> records_in(const std::string& output) {
  std::vector<Record> records;
  RecordReader reader([&](const Record& record) { records.push_back(record); });
  for (const std::string_view line : split(output, '\n')) reader.parse_line(line);
  return records;
}

void expect_verified(const Result& result, std::size_t runs) {
  EXPECT_EQ(result.runs.size(), runs);
  for (const Run& run : result.runs) {
    const CollectiveTraits& kind = traits(run.collective.value());
    EXPECT_TRUE(run.complete && !run.points.empty()) << kind.name;
    for (const Point& point : run.points) {
      const bool is_checked = kind.works_in_place || point.placement == Placement::out_of_place;
      EXPECT_EQ(point.wrong, is_checked ? std::optional<std::uint64_t>(0) : std::nullopt)
          << kind.name << " " << point.bytes;
    }
  }
}

Outcome InFolder::shell(const std::string& script) const {
  const std::string prelude = fmt::format(
      "cd {0} && export PATH={1}:$PATH TEST_FOLDER={0} OMPI_ALLOW_RUN_AS_ROOT=1 "
      "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_oob_tcp_if_include=lo "
      "OMPI_MCA_btl_tcp_if_include=lo OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader,tcp OMPI_MCA_osc=^ucx "
      // UCX would patch the same memory functions as Clang's ASan.
      "UCX_TLS=self,sm UCX_MEM_EVENTS=no",
      shell_command({folder_.path()}), shell_command({executable_folder()}));
  const std::string command = fmt::format("{} && {} </dev/null >.out 2>.err", prelude,
                                          shell_command({"timeout", "-k", "5", "150", "bash", "-c", script}));
  const int status = std::system(command.c_str());  // NOLINT(bugprone-command-processor): a shell is wanted.
  return {WEXITSTATUS(status), read(".out"), read(".err")};
}

std::string InFolder::read(const std::string& name) const {
  const auto content = read_file(path(name));
  EXPECT_TRUE(content.has_value()) << name << " is missing";
  return content.value_or("");
}

void InFolder::write(const std::string& name, std::string_view content) const {
  std::filesystem::create_directories(std::filesystem::path(path(name)).parent_path());
  write_file_atomically(path(name), content, Durability::scratch);
}

Result InFolder::result_in(const std::string& folder) const {
  return result_from_json(read(folder + "/result.json"));
}

Strings InFolder::survivors() const {
  Strings commands;
  for (int look = 0; look < 100 && (look == 0 || !commands.empty()); ++look) {
    if (look > 0) usleep(100'000);
    commands.clear();
    for (const auto& process : std::filesystem::directory_iterator("/proc")) {
      const std::string folder = process.path().string();
      if (contains(read_file(folder + "/environ").value_or(""), "TEST_FOLDER=" + folder_.path()))
        commands.push_back(printable(read_file(folder + "/cmdline").value_or("")));
    }
  }
  return commands;
}

void WithMpi::SetUp() {
  if (lacks_built_file("libcommroof-openmpi.so")) GTEST_SKIP() << "built without MPI";
}

void WithHosts::SetUp() {
  WithMpi::SetUp();
  if (IsSkipped()) return;
  constexpr int kNotPermitted = 77;
  const Outcome trial = on_hosts(2, "true");
  if (fail_in_ci_if(trial.code == kNotPermitted, "network namespaces"))
    GTEST_SKIP() << "network namespaces are not permitted: " << trial.err;
}

Outcome WithHosts::on_hosts(int count, const std::string& script) const {
  return shell(
      shell_command({in_source("tests/support/with-hosts"), fmt::format("{}", count), "bash", "-c", script}));
}

}  // namespace commroof::test
