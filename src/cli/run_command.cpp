#include <algorithm>
#include <memory>

#include "cli/console.hpp"
#include "cli/input_options.hpp"
#include "cli/placement_options.hpp"
#include "cli/progress_line.hpp"
#include "cli/result_folder.hpp"
#include "report/analysis_json.hpp"
#include "report/report.hpp"
#include "study/interrupt.hpp"
#include "study/pairs.hpp"
#include "study/survey.hpp"

namespace commroof::cli {
namespace {

struct RunOptions {
  PlacementOptions placement;
  std::optional<std::string> output;
  std::optional<Bytes> max_bytes;
  std::optional<std::string> nics;
  bool pairs = false;
  std::optional<int> pair_rounds;
  bool quick = false;
  bool overwrite = false;
  bool strict = false;
  bool json = false;
};

ExitCode exit_code(const Result& result, const analysis::Findings& findings, bool strict) {
  if (std::ranges::find(findings, "wrong-results", &analysis::Finding::id) != findings.end())
    return ExitCode::problem_found;
  if (!result.failures.empty()) return ExitCode::cannot_measure;
  const bool has_warning = !findings.empty() && findings.front().level != analysis::Level::info;
  return strict && has_warning ? ExitCode::problem_found : ExitCode::fine;
}

/// Plans first, so that a plan that cannot work leaves no folder behind.
void measure(const RunOptions& options, const study::Layout& layout, ResultFolder& folder, Result& result) {
  ProgressLine progress;
  const study::Session session{.layout = layout,
                               .timeout = Seconds(options.placement.timeout_s),
                               .log_folder = folder.logs(),
                               .on_progress = [&](const study::Progress& now) { progress.show(now); },
                               .on_checkpoint = [&](const Result& so_far) { folder.checkpoint(so_far); }};
  if (options.pairs) {
    const study::PairPlan plan = study::plan_pairs(layout, options.max_bytes, options.pair_rounds);
    folder.create();
    study::run_pairs(session, plan, result);
    return;
  }
  const study::SurveyPlan plan =
      study::plan_survey(layout, result.hosts.front(), options.quick, options.max_bytes);
  folder.create();
  study::run_survey(session, plan, result);
}

ExitCode run(const RunOptions& options, const Strings& command_line) {
  if (options.pair_rounds && !options.pairs) throw InputError("--pair-rounds needs --pairs.");
  const Stopwatch wall_clock;
  study::catch_interrupts();
  Result result{.created_by = std::string(product_version()),
                .command = shell_command(without_secrets(command_line))};
  ResultFolder folder(options.output, options.overwrite);
  const study::Layout layout = options.placement.lay_out(folder.path(), result);
  measure(options, layout, folder, result);
  options.placement.look_again(layout, result);
  for (Run& run : result.runs) run.given_nics = options.nics;
  result.wall_time_s = wall_clock.elapsed().count();

  const analysis::Findings findings = analysis::diagnose(result);
  report::Document summary = report::build_summary(result, findings);
  // The summary is shown even if no file can be written.
  std::optional<Error> unwritten;
  try {
    folder.save(result);
    report::write_report_files(folder.path(), result, report::build_report(result, findings));
    summary.add(report::Paragraph{textf("Report: {}/report.html", folder.path())});
  } catch (const InputError& error) {
    unwritten = error;
  }
  if (options.json) {
    print_diagnostic(report::render_terminal(summary, style_of(STDERR_FILENO)));
    print_result(report::render_analysis_json(result, findings));
  } else {
    print_result(report::render_terminal(summary, style_of(STDOUT_FILENO)));
  }
  if (unwritten) print_error(unwritten->what());
  const ExitCode code = exit_code(result, findings, options.strict);
  return unwritten && code == ExitCode::fine ? unwritten->code() : code;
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
      .summary = "Measure this machine or a cluster, print a summary and write a report",
      .examples =
          "  commroof run\n"
          "  commroof run --quick --devices 0,1 -o two-gpus\n"
          "  commroof run --hosts node[01-04]\n"
          "  commroof run --launcher srun --pairs --strict\n",
      .options = {value("-o,--output", "DIR", "Where to write (default: commroof-DATE-TIME)", o->output,
                        as_text),
                  flag("--quick", "Fewer sizes, up to 512 MiB, and wider intervals", o->quick),
                  value("--max-bytes", "SIZE", "The largest message (default: 8G on GPUs)", o->max_bytes,
                        as_sweep_end),
                  flag("--pairs", "Measure pairs of hosts or GPUs, to find a slow one", o->pairs),
                  value("--pair-rounds", "N", "The partners of each host (up to 7)", o->pair_rounds,
                        as_integer(1)),
                  value("--nics", "NxGBIT", "A node's NICs, if not those that it lists", o->nics, as_nics),
                  flag("--overwrite", "Replace a result that is already in the folder", o->overwrite),
                  flag("--strict", "Exit with 1 after any warning", o->strict),
                  flag("--json", "Print the result and its analysis as JSON", o->json)},
      .run = [o](const Strings& command_line) { return run(*o, command_line); }};
  o->placement.add_to(command.options);
  return command;
}

}  // namespace commroof::cli
