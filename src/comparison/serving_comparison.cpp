#include "comparison/serving_comparison.hpp"

#include <algorithm>
#include <list>
#include <set>

#include "analysis/serving.hpp"
#include "diagnosis/finding.hpp"
#include "util/error.hpp"

namespace commroof::comparison {
namespace {

using Statistic = std::optional<double> Durations::*;

std::optional<double> time_by(const ServingPoint& point, Measure measure, Statistic statistic) {
  const std::array by_measure{point.tok_s > 0 ? std::optional(1 / *point.tok_s) : std::nullopt,
                              point.tpot.*statistic, point.latency.*statistic, point.ttft.*statistic,
                              point.first_text.value_or(Durations{}).*statistic};
  return by_measure.at(static_cast<std::size_t>(measure));
}

/// A time for each clean repeat. One that was given twice, as in a result and its CSV, counts once.
std::vector<Sample> times_by_repeat(const analysis::LoadLevel& level, Measure measure, Statistic statistic) {
  std::vector<Sample> times;
  std::set<std::string> seen;
  std::size_t repeat = 0;
  for (const ServingPoint* point : level.clean()) {
    const std::string figures =
        fmt::format("{:.8g} {:.8g} {:.8g}", point->tok_s.value_or(0), point->wall_s.value_or(0),
                    point->latency.typical_ms().value_or(0));
    if (point->wall_s && !seen.insert(figures).second) continue;
    if (const auto time = time_by(*point, measure, statistic); time > 0) times.push_back({repeat, *time});
    ++repeat;
  }
  return times;
}

bool has_measure(const analysis::LoadLevel& level, Measure measure) {
  return !times_by_repeat(level, measure, &Durations::p50_ms).empty() ||
         !times_by_repeat(level, measure, &Durations::mean_ms).empty();
}

/// The levels that are judged together, each with its times under its own number.
struct JudgedLevels {
  std::vector<LevelComparison> levels;
  std::array<SamplesBySize, 2> times;

  /// By the means over the requests, which a slow minority moves too, or else by the medians, but never one
  /// against the other. False if the sides have neither in common.
  bool add(LevelComparison level, const analysis::LoadLevel& a, const analysis::LoadLevel& b) {
    for (const Statistic statistic : {&Durations::mean_ms, &Durations::p50_ms}) {
      std::vector<Sample> ours = times_by_repeat(a, level.measure, statistic);
      std::vector<Sample> theirs = times_by_repeat(b, level.measure, statistic);
      if (ours.empty() || theirs.empty()) continue;
      level.is_mean = level.measure != Measure::tok_s && statistic == &Durations::mean_ms;
      level.a_repeats = static_cast<int>(ours.size());
      level.b_repeats = static_cast<int>(theirs.size());
      times[0][levels.size()] = std::move(ours);
      times[1][levels.size()] = std::move(theirs);
      levels.push_back(std::move(level));
      return true;
    }
    return false;
  }

  SweepChanges judge(std::size_t comparisons) {
    SweepChanges changes = changes_between(times[0], times[1], comparisons);
    for (std::size_t i = 0; i < levels.size(); ++i) {
      LevelComparison& level = levels[i];
      level.change = changes.sizes.at(i);
      level.a = level.measure == Measure::tok_s ? 1 / level.change.a_us : level.change.a_us;
      level.b = level.measure == Measure::tok_s ? 1 / level.change.b_us : level.change.b_us;
    }
    return changes;
  }
};

/// The loads of one side. Other models' figures are no repeats.
class ServedLoads {
 public:
  explicit ServedLoads(const Result& result) {
    for (const ServingRun& run : result.serving) {
      if (run.model) models_.insert(*run.model);
    }
    for (const ServingRun& run : result.serving)
      by_model_[models_.size() == 1 ? *models_.begin() : run.model.value_or("")].serving.push_back(run);
  }

  [[nodiscard]] Strings models() const { return {models_.begin(), models_.end()}; }

  struct Load {
    std::string model;  ///< Empty unless models are told apart.
    analysis::LoadLevel level;
  };
  [[nodiscard]] std::vector<Load> loads(bool names_models) const {
    std::vector<Load> all;
    for (const auto& [model, result] : by_model_) {
      for (analysis::LoadLevel& level : analysis::pooled_levels_of(result))
        all.push_back({names_models ? model : "", std::move(level)});
    }
    return all;
  }

 private:
  std::set<std::string> models_;
  std::map<std::string, Result> by_model_;
};
using ServedLoad = ServedLoads::Load;

std::string with_model(const std::string& text, const ServedLoad& load) {
  return load.model.empty() ? text : fmt::format("{} of {}", text, load.model);
}

std::string load_in_prose(const ServedLoad& load) {
  const ServingPoint& point = *load.level.points.front();
  Strings parts;
  if (point.concurrency) parts.push_back(fmt::format("concurrency {}", *point.concurrency));
  if (point.request_rate) parts.push_back(fmt::format("{:g} requests/s", *point.request_rate));
  return with_model(parts.empty() ? analysis::describe_load(point) : join_in_prose(parts), load);
}

std::string describe_some_loads(const std::vector<const ServedLoad*>& loads) {
  constexpr std::size_t kMaxNamed = 4;
  Strings names;
  for (const ServedLoad* load : loads) {
    const analysis::Lengths lengths = analysis::lengths_of(load->level);
    names.push_back(load_in_prose(*load));
    if (lengths.input && lengths.output)
      names.back() += fmt::format(" ({:.0f} tokens in, {:.0f} out)", *lengths.input, *lengths.output);
  }
  return name_some(std::move(names), kMaxNamed);
}

struct LoadMatching {
  std::vector<std::pair<const ServedLoad*, const ServedLoad*>> matches;
  std::vector<const ServedLoad*> only_in_a;
  std::vector<const ServedLoad*> only_in_b;
};

LoadMatching match_loads(const std::vector<ServedLoad>& a, const std::vector<ServedLoad>& b) {
  LoadMatching matching;
  std::map<std::string, std::list<const ServedLoad*>> unmatched;
  for (const ServedLoad& load : b) unmatched[load_in_prose(load)].push_back(&load);
  for (const ServedLoad& ours : a) {
    std::list<const ServedLoad*>& alike = unmatched[load_in_prose(ours)];
    const auto theirs = std::ranges::find_if(alike, [&](const ServedLoad* load) {
      return analysis::is_same_load(*ours.level.points.front(), *load->level.points.front());
    });
    if (theirs == alike.end()) {
      matching.only_in_a.push_back(&ours);
    } else {
      matching.matches.emplace_back(&ours, *theirs);
      alike.erase(theirs);
    }
  }
  for (const auto& [name, left] : unmatched)
    matching.only_in_b.insert(matching.only_in_b.end(), left.begin(), left.end());
  std::ranges::sort(matching.only_in_b);
  return matching;
}

/// By throughput or latency, by TTFT, and by TPOT.
using JudgedFigures = std::array<JudgedLevels, 3>;

void add_load(const ServedLoad& a, const ServedLoad& b, JudgedFigures& figures,
              ServingComparison& comparison) {
  Strings& defects = comparison.defects_of_b;
  const ServingPoint& first = *a.level.points.front();
  const auto add = [&](JudgedLevels& to, Measure measure) {
    return to.add({with_model(analysis::describe_load(first), a), load_in_prose(a), measure}, a.level,
                  b.level);
  };
  const auto preferred =
      first.request_rate
          ? std::array{Measure::latency_ms, Measure::tpot_ms, Measure::tok_s, Measure::ttft_ms}
          : std::array{Measure::tok_s, Measure::tpot_ms, Measure::latency_ms, Measure::ttft_ms};
  const auto* const main =
      std::ranges::find_if(preferred, [&](Measure measure) { return add(figures[0], measure); });
  if (main == preferred.end()) {
    defects.push_back(fmt::format("At {}, the sides have no figure in common from a repeat without failures.",
                                  load_in_prose(a)));
    return;
  }
  Strings lacking;
  const auto lacks = [&](Measure measure) {
    if (has_measure(a.level, measure)) {
      lacking.emplace_back(describe_measure(measure));
    } else {
      add_unique(comparison.remarks,
                 fmt::format("A has no figure for {}, so that is not judged.", describe_measure(measure)));
    }
  };
  if (main != preferred.begin()) lacks(preferred.front());
  // Where hidden tokens leave A's TTFT unknown, its users still wait for the first text.
  const Measure start =
      !has_measure(a.level, Measure::ttft_ms) && has_measure(a.level, Measure::first_text_ms)
          ? Measure::first_text_ms
          : Measure::ttft_ms;
  if (*main != start && !add(figures[1], start)) lacks(start);
  if (*main != Measure::tpot_ms && !add(figures[2], Measure::tpot_ms)) lacks(Measure::tpot_ms);
  if (!lacking.empty())
    defects.push_back(fmt::format("At {}, B has no figure to compare with A's {}.", load_in_prose(a),
                                  join_in_prose(lacking)));
}

void judge_figures(JudgedFigures& figures, ServingComparison& comparison) {
  const auto count =
      std::ranges::count_if(figures, [](const JudgedLevels& each) { return !each.levels.empty(); });
  if (count > 0) comparison.verdict = Direction::no_difference;
  for (JudgedLevels& figure : figures) {
    if (figure.levels.empty()) continue;
    const SweepChanges changes = figure.judge(static_cast<std::size_t>(count));
    const bool is_main = &figure == figures.data();
    comparison.verdict = combine(comparison.verdict, changes.direction);
    if (is_main && !changes.ranges.empty()) comparison.overall = changes.overall();
    std::ranges::move(figure.levels, std::back_inserter(is_main ? comparison.levels : comparison.latencies));
  }
}

std::uint64_t failed_requests_in(const Result& result) {
  std::uint64_t failed = 0;
  for (const ServingRun& run : result.serving) {
    for (const ServingPoint& point : run.points)
      failed += static_cast<std::uint64_t>(point.failed.value_or(0));
  }
  return failed;
}

void note_troubles(const Result& result, const char* side, Strings& troubles, Strings& remarks) {
  const std::uint64_t failed = failed_requests_in(result);
  if (failed > 0)
    troubles.push_back(fmt::format("{} of {} failed. Repeats with a failure are left out.",
                                   counted(failed, "request"), side));
  for (const Failure& failure : result.failures)
    troubles.push_back(fmt::format("{} ended early: {}", side, failure.message));
  for (const diagnosis::Finding& finding : diagnosis::diagnose(result)) {
    if (has_flag(finding.id, diagnosis::kFailsComparison))
      troubles.push_back(fmt::format("{} [{}]: {}", side, name_of(finding.id), finding.message));
    if (has_flag(finding.id, diagnosis::kSpoilsComparison))
      remarks.push_back(fmt::format("{}: {}", side, finding.message));
  }
}

}  // namespace

std::string_view describe_measure(Measure measure) {
  constexpr std::array<std::string_view, 5> kWords{"throughput", "TPOT", "latency", "TTFT",
                                                   "time to first text"};
  return kWords.at(static_cast<std::size_t>(measure));
}

ServingComparison compare_serving(const Result& a, const Result& b) {
  ServingComparison comparison{.failed_in_b = failed_requests_in(b)};
  const ServedLoads ours(a);
  const ServedLoads theirs(b);
  // One model on each side may be the change under test.
  const bool names_models = ours.models().size() > 1 || theirs.models().size() > 1;
  const std::vector<ServedLoad> of_a = ours.loads(names_models);
  const std::vector<ServedLoad> of_b = theirs.loads(names_models);
  const LoadMatching matching = match_loads(of_a, of_b);
  if (matching.matches.empty())
    throw InputError(fmt::format(
        "there is nothing to compare. A has {}; B has {}. Levels match only if their load and their "
        "requests' real lengths do, so check whether one server ended its replies early.",
        describe_some_loads(matching.only_in_a), describe_some_loads(matching.only_in_b)));
  JudgedFigures figures;
  for (const auto& [one, other] : matching.matches) add_load(*one, *other, figures, comparison);
  judge_figures(figures, comparison);

  if (!matching.only_in_a.empty())
    comparison.defects_of_b.push_back(fmt::format("Only A has {}.", describe_some_loads(matching.only_in_a)));
  if (!matching.only_in_b.empty())
    comparison.remarks.push_back(fmt::format("Only B has {}.", describe_some_loads(matching.only_in_b)));
  note_troubles(a, "A", comparison.remarks, comparison.remarks);
  note_troubles(b, "B", comparison.defects_of_b, comparison.remarks);
  const auto lost_repeats = [](const LevelComparison& level) { return level.b_repeats < level.a_repeats; };
  if (!unread_inputs(b).empty() && std::ranges::any_of(comparison.levels, lost_repeats))
    comparison.defects_of_b.emplace_back(
        "B has fewer repeats than A and input that could not be read, so some of its runs may have crashed.");
  if (!ours.models().empty() && !theirs.models().empty() && ours.models() != theirs.models())
    comparison.remarks.push_back(fmt::format("The models differ: A has {}, and B has {}.",
                                             join_in_prose(ours.models()), join_in_prose(theirs.models())));
  return comparison;
}

}  // namespace commroof::comparison
