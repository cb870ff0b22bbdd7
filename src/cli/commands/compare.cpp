#include <algorithm>
#include <memory>

#include "analysis/consolidate_runs.hpp"
#include "cli/options/input_options.hpp"
#include "cli/output/document_folder.hpp"
#include "comparison/arms.hpp"
#include "readers/input/input_file.hpp"
#include "report/comparison_report.hpp"
#include "report/export/analysis_json.hpp"
#include "report/traces/job_comparison_report.hpp"
#include "util/console.hpp"
#include "util/files.hpp"

namespace commroof::cli {
namespace {

struct CompareOptions {
  InputOptions inputs;
  std::optional<std::string> arm_a;
  std::optional<std::string> arm_b;
  std::optional<double> fail_over;
  bool all_sizes = false;
  DocumentFolder folder{"compare"};
};

Result prepare_side(Result input, const std::string& path, const std::optional<std::string>& arm) {
  Result result = analysis::consolidate(std::move(input));
  if (arm) readers::locate_errors({path}, [&] { comparison::keep_only_arm(result, *arm); });
  if (has_rows(result) || !result.serving.empty() || !result.jobs.empty()) return result;
  const diagnosis::Findings findings = diagnosis::diagnose(result);
  const bool has_cause = !findings.empty() && findings.front().level != diagnosis::Level::info;
  throw InputError(fmt::format(
      "{}: this input has no times to compare.{}", path,
      has_cause ? fmt::format(" {} Run commroof check on it for details.", findings.front().message) : ""));
}

void show_comparison(render::Document document, const std::string& json,
                     const std::vector<const Result*>& sides, const CompareOptions& options) {
  if (options.folder.path) {
    const Strings& paths = options.inputs.paths;
    document.title = fmt::format("{} (B) against {} (A)", options.arm_b.value_or(paths.back()),
                                 options.arm_a.value_or(paths.front()));
  }
  options.folder.write(document, options.inputs, sides);
  options.folder.say_where(document);
  print_result(options.inputs.json ? json
                                   : render::render_terminal(document, render::style_of(STDOUT_FILENO)));
}

ExitCode compare_traces(const Result& a, const Result& b, const CompareOptions& options) {
  for (const auto& [side, path] :
       {std::pair{&a, options.inputs.paths.front()}, {&b, options.inputs.paths.back()}}) {
    if (side->jobs.size() != 1)
      throw InputError(fmt::format("{}: this input has the traces of {}. Give each side those of one job.",
                                   path, counted(side->jobs.size(), "job")));
  }
  if (options.fail_over)
    throw InputError(
        "--fail-over needs repeated runs of a benchmark. The traces of one run cannot show that a change is "
        "more than noise.");
  comparison::JobComparison comparison = comparison::compare_jobs(a.jobs.front(), b.jobs.front());
  for (const Result* side : {&a, &b})
    std::ranges::move(unread_inputs(*side), std::back_inserter(comparison.remarks));
  show_comparison(report::build_comparison(comparison), report::render_comparison_json(comparison), {&a, &b},
                  options);
  return ExitCode::fine;
}

/// Prints either kind of comparison. A gate must judge all that it got, so it also covers serving results
/// that lie beside collectives, which the tables leave out.
ExitCode conclude_comparison(auto comparison, const Result& a, const Result& b,
                             const CompareOptions& options) {
  for (const Result* side : {&a, &b})
    std::ranges::move(unread_inputs(*side), std::back_inserter(comparison.remarks));
  comparison::drop_repeated(comparison.remarks);
  std::optional<comparison::RegressionGate> gate;
  if (options.fail_over) gate = comparison::apply_gate(comparison, *options.fail_over);
  if (gate && has_rows(a) && has_rows(b) && !a.serving.empty() && !b.serving.empty()) {
    try {
      gate->add(comparison::apply_gate(comparison::compare_serving(a, b), gate->allowed));
    } catch (const InputError& error) {
      gate->fail(fmt::format("Among the serving results, {}", error.what()));
    }
  }
  show_comparison(report::build_comparison(comparison, gate, options.all_sizes),
                  options.inputs.json ? report::render_comparison_json(comparison, gate) : "", {&a, &b},
                  options);
  const bool fails_gate = gate && gate->outcome != comparison::RegressionGate::Outcome::passed;
  return fails_gate || comparison.verdict == comparison::Direction::wrong_results ? ExitCode::problem_found
                                                                                  : ExitCode::fine;
}

ExitCode compare_servers(const Result& a, const Result& b, const CompareOptions& options) {
  if (a.serving.empty() || b.serving.empty())
    throw InputError(
        "one side is a serving result and the other times collectives, so they cannot be compared.");
  comparison::ServingComparison comparison = comparison::compare_serving(a, b);
  if (has_rows(a)) comparison.defects_of_b.emplace_back("Only A has times of collectives.");
  return conclude_comparison(std::move(comparison), a, b, options);
}

ExitCode compare_collectives(const Result& a, const Result& b, const CompareOptions& options) {
  const Strings& paths = options.inputs.paths;
  comparison::SweepComparison comparison = comparison::compare(a, b);
  if (!a.serving.empty() || !b.serving.empty())
    comparison.remarks.emplace_back(
        "The verdict and the tables leave out the serving results. Compare them on their own.");
  if (!a.serving.empty() && b.serving.empty())
    comparison.defects_of_b.emplace_back("Only A has serving results.");
  if (real_path(paths.front()) != real_path(paths.back()) &&
      comparison.verdict < comparison::Direction::unknown_noise)
    comparison.remarks.emplace_back(
        "If the machine changed between A and B, that looks like a change in B. Alternate their runs to rule "
        "it out.");
  return conclude_comparison(std::move(comparison), a, b, options);
}

ExitCode compare_sides(const CompareOptions& options) {
  const Strings& paths = options.inputs.paths;
  if (paths.size() > 2 || (paths.size() == 1 && !(options.arm_a && options.arm_b)))
    throw InputError(
        "compare takes two inputs, or one study with --arm-a and --arm-b. Put a side's repeats in one "
        "folder.");
  if (paths.front() == "-" && paths.back() == "-") throw InputError("only one side can be standard input.");
  std::vector<Result> sides = options.inputs.read_apart({{paths.front()}, {paths.back()}});
  const Result a = prepare_side(std::move(sides.front()), paths.front(), options.arm_a);
  const Result b = prepare_side(std::move(sides.back()), paths.back(), options.arm_b);
  // Folders of benchmarks that also hold traces are still compared by their benchmarks.
  const bool has_benchmarks = (has_rows(a) && has_rows(b)) || (!a.serving.empty() && !b.serving.empty());
  if (!has_benchmarks && (!a.jobs.empty() || !b.jobs.empty())) return compare_traces(a, b, options);
  return has_rows(a) && has_rows(b) ? compare_collectives(a, b, options) : compare_servers(a, b, options);
}

}  // namespace

Command compare_command() {
  auto o = std::make_shared<CompareOptions>();
  Command command{
      .name = "compare",
      .summary = "Say whether B is faster or slower than A, or the change is noise",
      .examples =
          "  commroof compare before.log after.log\n"
          "  commroof compare old-runs/ new-runs/ --fail-over 5% -o review\n"
          "  commroof compare traces-before/ traces-after/\n"
          "  commroof compare my-study/ --arm-a Simple --arm-b LL\n",
      .options = {value("--fail-over", "PERCENT",
                        "Exit with 1 unless the data show that B is at most this much slower than A",
                        o->fail_over, as_percentage),
                  value("--arm-a", "NAME", "Use only this arm of a study as A", o->arm_a, as_text),
                  value("--arm-b", "NAME", "Use only this arm of a study as B", o->arm_b, as_text),
                  flag("--all-sizes", "List every message size, even for several configurations",
                       o->all_sizes)},
      .run = [o](const Strings& /*command_line*/) { return compare_sides(*o); }};
  o->folder.add_to(command.options);
  o->inputs.add_to(command.options);
  return command;
}

}  // namespace commroof::cli
