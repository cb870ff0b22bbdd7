#include <algorithm>
#include <memory>

#include "analysis/consolidate.hpp"
#include "cli/options/input_options.hpp"
#include "report/comparison_report.hpp"
#include "report/export/analysis_json.hpp"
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
};

void keep_only_arm(Result& result, const std::string& arm, const std::string& path) {
  Strings arms;
  for (const Run& run : result.runs) {
    if (const auto name = label_value(run, kArmLabel)) add_unique(arms, "'" + *name + "'");
  }
  std::erase_if(result.runs, [&](const Run& run) { return label_value(run, kArmLabel) != arm; });
  std::string why = arms.empty() ? "This is no study." : "It has " + join_in_prose(arms) + ".";
  const StudyRecord study = result.study.value_or(StudyRecord{});
  for (const ArmState& state : study.arms) {
    if (state.name == arm && !state.remark.empty())
      why = fmt::format("It is marked {}: {}", name_of(state.status), state.remark);
  }
  // What went wrong in other arms is not this side's.
  std::erase_if(result.failures, [&](const Failure& failure) { return failure.arm && failure.arm != arm; });
  if (result.runs.empty()) throw InputError(fmt::format("{}: no arm '{}' was measured. {}", path, arm, why));
  if (result.study)
    std::erase_if(result.study->arms, [&](const ArmState& state) { return state.name != arm; });
}

Result side_of(Result input, const std::string& path, const std::optional<std::string>& arm) {
  Result result = analysis::consolidate(std::move(input));
  if (arm) keep_only_arm(result, *arm, path);
  if (has_rows(result) || !result.serving.empty()) return result;
  const diagnosis::Findings findings = diagnosis::diagnose(result);
  const bool has_cause = !findings.empty() && findings.front().level != diagnosis::Level::info;
  throw InputError(
      fmt::format("{}: there are no times here to compare.{}", path,
                  has_cause ? fmt::format(" {} commroof check says more.", findings.front().message) : ""));
}

std::optional<comparison::Gate> gate_of(const auto& comparison, const CompareOptions& options) {
  if (!options.fail_over) return std::nullopt;
  return comparison::apply_gate(comparison, *options.fail_over);
}

void remark_on_unread_inputs(const Result& a, const Result& b, Strings& remarks) {
  for (const Result* side : {&a, &b}) std::ranges::move(unread_inputs(*side), std::back_inserter(remarks));
  comparison::drop_repeated(remarks);
}

ExitCode exit_code_of_gate(const std::optional<comparison::Gate>& gate) {
  return gate && gate->outcome != comparison::Gate::Outcome::passed ? ExitCode::problem_found
                                                                    : ExitCode::fine;
}

ExitCode compare_servers(const Result& a, const Result& b, const CompareOptions& options) {
  if (a.serving.empty() || b.serving.empty())
    throw InputError(
        "one side is a serving result and the other times collectives, so they cannot be compared.");
  comparison::ServingComparison comparison = comparison::compare_serving(a, b);
  if (has_rows(a)) comparison.defects_of_b.emplace_back("B has no times of collectives, and A has.");
  remark_on_unread_inputs(a, b, comparison.remarks);
  const auto gate = gate_of(comparison, options);
  print_result(options.inputs.json ? report::render_comparison_json(comparison, gate)
                                   : render::render_terminal(report::build_comparison(comparison, gate),
                                                             render::style_of(STDOUT_FILENO)));
  return exit_code_of_gate(gate);
}

/// The tables leave out serving results that lie beside collectives, but a gate must judge all that it got.
void add_servers_to_gate(const Result& a, const Result& b, comparison::Gate& gate) {
  try {
    gate.add(comparison::apply_gate(comparison::compare_serving(a, b), gate.allowed));
  } catch (const InputError& error) {
    gate.fail(fmt::format("Among the serving results, {}", error.what()));
  }
}

ExitCode compare_collectives(const Result& a, const Result& b, const CompareOptions& options) {
  const Strings& paths = options.inputs.paths;
  comparison::Comparison comparison = comparison::compare(a, b);
  if (!a.serving.empty() || !b.serving.empty())
    comparison.remarks.emplace_back(
        "The verdict and the tables leave out the serving results. Compare them on their own.");
  if (!a.serving.empty() && b.serving.empty())
    comparison.defects_of_b.emplace_back("B has no serving results, and A has.");
  if (real_path(paths.front()) != real_path(paths.back()) &&
      comparison.verdict < comparison::Direction::unknown_noise)
    comparison.remarks.emplace_back(
        "Unless the sides' runs took turns, a change in the machine between them looks like a change in B.");
  remark_on_unread_inputs(a, b, comparison.remarks);
  auto gate = gate_of(comparison, options);
  if (gate && !a.serving.empty() && !b.serving.empty()) add_servers_to_gate(a, b, *gate);
  print_result(options.inputs.json
                   ? report::render_comparison_json(comparison, gate)
                   : render::render_terminal(report::build_comparison(comparison, gate, options.all_sizes),
                                             render::style_of(STDOUT_FILENO)));
  return exit_code_of_gate(gate);
}

ExitCode compare_sides(const CompareOptions& options) {
  const Strings& paths = options.inputs.paths;
  if (paths.size() > 2 || (paths.size() == 1 && !(options.arm_a && options.arm_b)))
    throw InputError(
        "compare takes two inputs, or one study with --arm-a and --arm-b. Put a side's repeats in one "
        "folder.");
  if (paths.front() == "-" && paths.back() == "-") throw InputError("only one side can be standard input.");
  std::vector<Result> sides = options.inputs.read_apart({{paths.front()}, {paths.back()}});
  const Result a = side_of(std::move(sides.front()), paths.front(), options.arm_a);
  const Result b = side_of(std::move(sides.back()), paths.back(), options.arm_b);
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
          "  commroof compare old-runs/ new-runs/ --fail-over 5%\n"
          "  commroof compare my-study/ --arm-a Simple --arm-b LL\n",
      .options = {value("--fail-over", "PERCENT",
                        "Exit with 1 unless the data show that B is at most this much slower", o->fail_over,
                        as_percentage),
                  value("--arm-a", "NAME", "Only this arm of a study, for A", o->arm_a, as_text),
                  value("--arm-b", "NAME", "Only this arm of a study, for B", o->arm_b, as_text),
                  flag("--all-sizes", "List every size, however many tables there are", o->all_sizes)},
      .run = [o](const Strings& /*command_line*/) { return compare_sides(*o); }};
  o->inputs.add_to(command.options);
  return command;
}

}  // namespace commroof::cli
