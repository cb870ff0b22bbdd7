#include "analysis/comparison.hpp"

#include <algorithm>
#include <set>
#include <span>

#include "analysis/circumstances.hpp"
#include "analysis/finding.hpp"
#include "analysis/pairs.hpp"
#include "core/error.hpp"
#include "stats/quantiles.hpp"

namespace commroof::analysis {
namespace {

/// The runs of one side that repeat one configuration.
struct Series {
  Strings key;  ///< From the most telling part to the least.
  std::vector<const Run*> runs{};
};

Strings key_of(const Run& run) {
  Strings key{std::string(run.collective ? name_of(*run.collective) : "unknown"),
              std::string(name_of(run.launch)),
              run.ranks ? counted(static_cast<std::uint64_t>(*run.ranks), "rank") : ""};
  Strings rest{run.datatype.value_or(""), run.reduction == "none" ? "" : run.reduction.value_or(""),
               run.root ? textf("root {}", *run.root) : ""};
  for (const Label& label : run.labels) {
    if (label.key == kArmLabel || label.key == kScopeLabel) rest.push_back(label.value);
    if (label.key == kPairLabel) rest.push_back(join_in_prose(members_of(run)));
    if (label.key != kArmLabel && label.key != kScopeLabel && label.key != kPairLabel &&
        label.key != kVariantLabel && label.key != kCycleLabel)
      rest.push_back(label.key + "=" + label.value);
  }
  std::erase(rest, "");
  key.push_back(join(rest, ", "));
  return key;
}

std::vector<Series> series_of(const Result& result) {
  std::vector<Series> all;
  std::map<Strings, std::size_t> places;
  for (const Run& run : result.runs) {
    if (run.points.empty()) continue;
    const auto [place, is_new] = places.try_emplace(key_of(run), all.size());
    if (is_new) all.push_back({place->first});
    all[place->second].runs.push_back(&run);
  }
  return all;
}

std::string name_of_key(Strings key) {
  std::erase(key, "");
  return join(key, ", ");
}

/// Cycles of one process are one piece of evidence, and so is a file that was given twice.
std::vector<TimesBySize> by_process(const Series& series, Placement placement) {
  std::map<std::string, std::vector<TimesBySize>> processes;
  std::set<TimesBySize> seen;
  for (const Run* run : series.runs) {
    TimesBySize times = times_of(*run, placement);
    if (times.empty() || !seen.insert(times).second) continue;
    const bool has_pid = run->repeats.empty() && !run->devices.empty() && run->devices.front().pid;
    processes[has_pid ? textf("{} {} {}", run->source.value_or(Source{}).file, run->devices.front().host,
                              *run->devices.front().pid)
                      : textf("{}", seen.size())]
        .push_back(std::move(times));
  }
  std::vector<TimesBySize> merged;
  for (auto& [name, cycles] : processes) {
    for (auto& [bytes, times] : cycles.front()) {
      for (std::size_t i = 1; i < cycles.size(); ++i) {
        if (cycles[i].contains(bytes)) times.push_back(cycles[i].at(bytes).front());
      }
      if (cycles.size() > 1) times = {stats::median(times)};
    }
    merged.push_back(std::move(cycles.front()));
  }
  return merged;
}

TimesBySize times_of(const Series& series, Placement placement) {
  TimesBySize all;
  std::size_t processes = 0;
  for (const TimesBySize& own : by_process(series, placement)) {
    for (const auto& [bytes, times] : own) {
      all[bytes].resize(processes, kNotMeasured);
      std::ranges::copy(times, std::back_inserter(all[bytes]));
    }
    processes += own.begin()->second.size();
  }
  for (auto& [bytes, times] : all) times.resize(processes, kNotMeasured);
  return all;
}

/// A size is rounded down to give each rank an equal share, so other rank counts end just beside each other.
TimesBySize at_sizes_of(const TimesBySize& model, const TimesBySize& times) {
  TimesBySize moved;
  for (const auto& [bytes, own] : times) {
    const Bytes slack = model.contains(bytes) ? 0 : bytes / 100;
    const auto near = model.lower_bound(bytes - slack);
    const bool is_twin = near != model.end() && near->first <= bytes + slack &&
                         !times.contains(near->first) && !moved.contains(near->first);
    moved.try_emplace(is_twin ? near->first : bytes, own);
  }
  return moved;
}

using Match = std::pair<Series, Series>;

/// Takes out the series whose keys agree in that many parts with those of exactly one on the other side.
void match_by(std::size_t parts, std::vector<Series>& a, std::vector<Series>& b,
              std::vector<Match>& matches) {
  const auto start_of = [&](const Series& series) {
    return Strings(series.key.begin(), series.key.begin() + static_cast<std::ptrdiff_t>(parts));
  };
  std::map<Strings, std::array<std::vector<const Series*>, 2>> alike;
  for (const Series& series : a) alike[start_of(series)][0].push_back(&series);
  for (const Series& series : b) alike[start_of(series)][1].push_back(&series);
  const auto is_matched = [&](const Series& series) {
    const auto& [of_a, of_b] = alike.at(start_of(series));
    return of_a.size() == 1 && of_b.size() == 1;
  };
  for (const Series& series : a) {
    if (is_matched(series)) matches.emplace_back(series, *alike.at(start_of(series))[1].front());
  }
  std::erase_if(a, is_matched);
  std::erase_if(b, is_matched);
}

std::vector<Match> match_series(const Result& a, const Result& b, Comparison& comparison) {
  std::vector<Series> of_a = series_of(a);
  std::vector<Series> of_b = series_of(b);
  std::vector<Match> matches;
  for (const std::size_t parts : {4U, 3U, 2U, 1U}) match_by(parts, of_a, of_b, matches);
  if (of_a.size() == 1 && of_b.size() == 1 && (of_a[0].key[0] == "unknown" || of_b[0].key[0] == "unknown"))
    match_by(0, of_a, of_b, matches);
  for (const auto& [side, left] : {std::pair{"A", &of_a}, std::pair{"B", &of_b}}) {
    if (left->empty()) continue;
    const std::string text = textf("Only {} has {}{}.", side, name_of_key(left->front().key),
                                   left->size() > 1 ? textf(", and {} more", left->size() - 1) : "");
    (left == &of_a ? comparison.defects_of_b : comparison.remarks).push_back(text);
  }
  return matches;
}

std::vector<Circumstance> differing_choices(const Run& a, const Run& b, Placement placement) {
  std::vector<Circumstance> choices;
  Bytes from = 0;
  bool is_open = false;
  for (const Point& point : a.points) {
    if (point.placement != placement) continue;
    const auto twin = std::ranges::find_if(b.points, [&](const Point& other) {
      return other.bytes == point.bytes && other.placement == placement;
    });
    const std::string ours = describe_choice(point.choice);
    const std::string theirs = twin == b.points.end() ? "" : describe_choice(twin->choice);
    const bool continues = is_open && choices.back().a == ours && choices.back().b == theirs;
    is_open = !ours.empty() && !theirs.empty() && ours != theirs;
    if (!is_open) continue;
    if (!continues) from = point.bytes;
    if (!continues) choices.push_back({"", ours, theirs});
    choices.back().name = describe_range({from, point.bytes});
  }
  return choices;
}

/// A coarser sweep in B is a remark. One that covers less than A's may hide what the gate is there for.
void note_lone_sizes(const TimesBySize& a, const TimesBySize& b, const std::string& name,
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
        .push_back(textf("Only {} has {} of {}: {}.", side, counted(lone.size(), "size"), name,
                         describe_range({lone.front(), lone.back()})));
  }
}

void note_slow_processes(const SeriesComparison& series, Comparison& comparison) {
  const auto [of_a, of_b] = series.changes.slow_processes;
  if (of_a + of_b == 0) return;
  comparison.remarks.push_back(
      textf("In {}, {} of A's {} processes and {} of B's {} took over 1.5 times their side's usual time. The "
            "verdict is about the usual process.",
            series.name, of_a, series.a_processes, of_b, series.b_processes));
}

std::optional<SeriesComparison> compare_series(const Match& match, std::size_t comparisons,
                                               Comparison& comparison) {
  const auto& [a, b] = match;
  Strings shared = a.key;
  for (std::size_t i = 1; i < shared.size(); ++i) shared[i] = a.key[i] == b.key[i] ? a.key[i] : "";
  for (const Placement placement : kPlacements) {
    const TimesBySize ours = times_of(a, placement);
    const TimesBySize theirs = at_sizes_of(ours, times_of(b, placement));
    if (!share_a_size(ours, theirs)) continue;
    SeriesComparison series{name_of_key(shared),
                            placement,
                            static_cast<int>(ours.begin()->second.size()),
                            static_cast<int>(theirs.begin()->second.size()),
                            changes_between(ours, theirs, comparisons),
                            differing_choices(*a.runs.front(), *b.runs.front(), placement)};
    note_lone_sizes(ours, theirs, series.name, comparison);
    note_slow_processes(series, comparison);
    return series;
  }
  comparison.defects_of_b.push_back(textf("The sides have no size of {} in common.", name_of_key(shared)));
  return std::nullopt;
}

void note_defects(const Result& a, const Result& b, Comparison& comparison) {
  for (const auto& [side, result] : {std::pair{"A", &a}, std::pair{"B", &b}}) {
    for (const Finding& finding : diagnose(*result)) {
      if (finding.level == Level::error || finding.id == "arm-ineffective" || finding.id == "busy-machine")
        add_unique(
            result == &b && finding.level == Level::error ? comparison.defects_of_b : comparison.remarks,
            textf("{} [{}]: {}", side, finding.id, finding.message));
    }
  }
  const auto lost_processes = [](const SeriesComparison& series) {
    return series.b_processes < series.a_processes;
  };
  if (!unread_inputs(b).empty() && std::ranges::any_of(comparison.series, lost_processes))
    comparison.defects_of_b.emplace_back(
        "B has fewer processes than A and input that could not be read: some may have crashed.");
}

void forget_intervals(Changes& changes) {
  changes.direction = Direction::unknown_noise;
  for (auto* list : {&changes.ranges, &changes.sizes}) {
    for (Change& change : *list)
      change = {change.from_bytes, change.to_bytes, change.a_us, change.b_us, change.change};
  }
}

/// Three sizes in a row that each take a quarter longer, or two that take twice as long, are neither a spike
/// nor drift. Each run has its least change.
std::vector<Change> runs_of_slow_sizes(std::span<const Change> sizes) {
  std::vector<Change> runs;
  for (const auto& [length, limit] : {std::pair<std::size_t, double>{3, 0.25}, {2, 1}}) {
    for (std::size_t i = 0; i + length <= sizes.size(); ++i) {
      const auto run = sizes.subspan(i, length);
      const double least = std::ranges::min(run, {}, &Change::change).change;
      if (least >= limit)
        runs.push_back(
            {.from_bytes = run.front().from_bytes, .to_bytes = run.back().to_bytes, .change = least});
    }
  }
  return runs;
}

}  // namespace

Comparison compare(const Result& a, const Result& b) {
  Comparison comparison{.verdict = Direction::no_difference};
  const std::vector<Match> matches = match_series(a, b, comparison);
  std::array<std::vector<const Run*>, 2> compared;
  for (const Match& match : matches) {
    auto series = compare_series(match, matches.size(), comparison);
    if (!series) continue;
    if (match.first.runs.front()->medium == Medium::time_sliced_gpu ||
        match.second.runs.front()->medium == Medium::time_sliced_gpu) {
      forget_intervals(series->changes);
      add_unique(comparison.defects_of_b, "Ranks took turns on one GPU, so the timings mean nothing.");
    }
    comparison.verdict = combine(comparison.verdict, series->changes.direction);
    comparison.series.push_back(std::move(*series));
    std::ranges::copy(match.first.runs, std::back_inserter(compared[0]));
    std::ranges::copy(match.second.runs, std::back_inserter(compared[1]));
  }
  if (comparison.series.empty()) {
    throw InputError(textf("there is nothing to compare. {} {}", join(comparison.defects_of_b, " "),
                           join(comparison.remarks, " ")));
  }
  comparison.circumstances = circumstances_of(a, compared[0], b, compared[1]);
  note_defects(a, b, comparison);
  return comparison;
}

Strings gate_failures(const Comparison& comparison, double allowed) {
  Strings failures = comparison.defects_of_b;
  for (const SeriesComparison& series : comparison.series) {
    const Changes& changes = series.changes;
    // Without a measure of the noise a single size may be a spike, so only ranges count.
    const bool is_unknown = changes.direction == Direction::unknown_noise;
    std::vector<Change> judged = changes.ranges;
    std::ranges::copy_if(changes.sizes, std::back_inserter(judged),
                         [&](const Change& change) { return changes.ranges.empty() || change.low > 0; });
    if (is_unknown) std::ranges::copy(runs_of_slow_sizes(changes.sizes), std::back_inserter(judged));
    std::erase_if(judged, [&](const Change& change) {
      return change.change <= allowed || (!is_unknown && change.low && *change.low <= 0);
    });
    if (judged.empty()) continue;
    const Change worst = std::ranges::max(judged, {}, &Change::change);
    const Change widest = std::ranges::max(
        judged, {}, [](const Change& change) { return change.to_bytes - change.from_bytes; });
    const std::string extent =
        widest.to_bytes - widest.from_bytes > worst.to_bytes - worst.from_bytes
            ? textf(", and {} longer at {}", format_percent(widest.change), describe_range(widest))
            : "";
    failures.push_back(textf("{} takes {} longer at {}{}{}.", series.name, format_percent(worst.change),
                             describe_range(worst), extent, worst.low > 0 ? "" : ", which may be noise"));
  }
  return failures;
}

std::string describe_range(const Change& change) {
  return change.from_bytes == change.to_bytes
             ? format_size(change.from_bytes)
             : textf("{} to {}", format_size(change.from_bytes), format_size(change.to_bytes));
}

}  // namespace commroof::analysis
