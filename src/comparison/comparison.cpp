#include "comparison/comparison.hpp"

#include <algorithm>
#include <set>

#include "comparison/series_matching.hpp"
#include "diagnosis/finding.hpp"
#include "util/error.hpp"

namespace commroof::comparison {
namespace {

void note_unmatched_series(const char* side, const std::vector<const RunSeries*>& unmatched, Strings& list) {
  constexpr std::size_t kMaxNamed = 6;
  for (std::size_t i = 0; i < std::min(unmatched.size(), kMaxNamed); ++i)
    list.push_back(fmt::format("Only {} has {}.", side, describe_series(*unmatched[i])));
  if (unmatched.size() > kMaxNamed)
    list.push_back(
        fmt::format("Only {} has {}.", side, counted(unmatched.size() - kMaxNamed, "more configuration")));
}

/// Uses the first run of the series that states what the library chose.
std::map<Bytes, std::string> choices_by_size(const RunSeries& series, Placement placement) {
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

std::vector<SetupField> differing_choices(const SeriesMatch& match, Placement placement) {
  const std::map<Bytes, std::string> of_b = choices_by_size(*match.b, placement);
  std::vector<SetupField> choices;
  Bytes from = 0;
  bool is_open = false;
  for (const auto& [bytes, ours] : choices_by_size(*match.a, placement)) {
    const std::string theirs = of_b.contains(bytes) ? of_b.at(bytes) : ours;
    const bool continues = is_open && choices.back().a == ours && choices.back().b == theirs;
    is_open = ours != theirs;
    if (!is_open) continue;
    if (!continues) {
      from = bytes;
      choices.push_back({"", ours, theirs});
    }
    choices.back().name = describe_range({from, bytes});
  }
  return choices;
}

/// A coarser sweep in B is a remark. One that covers less than A's may hide what the gate is there for.
void note_unmatched_sizes(const ProcessTimesBySize& a, const ProcessTimesBySize& b, const std::string& name,
                          SweepComparison& comparison) {
  for (const auto& [side, own, other] : {std::tuple{"A", &a, &b}, std::tuple{"B", &b, &a}}) {
    std::vector<Bytes> unmatched;
    for (const auto& [bytes, times] : *own) {
      if (!other->contains(bytes)) unmatched.push_back(bytes);
    }
    if (unmatched.empty()) continue;
    const bool is_uncovered =
        own == &a && (unmatched.front() < b.begin()->first || unmatched.back() > b.rbegin()->first);
    (is_uncovered ? comparison.defects_of_b : comparison.remarks)
        .push_back(fmt::format("Only {} has {}: {} ({}).", side, counted(unmatched.size(), "message size"),
                               describe_range({unmatched.front(), unmatched.back()}), name));
  }
}

void note_slow_processes(const SeriesComparison& series, SweepComparison& comparison) {
  const auto [of_a, of_b] = series.changes.slow_processes;
  if (of_a + of_b == 0) return;
  comparison.remarks.push_back(
      fmt::format("{} of A's {} processes and {} of B's {} took over 1.5 times as long as their side's "
                  "median process ({}). The table describes the typical process, not these.",
                  of_a, series.a_processes, of_b, series.b_processes, series.name));
}

std::set<std::string> hosts_of_runs(const std::vector<const Run*>& runs) {
  std::set<std::string> hosts;
  for (const Run* run : runs) {
    for (const Device& device : run->devices) hosts.insert(device.host);
  }
  return hosts;
}

/// A host that died or lost GPUs leaves no comparable run. But a scheduler also hands out other hosts each
/// time, and then B has new ones, or as many runs.
void note_missing_hosts(const std::vector<const Run*>& a, const std::vector<const Run*>& b,
                        SweepComparison& comparison) {
  const std::set<std::string> of_a = hosts_of_runs(a);
  const std::set<std::string> of_b = hosts_of_runs(b);
  if (of_b.empty() || !std::ranges::includes(of_a, of_b)) return;
  Strings missing;
  std::ranges::set_difference(of_a, of_b, std::back_inserter(missing));
  if (!missing.empty())
    (b.size() < a.size() ? comparison.defects_of_b : comparison.remarks)
        .push_back(fmt::format("B has no run on {} to compare with A's.", name_some(missing)));
}

bool has_placement(const RunSeries& series, Placement placement) {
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

void remove_intervals(SeriesComparison& series) {
  series.verdict = series.changes.direction = Direction::unknown_noise;
  series.slower_hosts.clear();
  for (auto* list : {&series.changes.ranges, &series.changes.sizes}) {
    for (TimeChange& change : *list)
      change = {change.from_bytes, change.to_bytes, change.a_us, change.b_us, change.change};
  }
}

bool is_time_sliced(const SeriesMatch& match) {
  const auto is_sliced = [](const Run* run) { return run->medium == Medium::time_sliced_gpu; };
  return std::ranges::any_of(match.a->runs, is_sliced) || std::ranges::any_of(match.b->runs, is_sliced);
}

void compare_placement(const SeriesMatch& match, Placement placement, std::size_t comparisons,
                       SweepComparison& comparison) {
  const ProcessTimes ours = processes_of(match.a->runs, placement);
  ProcessTimes theirs = processes_of(match.b->runs, placement);
  if (ours.times.empty()) return;
  align_sizes(theirs.times, ours.times);
  SeriesComparison series{describe_match(*match.a, *match.b), placement, ours.count(), theirs.count()};
  if (theirs.times.empty()) {
    // Another tool may not measure this placement at all.
    (match.a->runs.front()->tool == match.b->runs.front()->tool ? comparison.defects_of_b
                                                                : comparison.remarks)
        .push_back(fmt::format("Only A was measured {} ({}).", in_prose(placement), series.name));
    return;
  }
  if (!share_a_size(ours.times, theirs.times)) {
    comparison.defects_of_b.push_back(
        fmt::format("A and B have no message size in common ({}).", series.name));
    return;
  }
  const CommonSizes common(ours.times, theirs.times);
  series.changes = changes_between(common, comparisons);
  series.slower_hosts = slower_hosts(ours, theirs, common, comparisons);
  series.verdict = series.slower_hosts.empty() ? series.changes.direction
                                               : combine(series.changes.direction, Direction::slower);
  std::set<std::string> other_hosts;
  for (const Strings& own : theirs.hosts) other_hosts.insert(own.begin(), own.end());
  for (const HostChange& change : series.slower_hosts) {
    for (const std::string& host : change.hosts) other_hosts.erase(host);
  }
  series.is_slower_on_every_host = series.changes.direction == Direction::slower && other_hosts.empty();
  series.choices = differing_choices(match, placement);
  if (is_time_sliced(match)) remove_intervals(series);
  note_unmatched_sizes(ours.times, theirs.times, series.name, comparison);
  note_slow_processes(series, comparison);
  comparison.verdict = combine(comparison.verdict, series.verdict);
  comparison.series.push_back(std::move(series));
}

void compare_match(const SeriesMatch& match, std::size_t comparisons, SweepComparison& comparison) {
  const std::size_t before = comparison.series.size();
  for (const Placement placement : kPlacements) compare_placement(match, placement, comparisons, comparison);
  const std::string name = describe_match(*match.a, *match.b);
  if (comparison.series.size() == before)
    comparison.defects_of_b.push_back(fmt::format("A and B have no message size in common ({}).", name));
  if (is_time_sliced(match)) {
    comparison.defects_of_b.emplace_back(
        "The ranks were time-sliced on one GPU, so their times are meaningless.");
  } else if (differ_in(*match.a, *match.b, ConfigField::medium)) {
    comparison.defects_of_b.push_back(fmt::format(
        "The ranks of A ran on {} and those of B on {}, so they did not measure the same links ({}).",
        match.a->config.at({ConfigField::medium}), match.b->config.at({ConfigField::medium}), name));
  }
}

/// Whether some collective is on both sides, and never with the same ranks and nodes.
bool differ_only_in_shape(const std::vector<RunSeries>& a, const std::vector<RunSeries>& b) {
  bool shares_collective = false;
  for (const RunSeries& of_a : a) {
    for (const RunSeries& of_b : b) {
      const Run& ours = *of_a.runs.front();
      const Run& theirs = *of_b.runs.front();
      if (ours.collective != theirs.collective) continue;
      if (ours.ranks == theirs.ranks && ours.nodes == theirs.nodes) return false;
      shares_collective = true;
    }
  }
  return shares_collective;
}

/// Returns the runs of the matched series, or of all series if none was matched.
std::vector<const Run*> compared_runs(const std::vector<RunSeries>& all,
                                      const std::vector<const RunSeries*>& unmatched) {
  const std::set<const RunSeries*> left_out(
      unmatched.begin(), unmatched.size() == all.size() ? unmatched.begin() : unmatched.end());
  std::vector<const Run*> runs;
  for (const RunSeries& series : all) {
    if (!left_out.contains(&series)) runs.insert(runs.end(), series.runs.begin(), series.runs.end());
  }
  return runs;
}

void note_findings(const Result& a, const Result& b, SweepComparison& comparison) {
  for (const auto& [side, result] : {std::pair{"A", &a}, std::pair{"B", &b}}) {
    for (const diagnosis::Finding& finding : diagnosis::diagnose(*result)) {
      const bool is_broken =
          finding.level == diagnosis::Level::error || has_flag(finding.id, diagnosis::kFailsComparison);
      if (!is_broken && !has_flag(finding.id, diagnosis::kSpoilsComparison)) continue;
      if (result == &b && finding.id == diagnosis::FindingId::wrong_results)
        comparison.verdict = Direction::wrong_results;
      const std::string file = finding.evidence.empty() ? "" : finding.evidence.front().source.file;
      (result == &b && is_broken ? comparison.defects_of_b : comparison.remarks)
          .push_back(fmt::format(
              "{} has the finding {}: {}{}", side, id_of(finding), finding.message,
              file.empty() || contains(finding.message, file) ? "" : fmt::format(" See {}.", file)));
    }
  }
}

void note_defects(const Result& a, const Result& b, SweepComparison& comparison) {
  const std::size_t known_defects = comparison.defects_of_b.size();
  note_findings(a, b, comparison);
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
        "Some of B's runs may have crashed: B has fewer than A, and part of its input is unreadable.");
}

}  // namespace

void drop_repeated(Strings& items) {
  std::set<std::string> seen;
  std::erase_if(items, [&](const std::string& item) { return !seen.insert(item).second; });
}

Strings SweepComparison::slower_hosts() const {
  std::set<std::string> hosts;
  for (const SeriesComparison& each : series) {
    for (const HostChange& change : each.slower_hosts) hosts.insert(change.hosts.begin(), change.hosts.end());
  }
  return {hosts.begin(), hosts.end()};
}

SweepComparison compare(const Result& a, const Result& b) {
  SweepComparison comparison{.verdict = Direction::no_difference};
  const std::vector<RunSeries> of_a = series_of(a);
  const std::vector<RunSeries> of_b = series_of(b);
  const SeriesMatching matching = match_series(of_a, of_b);
  note_unmatched_series("A", matching.only_in_a, comparison.defects_of_b);
  note_unmatched_series("B", matching.only_in_b, comparison.remarks);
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
    comparison.verdict = std::max(comparison.verdict, Direction::different_shapes);
  }
  const std::vector<const Run*> ours = compared_runs(of_a, matching.only_in_a);
  const std::vector<const Run*> theirs = compared_runs(of_b, matching.only_in_b);
  if (!comparison.series.empty()) note_missing_hosts(ours, theirs, comparison);
  comparison.setup = setup_fields_of(a, ours, b, theirs);
  return comparison;
}

std::string describe_with_placement(const SeriesComparison& series) {
  return fmt::format("{}, {}", series.name, in_prose(series.placement));
}

}  // namespace commroof::comparison
