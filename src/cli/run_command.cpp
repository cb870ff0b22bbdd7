#include <algorithm>
#include <memory>

#include "cli/console.hpp"
#include "cli/hardware_options.hpp"
#include "cli/progress_line.hpp"
#include "core/result_json.hpp"
#include "job/mpi.hpp"
#include "report/analysis_json.hpp"
#include "report/report.hpp"
#include "study/interrupt.hpp"
#include "study/survey.hpp"
#include "system/host_state.hpp"

namespace commroof::cli {
namespace {

struct RunOptions {
  HardwareOptions hardware;
  std::optional<std::string> output;
  std::optional<int> ranks;
  std::optional<Bytes> max_bytes;
  double timeout_s = 120;
  bool quick = false;
  bool overwrite = false;
  bool strict = false;
  bool json = false;
};

std::string fresh_folder_name() {
  std::string stamp = utc_now();
  std::erase_if(stamp, [](char c) { return c == '-' || c == ':' || c == 'Z'; });
  std::ranges::replace(stamp, 'T', '-');
  std::string name = "commroof-" + stamp;
  for (int twin = 2; file_exists(name); ++twin) name = textf("commroof-{}-{}", stamp, twin);
  return name;
}

std::string prepare_folder(const RunOptions& options) {
  const std::string folder = options.output.value_or(fresh_folder_name());
  if (!options.overwrite && file_exists(folder + "/result.json")) {
    throw InputError(textf("{} already holds a result. Choose another folder, or pass --overwrite.", folder));
  }
  make_writable_folder(folder);
  make_writable_folder(folder + "/logs");
  return folder;
}

study::Layout choose_layout(const RunOptions& options, const Host& host) {
  const HardwareOptions& hardware = options.hardware;
  if (hardware.choose_backend(system::has_nvidia_gpu) == BackendKind::mpi) {
    print_diagnostic(hardware.backend ? "Measuring MPI in host memory, not GPUs.\n"
                                      : "No NVIDIA GPU was found, so this measures MPI in host memory.\n");
    study::find_mpirun();
    return study::lay_out_on_cpus(host, options.ranks, job::mpi_library());
  }
  Strings arguments;
  if (options.ranks) arguments = {"--ranks", textf("{}", *options.ranks)};
  if (!hardware.devices.empty())
    arguments.insert(arguments.end(), {"--devices", comma_list(hardware.devices)});
  if (hardware.nccl_lib) arguments.insert(arguments.end(), {"--nccl-lib", *hardware.nccl_lib});
  const study::Layout layout =
      study::lay_out_on_gpus(study::probe(arguments, Seconds(options.timeout_s)), options.ranks);
  const std::string nccl = "NCCL " + layout.library.version.value_or("");
  if (layout.medium == Medium::gpus)
    print_diagnostic(textf("Measuring {} on {} GPUs.\n", nccl, layout.ranks));
  if (layout.medium != Medium::gpus) {
    print_diagnostic(textf("Measuring {} on one GPU, which {} ranks {}.\n", nccl, layout.ranks,
                           layout.medium == Medium::shared_gpu ? "share" : "use in turn"));
  }
  return layout;
}

ExitCode exit_code(const Result& result, const analysis::Findings& findings, bool strict) {
  if (std::ranges::find(findings, "wrong-results", &analysis::Finding::id) != findings.end())
    return ExitCode::problem_found;
  if (!result.failures.empty()) return ExitCode::cannot_measure;
  const bool has_warning = !findings.empty() && findings.front().level != analysis::Level::info;
  return strict && has_warning ? ExitCode::problem_found : ExitCode::fine;
}

ExitCode run(const RunOptions& options, const Strings& command_line) {
  const Stopwatch wall_clock;
  study::catch_interrupts();
  Result result{.created_by = std::string(product_version()),
                .command = shell_command(command_line),
                .hosts = {system::describe_host()}};
  const study::Layout layout = choose_layout(options, result.hosts.front());
  const study::SurveyPlan plan =
      study::plan_survey(layout, result.hosts.front(), options.quick, options.max_bytes);
  const std::string folder = prepare_folder(options);
  const auto save = [&](const Result& so_far) {
    write_file_atomically(folder + "/result.json", result_to_json(so_far));
  };
  {
    ProgressLine progress;
    study::run_survey({.layout = layout,
                       .plan = plan,
                       .timeout = Seconds(options.timeout_s),
                       .log_folder = folder + "/logs",
                       .on_progress = [&](const study::Progress& now) { progress.show(now); },
                       .on_checkpoint = save},
                      result);
  }
  result.hosts.front().after = system::take_snapshot();
  result.wall_time_s = wall_clock.elapsed().count();
  save(result);

  const analysis::Findings findings = analysis::diagnose(result);
  report::write_report_files(folder, result, report::build_report(result, findings));
  report::Document summary = report::build_summary(result, findings);
  summary.add(report::Paragraph{textf("Report: {}/report.html", folder)});
  if (options.json) {
    print_diagnostic(report::render_terminal(summary, style_of(STDERR_FILENO)));
    print_result(report::render_analysis_json(result, findings));
  } else {
    print_result(report::render_terminal(summary, style_of(STDOUT_FILENO)));
  }
  return exit_code(result, findings, options.strict);
}

Bytes as_sweep_end(const std::string& text) {
  const Bytes size = as_size(text);
  if (size < 64 * kKiB) throw InputError("the sweep must reach at least 64K, for the latency floor.");
  return size;
}

}  // namespace

Command run_command() {
  auto o = std::make_shared<RunOptions>();
  Command command{
      .name = "run",
      .summary = "Measure this machine, print a summary and write a report",
      .examples =
          "  commroof run\n"
          "  commroof run --quick --devices 0,1 -o two-gpus\n"
          "  commroof run --nccl-lib ./nccl --ranks 4\n",
      .options = {value("-o,--output", "DIR", "Where to write (default: commroof-DATE-TIME)", o->output,
                        as_text),
                  value("--ranks", "N", "Default: one per GPU, or up to 4 that share one", o->ranks,
                        as_integer(2, 1024)),
                  flag("--quick", "Fewer sizes, up to 512 MiB, and wider intervals", o->quick),
                  value("--max-bytes", "SIZE", "The largest message (default: 8G on GPUs)", o->max_bytes,
                        as_sweep_end),
                  value("--timeout", "SECONDS", "Give up after this long without progress (120)",
                        o->timeout_s, as_real),
                  flag("--overwrite", "Replace a result that is already in the folder", o->overwrite),
                  flag("--strict", "Exit with 1 after any warning", o->strict),
                  flag("--json", "Print the result and its analysis as JSON", o->json)},
      .run = [o](const Strings& command_line) { return run(*o, command_line); }};
  o->hardware.add_to(command.options);
  return command;
}

}  // namespace commroof::cli
