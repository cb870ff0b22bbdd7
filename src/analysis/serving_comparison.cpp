#include "analysis/serving_comparison.hpp"

#include <algorithm>

#include "analysis/serving.hpp"
#include "core/error.hpp"

namespace commroof::analysis {
namespace {

/// A time for each clean repeat. One that was given twice, as in a result and its CSV, counts once.
std::vector<double> times_by_repeat(const LoadLevel& level, Measure measure) {
  std::vector<double> times;
  std::vector<std::string> seen;
  for (const ServingPoint* point : level.clean()) {
    const std::array by_measure{point->tok_s > 0 ? std::optional(1 / *point->tok_s) : std::nullopt,
                                point->tpot.typical_ms(), point->latency.typical_ms()};
    const auto time = by_measure.at(static_cast<std::size_t>(measure));
    const std::string figures = textf("{:.8g} {:.8g} {:.8g}", point->tok_s.value_or(0),
                                      point->wall_s.value_or(0), point->latency.typical_ms().value_or(0));
    const bool is_copy = point->wall_s && std::ranges::find(seen, figures) != seen.end();
    seen.push_back(figures);
    if (time > 0 && !is_copy) times.push_back(*time);
  }
  return times;
}

std::optional<Measure> common_measure(const LoadLevel& a, const LoadLevel& b) {
  const bool is_paced = a.points.front()->request_rate.has_value();
  for (const Measure measure : is_paced ? std::array{Measure::latency_ms, Measure::tpot_ms, Measure::tok_s}
                                        : std::array{Measure::tok_s, Measure::tpot_ms, Measure::latency_ms}) {
    if (!times_by_repeat(a, measure).empty() && !times_by_repeat(b, measure).empty()) return measure;
  }
  return std::nullopt;
}

std::string describe_level(const LoadLevel& level) {
  const Lengths lengths = lengths_of(level);
  return describe_load(*level.points.front()) +
         (lengths.input && lengths.output
              ? textf(" ({:.0f} tokens in, {:.0f} out)", *lengths.input, *lengths.output)
              : "");
}

std::uint64_t failed_requests_in(const Result& result) {
  std::uint64_t failed = 0;
  for (const ServingRun& run : result.serving) {
    for (const ServingPoint& point : run.points)
      failed += static_cast<std::uint64_t>(point.failed.value_or(0));
  }
  return failed;
}

std::string describe_some_levels(const std::vector<LoadLevel>& levels) {
  constexpr std::size_t kMostNamed = 4;
  Strings names;
  for (const LoadLevel& level : levels) {
    if (names.size() < kMostNamed) names.push_back(describe_level(level));
  }
  if (levels.size() > kMostNamed) names.push_back(textf("{} more", levels.size() - kMostNamed));
  return join_in_prose(names);
}

void note_first_tokens(const LoadLevel& a, const LoadLevel& b, Strings& remarks) {
  constexpr double kWorthNaming = 1.5;
  const auto ours = a.typical().ttft.typical_ms();
  const auto theirs = b.typical().ttft.typical_ms();
  if (ours && theirs && std::max(*ours, *theirs) > kWorthNaming * std::min(*ours, *theirs)) {
    remarks.push_back(
        textf("At {} the first token takes {} ms in A and {} ms in B, which the verdict does not judge.",
              describe_load(*a.points.front()), format_number(*ours), format_number(*theirs)));
  }
}

void note_troubles(const Result& result, const char* side, Strings& list) {
  const std::uint64_t failed = failed_requests_in(result);
  if (failed > 0)
    list.push_back(
        textf("{} of {} failed. Repeats with a failure are left out.", counted(failed, "request"), side));
  for (const Failure& failure : result.failures)
    list.push_back(textf("{} ended early: {}", side, failure.message));
}

Strings models_in(const Result& result) {
  Strings models;
  for (const ServingRun& run : result.serving) {
    if (run.model) add_unique(models, *run.model);
  }
  return models;
}

void note_circumstances(const Result& a, const Result& b, ServingComparison& comparison) {
  note_troubles(a, "A", comparison.remarks);
  note_troubles(b, "B", comparison.defects_of_b);
  const Strings ours = models_in(a);
  const Strings theirs = models_in(b);
  if (ours.size() > 1 || theirs.size() > 1 || (!ours.empty() && !theirs.empty() && ours != theirs))
    comparison.remarks.push_back(
        textf("The models differ: A has {}, and B {}.", join_in_prose(ours), join_in_prose(theirs)));
  for (const auto& [side, result] : {std::pair{"A", &a}, std::pair{"B", &b}}) {
    for (const Note& note : result->notes) {
      if (note.id == "client-bound") comparison.remarks.push_back(textf("{}: {}", side, note.text));
    }
  }
}

/// The statistics take the nth time of every level for one repeat.
void fill_to_one_length(TimesBySize& times) {
  std::size_t most = 0;
  for (const auto& [level, own] : times) most = std::max(most, own.size());
  for (auto& [level, own] : times) own.resize(most, kNotMeasured);
}

}  // namespace

ServingComparison compare_serving(const Result& a, const Result& b) {
  ServingComparison comparison{.failed_in_b = failed_requests_in(b)};
  const std::vector<LoadLevel> levels_of_a = pooled_levels_of(a);
  std::vector<LoadLevel> only_in_a;
  std::vector<LoadLevel> unmatched = pooled_levels_of(b);
  std::array<TimesBySize, 2> times;  // By the level's number.
  for (const LoadLevel& ours : levels_of_a) {
    const auto theirs = std::ranges::find_if(unmatched, [&](const LoadLevel& level) {
      return is_same_load(*ours.points.front(), *level.points.front());
    });
    if (theirs == unmatched.end()) {
      only_in_a.push_back(ours);
      continue;
    }
    if (const auto measure = common_measure(ours, *theirs)) {
      const auto& of_a = times[0][comparison.levels.size()] = times_by_repeat(ours, *measure);
      const auto& of_b = times[1][comparison.levels.size()] = times_by_repeat(*theirs, *measure);
      comparison.levels.push_back({describe_load(*ours.points.front()), *measure,
                                   static_cast<int>(of_a.size()), static_cast<int>(of_b.size())});
    } else {
      comparison.defects_of_b.push_back(textf(
          "At {} the sides have no figure in common from a repeat without failures.", describe_level(ours)));
    }
    note_first_tokens(ours, *theirs, comparison.remarks);
    unmatched.erase(theirs);
  }
  if (only_in_a.size() == levels_of_a.size())
    throw InputError(textf("there is nothing to compare. A has {}; B has {}.",
                           describe_some_levels(only_in_a), describe_some_levels(unmatched)));
  if (!only_in_a.empty())
    comparison.defects_of_b.push_back(textf("Only A has {}.", describe_some_levels(only_in_a)));
  if (!unmatched.empty())
    comparison.remarks.push_back(textf("Only B has {}.", describe_some_levels(unmatched)));
  note_circumstances(a, b, comparison);
  if (comparison.levels.empty()) return comparison;
  std::ranges::for_each(times, fill_to_one_length);
  const Changes changes = changes_between(times[0], times[1]);
  comparison.verdict = changes.direction;
  if (!changes.ranges.empty()) comparison.overall = changes.overall();
  for (std::size_t i = 0; i < comparison.levels.size(); ++i) {
    LevelComparison& level = comparison.levels[i];
    level.change = changes.sizes.at(i);
    level.a = level.measure == Measure::tok_s ? 1 / level.change.a_us : level.change.a_us;
    level.b = level.measure == Measure::tok_s ? 1 / level.change.b_us : level.change.b_us;
  }
  return comparison;
}

Strings gate_failures(const ServingComparison& comparison, double allowed) {
  Strings failures = comparison.defects_of_b;
  const auto judge = [&](const Change& change, const std::string& where) {
    // Each figure sums up many requests, so without a measure of the noise it is taken as it stands.
    if (change.change <= allowed ||
        (comparison.verdict != Direction::unknown_noise && change.low && *change.low <= 0))
      return;
    failures.push_back(textf("B takes {} longer {}{}.", format_percent(change.change), where,
                             change.low > 0 ? "" : ", which may be noise"));
  };
  if (comparison.overall) judge(*comparison.overall, "over all loads");
  for (const LevelComparison& level : comparison.levels) judge(level.change, "at " + level.load);
  return failures;
}

}  // namespace commroof::analysis
