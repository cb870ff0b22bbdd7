#include <filesystem>
#include <memory>

#include "cli/options/placement_options.hpp"
#include "cli/output/conclusion.hpp"
#include "selftest/anonymiser.hpp"
#include "selftest/self_tests.hpp"
#include "system/host_state.hpp"
#include "util/console.hpp"
#include "util/signals.hpp"

namespace commroof::cli {
namespace {

struct SelfTestOptions {
  PlacementOptions placement;
  ConclusionOptions conclusion;
  bool quick = false;
};

void copy_anonymised_logs(const std::string& from, const std::string& to, selftest::Anonymiser& anonymiser) {
  for (const auto& entry : std::filesystem::directory_iterator(from)) {
    const std::filesystem::path& path = entry.path();
    const std::string original = read_file(path).value_or("");
    Strings lines;
    for (const std::string_view line : split(original, '\n'))
      lines.push_back(anonymiser.anonymise_line(line));
    write_file_atomically(to / path.filename(), join(lines, "\n"));
  }
}

ExitCode run_selftest(const SelfTestOptions& options) {
  const worker::HardwareOptions& hardware = options.placement.hardware;
  if (hardware.backend == backends::BackendKind::kernel)
    throw InputError("selftest always tests our own kernel beside NCCL, so leave out --backend kernel.");
  if (!hardware.backend && hardware.choose_backend(system::has_nvidia_gpu) == backends::BackendKind::mpi)
    throw MeasurementError("no NVIDIA GPU was found. To run the tests that need none, pass --backend mpi.");
  // Whatever else is in a folder would be shared with it.
  if (const auto& output = options.conclusion.output;
      output && is_folder(*output) && !std::filesystem::is_empty(*output))
    throw InputError(
        fmt::format("{} is not empty. Choose a new folder, so that all of it is safe to share.", *output));
  // The other options may hold folders, and the result shows their effect anyway.
  Result result = result_of_command(options.quick ? Strings{"commroof", "selftest", "--quick"}
                                                  : Strings{"commroof", "selftest"});
  const Stopwatch wall_clock;
  catch_interrupts();
  ResultFolder folder(options.conclusion.output, false);
  const supervisor::Layout layout = options.placement.lay_out(folder.path(), result);
  options.placement.announce(layout, describe_library(layout.library));
  folder.create();

  // Nothing reaches the folder before it is anonymised, even if the command is killed.
  const TemporaryFolder raw_logs;
  {
    ProgressLine progress;
    supervisor::JobContext context = options.placement.job_context(layout, folder, progress);
    context.log_folder = raw_logs.path();
    context.on_checkpoint = [](const Result& /*so_far*/) {};
    selftest::run_self_tests(context, options.quick, result);
  }
  options.placement.add_final_snapshots(layout, result);
  result.wall_time_s = wall_clock.elapsed().count();

  selftest::Anonymiser anonymiser = selftest::anonymiser_of_this_machine();
  anonymiser.hide(raw_logs.path(), "logs");
  anonymiser.anonymise(result);
  copy_anonymised_logs(raw_logs.path(), folder.logs(), anonymiser);
  const ExitCode code = options.conclusion.conclude(result, diagnosis::diagnose(result), folder);
  print_diagnostic(
      fmt::format("You can share {}. Host names, addresses, user names, paths and GPU ids are replaced in "
                  "it. It still shows the hardware, the versions and the names of network interfaces.\n",
                  printable(folder.path())));
  return code;
}

}  // namespace

Command selftest_command() {
  auto o = std::make_shared<SelfTestOptions>();
  Command command{
      .name = "selftest",
      .summary = "Test commroof on this machine's GPUs, and write a result that is safe to share",
      .examples =
          "  commroof selftest\n"
          "  commroof selftest --quick --devices 0,1 -o two-gpus\n",
      .options = {flag("--quick", "Use smaller messages and fewer calls, and skip the pairs", o->quick)},
      .run = [o](const Strings& /*command_line*/) { return run_selftest(*o); }};
  o->conclusion.add_to(command.options);
  o->placement.add_to(command.options);
  // It tests one machine, and writes only to a new folder.
  std::erase_if(command.options, [](const Option& option) {
    return std::ranges::count(Strings{"--hosts", "--launcher", "--per-node", "--rendezvous", "--overwrite"},
                              option.names) > 0;
  });
  return command;
}

}  // namespace commroof::cli
