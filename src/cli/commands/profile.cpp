#include <unistd.h>

#include <filesystem>
#include <memory>
#include <thread>

#include "bootstrap/launcher.hpp"
#include "cli/options/input_options.hpp"
#include "cli/options/recorder_options.hpp"
#include "cli/output/result_folder.hpp"
#include "cli/output/shared_folder.hpp"
#include "readers/folder.hpp"
#include "report/export/analysis_json.hpp"
#include "report/export/own_files.hpp"
#include "report/report.hpp"
#include "supervisor/foreground_job.hpp"
#include "util/console.hpp"
#include "util/json.hpp"

namespace commroof::cli {
namespace {

struct ProfileOptions {
  RecorderOptions recorder;
  InputOptions inputs;
  Strings job;
  std::optional<std::string> output;
  bool overwrite = false;
  bool prints_variables = false;
};

void print_variables(const ProfileOptions& options) {
  if (!options.job.empty()) throw InputError("--print-env runs nothing, so it takes no command.");
  if (!options.output) throw InputError("--print-env needs -o, with the folder as the job will see it.");
  Json list = Json::array();
  std::string exports;
  for (const Variable& variable : options.recorder.variables(*options.output)) {
    list.push_back({{"name", variable.name}, {"value", variable.value}});
    exports += fmt::format("export {}={}\n", variable.name, shell_command({variable.value}));
  }
  print_result(options.inputs.json ? dump_json(list) : exports);
}

/// Inconsistent launcher variables must not keep the job from starting.
bootstrap::Launcher launcher_around_us() {
  try {
    return bootstrap::detect_launcher();
  } catch (const InputError&) {
    return {};
  }
}

void refuse_foreign_report(const std::string& folder) {
  for (const char* const name : {"/report.md", "/report.html"}) {
    if (report::holds_foreign_content(folder + name))
      throw InputError(
          fmt::format("{}{} exists, and commroof did not write it. Move it away, or choose another folder.",
                      folder, name));
  }
}

/// Without locks, a recent file may be that of another host of this job.
void make_room(const ProfileOptions& options, const std::string& folder, bool is_alone) {
  refuse_foreign_report(folder);
  if (readers::is_result_folder(folder))
    throw InputError(fmt::format("{} holds another measurement. Choose another folder.", folder));
  const auto long_ago = std::filesystem::file_time_type::clock::now() - std::chrono::minutes(1);
  Strings earlier = readers::recordings_in(folder);
  std::error_code ignored;
  std::erase_if(earlier, [&](const std::string& path) {
    return !is_alone && std::filesystem::last_write_time(path, ignored) > long_ago;
  });
  if (earlier.empty()) return;
  if (!options.overwrite)
    throw InputError(
        fmt::format("{} already holds a profile. Choose another folder, or pass --overwrite.", folder));
  // A mistyped command must not cost the earlier profile.
  if (!find_on_path(options.job.front()) && !file_exists(options.job.front())) return;
  earlier.insert(earlier.end(), {folder + "/report.md", folder + "/report.html"});
  for (const std::string& path : earlier) std::filesystem::remove(path, ignored);
}

/// Open MPI passes only the variables that it is told of to other hosts.
Strings with_exports(Strings job, const std::vector<Variable>& variables) {
  const std::string program = std::filesystem::path(job.front()).filename();
  const bool is_mpirun =
      program.starts_with("mpirun") || program.starts_with("mpiexec") || program == "orterun";
  const auto is_list = [](const std::string& word) { return contains(word, "mca_base_env_list"); };
  // It refuses -x beside a list of variables.
  if (!is_mpirun || environment_value("OMPI_MCA_mca_base_env_list") || std::ranges::any_of(job, is_list) ||
      !is_open_mpis_launcher(job.front()))
    return job;
  for (const Variable& variable : variables) job.insert(job.begin() + 1, {"-x", variable.name});
  return job;
}

void summarize_profile(InputOptions inputs, const std::string& folder) {
  inputs.paths = readers::recordings_in(folder);
  if (inputs.paths.empty()) {
    print_diagnostic(
        fmt::format("warning: nothing was recorded in {}. Either the job ran no CUDA kernel while a window "
                    "was open, or its processes did not get the recorder's variables or cannot see this "
                    "folder. For containers and other hosts, see: commroof profile --print-env -o DIR\n",
                    printable(folder)));
    return;
  }
  const Result result = inputs.read();
  const diagnosis::Findings findings = diagnosis::diagnose(result);
  // The job owns the standard output.
  print_diagnostic("\n" + render::render_terminal(report::build_summary(result, findings),
                                                  render::style_of(STDERR_FILENO)));
  if (inputs.json) print_result(report::render_analysis_json(result, findings));
  refuse_foreign_report(folder);
  report::write_document(folder, "report", report::build_report(result, findings));
  print_diagnostic(fmt::format("\nReport: {}/report.html\n", printable(folder)));
}

ExitCode profile_job(const ProfileOptions& options) {
  if (options.prints_variables) {
    print_variables(options);
    return ExitCode::fine;
  }
  if (options.job.empty())
    throw InputError("name the job after two dashes, as in: commroof profile -o prof -- torchrun train.py");
  const bootstrap::Launcher launcher = launcher_around_us();
  if (launcher.size > 1 && !options.output)
    throw InputError(fmt::format("under {}, name one folder for all ranks with -o.", launcher.name));
  const std::string folder = options.output ? *options.output : make_dated_folder();
  const std::vector<Variable> variables = options.recorder.variables(folder);
  make_writable_folder(folder);
  std::optional<SharedFolder> shared;
  if (options.output) shared.emplace(folder, [&](bool is_alone) { make_room(options, folder, is_alone); });

  const int status = supervisor::run_in_foreground({with_exports(options.job, variables), variables});
  if (launcher.rank > 0) supervisor::end_like(status);
  // The other ranks end at about the same time, and write their last lines then.
  if (launcher.size > 1) std::this_thread::sleep_for(std::chrono::seconds(1));
  try {
    summarize_profile(options.inputs, folder);
  } catch (const std::exception& error) {
    print_diagnostic(fmt::format("warning: {}\n", printable(error.what())));
  }
  if (!options.output) rmdir(folder.c_str());
  supervisor::end_like(status);
}

}  // namespace

Command profile_command() {
  auto o = std::make_shared<ProfileOptions>();
  Command command{
      .name = "profile",
      .summary = "Run a job unchanged, and say what it spends on communication",
      .examples =
          "  commroof profile -o prof -- torchrun --nproc-per-node 8 train.py\n"
          "  commroof profile -o prof --delay 5m -- vllm serve MODEL -tp 4\n"
          "  srun commroof profile -o prof --nics 8x400 -- python train.py\n"
          "  commroof profile -o /shared/prof --print-env\n",
      .options = {words_after_dashes("COMMAND", "The job, with its own arguments", o->job),
                  value("-o,--output", "DIR", "Where to write (default: commroof-DATE-TIME)", o->output,
                        as_text),
                  flag("--overwrite", "Delete an earlier profile in that folder", o->overwrite),
                  flag("--print-env", "Only print the variables that make a job record", o->prints_variables),
                  flag("--json", "Print JSON, after the job's own output", o->inputs.json),
                  value("--link", "LINK", "The link between GPUs: nvlink4, pcie5x8", o->inputs.link, as_link),
                  value("--nics", "NxGBIT", "The NICs of one node, such as 8x400", o->inputs.nics, as_nics)},
      .run = [o](const Strings& /*command_line*/) { return profile_job(*o); }};
  o->recorder.add_to(command.options);
  return command;
}

}  // namespace commroof::cli
