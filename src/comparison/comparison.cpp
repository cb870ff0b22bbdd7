#include "comparison/comparison.hpp"

#include <algorithm>
#include <set>

#include "comparison/circumstances.hpp"
#include "comparison/series_matching.hpp"
#include "diagnosis/finding.hpp"
#include "util/error.hpp"

namespace commroof::comparison {
namespace {

void note_lone_series(const char* side, const std::vector<const Series*>& lone, Strings& list) {
  constexpr std::size_t kMaxNamed = 6;
  for (std::size_t i = 0; i < std::min(lone.size(), kMaxNamed); ++i)
    list.push_back(fmt::format("Only {} has {}.", side, describe_series(*lone[i])));
  if (lone.size() > kMaxNamed)
    list.push_back(
        fmt::format("Only {} has {}.", side, counted(lone.size() - kMaxNamed, "further configuration")));
}

/// By the first run of the series that tells what the library chose.
std::map<Bytes, std::string> choices_by_size(const Series& series, Placement placement) {
  std::map<Bytes, std::string> choices;
  for (const Run* run : series.runs) {
    for (const Point& point : run->points) {
      if (point.placement == placement && (point.choice.algorithm || point.choice.protocol))
        choices.try_emplace(point.bytes, describe_choice(point.choice));
    }
    if (!choices.empty()) break;
  }
  return choices;
}

std::vector<Circumstance> differing_choices(const SeriesMatch& match, Placement placement) {
  const std::map<Bytes, std::string> of_b = choices_by_size(*match.b, placement);
  std::vector<Circumstance> choices;
  Bytes from = 0;
  bool is_open = false;
  for (const auto& [bytes, ours] : choices_by_size(*match.a, placement)) {
    const std::string theirs = of_b.contains(bytes) ? of_b.at(bytes) : ours;
    const bool continues = is_open && choices.back().a == ours && choices.back().b == theirs;
    is_open = ours != theirs;
    if (!is_open) continue;
    if (!continues) from = bytes;
    if (!continues) choices.push_back({"", ours, theirs});
    choices.back().name = describe_range({from, bytes});
  }
  return choices;
}

/// A coarser sweep in B is a remark. One that covers less than A's may hide what the gate is there for.
void note_lone_sizes(const SamplesBySize& a, const SamplesBySize& b, const std::string& name,
                     Comparison& comparison) {
  for (const auto& [side, own, other] : {std::tuple{"A", &a, &b}, std::tuple{"B", &b, &a}}) {
    std::vector<Bytes> lone;
    for (const auto& [bytes, times] : *own) {
      if (!other->contains(bytes)) lone.push_back(bytes);
    }
    if (lone.empty()) continue;
    const bool is_uncovered =
        own == &a && (lone.front() < b.begin()->first || lone.back() > b.rbegin()->first);
    (is_uncovered ? comparison.defects_of_b : comparison.remarks)
        .push_back(fmt::format("Only {} has {} of {}: {}.", side, counted(lone.size(), "size"), name,
                               describe_range({lone.front(), lone.back()})));
  }
}

void note_slow_processes(const SeriesComparison& series, Comparison& comparison) {
  const auto [of_a, of_b] = series.changes.slow_processes;
  if (of_a + of_b == 0) return;
  comparison.remarks.push_back(fmt::format(
      "{} of A's {} processes and {} of B's {} took over 1.5 times their side's usual time in {}. The "
      "table shows the usual process.",
      of_a, series.a_processes, of_b, series.b_processes, series.name));
}

std::set<std::string> hosts_in(const Processes& processes) {
  std::set<std::string> hosts;
  for (const Strings& own : processes.hosts) hosts.insert(own.begin(), own.end());
  return hosts;
}

/// A host that died or lost GPUs leaves no comparable run. But a scheduler also hands out other hosts each
/// time, and then B has new ones, or as many runs.
void note_missing_hosts(const std::vector<const Run*>& a, const std::vector<const Run*>& b,
                        Comparison& comparison) {
  std::array<std::set<std::string>, 2> hosts;
  for (const auto& [side, runs] : {std::pair{0U, &a}, std::pair{1U, &b}}) {
    for (const Run* run : *runs) {
      for (const Device& device : run->devices) hosts.at(side).insert(device.host);
    }
  }
  if (hosts[1].empty() || !std::ranges::includes(hosts[0], hosts[1])) return;
  Strings missing;
  std::ranges::set_difference(hosts[0], hosts[1], std::back_inserter(missing));
  if (!missing.empty())
    (b.size() < a.size() ? comparison.defects_of_b : comparison.remarks)
        .push_back(fmt::format("B has no run on {} to compare with A's.", name_some(missing)));
}

bool has_placement(const Series& series, Placement placement) {
  return std::ranges::any_of(series.runs, [&](const Run* run) {
    return std::ranges::find(run->points, placement, &Point::placement) != run->points.end();
  });
}

std::size_t count_comparisons(const std::vector<SeriesMatch>& matches) {
  std::size_t count = 0;
  for (const SeriesMatch& match : matches) {
    for (const Placement placement : kPlacements)
      count += has_placement(*match.a, placement) && has_placement(*match.b, placement) ? 1U : 0U;
  }
  return std::max<std::size_t>(count, 1);
}

void forget_intervals(SeriesComparison& series) {
  series.verdict = series.changes.direction = Direction::unknown_noise;
  series.slower_hosts.clear();
  for (auto* list : {&series.changes.ranges, &series.changes.sizes}) {
    for (TimeChange& change : *list)
      change = {change.from_bytes, change.to_bytes, change.a_us, change.b_us, change.change};
  }
}

bool is_time_sliced(const SeriesMatch& match) {
  const auto took_turns = [](const Run* run) { return run->medium == Medium::time_sliced_gpu; };
  return std::ranges::any_of(match.a->runs, took_turns) || std::ranges::any_of(match.b->runs, took_turns);
}

void compare_placement(const SeriesMatch& match, Placement placement, std::size_t comparisons,
                       Comparison& comparison) {
  const Processes ours = processes_of(match.a->runs, placement);
  Processes theirs = processes_of(match.b->runs, placement);
  if (ours.times.empty()) return;
  align_sizes(theirs.times, ours.times);
  SeriesComparison series{describe_match(*match.a, *match.b), placement, ours.count(), theirs.count()};
  if (theirs.times.empty()) {
    // Another tool may not measure this placement at all.
    (match.a->runs.front()->tool == match.b->runs.front()->tool ? comparison.defects_of_b
                                                                : comparison.remarks)
        .push_back(fmt::format("Only A has times {} for {}.", in_prose(placement), series.name));
    return;
  }
  if (!share_a_size(ours.times, theirs.times)) {
    comparison.defects_of_b.push_back(fmt::format("The sides have no size of {} in common.", series.name));
    return;
  }
  series.changes = changes_between(ours.times, theirs.times, comparisons);
  series.slower_hosts = slower_hosts(ours, theirs, comparisons);
  series.verdict = series.slower_hosts.empty() ? series.changes.direction
                                               : combine(series.changes.direction, Direction::slower);
  std::size_t slower = 0;
  for (const HostChange& change : series.slower_hosts) slower += change.hosts.size();
  series.is_slower_on_every_host =
      series.changes.direction == Direction::slower && slower == hosts_in(theirs).size();
  series.choices = differing_choices(match, placement);
  if (is_time_sliced(match)) forget_intervals(series);
  note_lone_sizes(ours.times, theirs.times, series.name, comparison);
  note_slow_processes(series, comparison);
  comparison.verdict = combine(comparison.verdict, series.verdict);
  comparison.series.push_back(std::move(series));
}

void compare_match(const SeriesMatch& match, std::size_t comparisons, Comparison& comparison) {
  const std::size_t before = comparison.series.size();
  for (const Placement placement : kPlacements) compare_placement(match, placement, comparisons, comparison);
  const std::string name = describe_match(*match.a, *match.b);
  if (comparison.series.size() == before)
    comparison.defects_of_b.push_back(fmt::format("The sides have no size of {} in common.", name));
  if (is_time_sliced(match)) {
    comparison.defects_of_b.emplace_back("Ranks took turns on one GPU, so the timings mean nothing.");
  } else if (differ_in(*match.a, *match.b, Aspect::medium)) {
    comparison.defects_of_b.push_back(
        fmt::format("A's medium is {} and B's is {}, so B does not measure A's links in {}.",
                    match.a->facts.at({Aspect::medium}), match.b->facts.at({Aspect::medium}), name));
  }
}

/// Whether some collective is on both sides, and never with the same ranks and nodes.
bool differ_only_in_shape(const std::vector<Series>& a, const std::vector<Series>& b) {
  std::array<std::set<std::optional<Collective>>, 2> collectives;
  std::array<std::set<std::tuple<std::optional<Collective>, std::optional<int>, std::optional<int>>>, 2>
      shapes;
  for (const auto& [side, all] : {std::pair{0U, &a}, std::pair{1U, &b}}) {
    for (const Series& series : *all) {
      const Run& run = *series.runs.front();
      collectives.at(side).insert(run.collective);
      shapes.at(side).emplace(run.collective, run.ranks, run.nodes);
    }
  }
  const auto overlap = [](const auto& sets) {
    return std::ranges::any_of(sets[0], [&](const auto& value) { return sets[1].contains(value); });
  };
  return overlap(collectives) && !overlap(shapes);
}

/// Those of the matched series, or if there are none, of all.
std::vector<const Run*> compared_runs(const std::vector<Series>& all,
                                      const std::vector<const Series*>& lone) {
  const std::set<const Series*> left_out(lone.begin(), lone.size() == all.size() ? lone.begin() : lone.end());
  std::vector<const Run*> runs;
  for (const Series& series : all) {
    if (!left_out.contains(&series)) runs.insert(runs.end(), series.runs.begin(), series.runs.end());
  }
  return runs;
}

void note_defects(const Result& a, const Result& b, Comparison& comparison) {
  const std::size_t known_defects = comparison.defects_of_b.size();
  for (const auto& [side, result] : {std::pair{"A", &a}, std::pair{"B", &b}}) {
    for (const diagnosis::Finding& finding : diagnosis::diagnose(*result)) {
      const bool is_broken =
          finding.level == diagnosis::Level::error || has_flag(finding.id, diagnosis::kFailsComparison);
      if (!is_broken && !has_flag(finding.id, diagnosis::kSpoilsComparison)) continue;
      const std::string file = finding.evidence.empty() ? "" : finding.evidence.front().source.file;
      (result == &b && is_broken ? comparison.defects_of_b : comparison.remarks)
          .push_back(fmt::format(
              "{} [{}]: {}{}", side, name_of(finding.id), finding.message,
              file.empty() || contains(finding.message, file) ? "" : fmt::format(" See {}.", file)));
    }
  }
  const auto cut =
      std::ranges::find_if(b.runs, [](const Run& run) { return !run.complete && !run.points.empty(); });
  if (cut != b.runs.end() && comparison.defects_of_b.size() == known_defects)
    comparison.defects_of_b.push_back(
        fmt::format("A run of B ended early: {}.", describe_source(cut->source.value_or(Source{}))));
  const auto lost_processes = [](const SeriesComparison& series) {
    return series.b_processes < series.a_processes;
  };
  if (!unread_inputs(b).empty() && std::ranges::any_of(comparison.series, lost_processes))
    comparison.defects_of_b.emplace_back(
        "B has fewer processes than A and input that could not be read, so some of its runs may have "
        "crashed.");
}

}  // namespace

void drop_repeated(Strings& sentences) {
  std::set<std::string> seen;
  std::erase_if(sentences, [&](const std::string& sentence) { return !seen.insert(sentence).second; });
}

Strings Comparison::slower_hosts() const {
  std::set<std::string> hosts;
  for (const SeriesComparison& each : series) {
    for (const HostChange& change : each.slower_hosts) hosts.insert(change.hosts.begin(), change.hosts.end());
  }
  return {hosts.begin(), hosts.end()};
}

Comparison compare(const Result& a, const Result& b) {
  Comparison comparison{.verdict = Direction::no_difference};
  const std::vector<Series> of_a = series_of(a);
  const std::vector<Series> of_b = series_of(b);
  const SeriesMatching matching = match_series(of_a, of_b);
  note_lone_series("A", matching.only_in_a, comparison.defects_of_b);
  note_lone_series("B", matching.only_in_b, comparison.remarks);
  const std::size_t comparisons = count_comparisons(matching.matches);
  for (const SeriesMatch& match : matching.matches) compare_match(match, comparisons, comparison);
  std::ranges::stable_sort(comparison.series, {}, &SeriesComparison::placement);
  note_defects(a, b, comparison);
  drop_repeated(comparison.remarks);
  drop_repeated(comparison.defects_of_b);
  if (comparison.series.empty()) {
    if (!differ_only_in_shape(of_a, of_b))
      throw InputError(fmt::format("there is nothing to compare. {} {}", join(comparison.defects_of_b, " "),
                                   join(comparison.remarks, " ")));
    comparison.verdict = Direction::different_shapes;
  }
  const std::vector<const Run*> ours = compared_runs(of_a, matching.only_in_a);
  const std::vector<const Run*> theirs = compared_runs(of_b, matching.only_in_b);
  if (!comparison.series.empty()) note_missing_hosts(ours, theirs, comparison);
  comparison.circumstances = circumstances_of(a, ours, b, theirs);
  return comparison;
}

std::string describe_with_placement(const SeriesComparison& series) {
  return fmt::format("{}, {}", series.name, in_prose(series.placement));
}

}  // namespace commroof::comparison
