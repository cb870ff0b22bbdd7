#include "report/sweeps/rank_section.hpp"

#include <algorithm>

#include "report/wording.hpp"

namespace commroof::report {
namespace {

constexpr std::size_t kMaxTailRows = 600;

/// Calls `visit(collective, label, curve)` for each curve whose timings mean something.
template <class Visit>
void for_each_curve(const std::vector<CurveGroup>& groups, Visit visit) {
  for (const CurveGroup& group : groups) {
    for (std::size_t i = 0; i < group.curves.size(); ++i) {
      if (group.curves[i]->summary.peak) visit(group.collective, group.labels[i], *group.curves[i]);
    }
  }
}

Strings tail_row(const std::string& collective, const std::string& label, const Point& point) {
  const Tails& tails = point.single.value();
  return {collective,
          label,
          format_size(point.bytes),
          format_number(point.time_us),
          format_number(tails.p50_us),
          cell(tails.p99_us, format_number),
          format_number(tails.max_us),
          format_number(tails.cost_us),
          fmt::format("{}", tails.samples),
          cell(point.enqueue_us, format_number)};
}

std::string place_of_rank(const Run& run, int rank) {
  const auto device = std::ranges::find(run.devices, rank, &Device::rank);
  return device == run.devices.end() ? fmt::format("{}", rank) : fmt::format("{} on {}", rank, device->host);
}

}  // namespace

void add_tail_section(Document& document, const std::vector<CurveGroup>& groups) {
  constexpr Bytes kDecodeMessage = 16 * kKiB;
  Table typical{.columns = {{"collective", "", kLeft},
                            {"run", "", kLeft},
                            {"size"},
                            {"pipelined", "µs"},
                            {"p50", "µs"},
                            {"p99", "µs"},
                            {"maximum", "µs"},
                            {"cost of timing", "µs"},
                            {"samples"},
                            {"enqueue", "µs"}}};
  Table all{.columns = typical.columns, .folded_under = "Single operations at every size"};
  for_each_curve(groups,
                 [&](const std::string& collective, const std::string& label, const SweepCurve& curve) {
                   const Point* chosen = nullptr;
                   for (const Point& point : curve.points) {
                     if (!point.single || all.rows.size() == kMaxTailRows) continue;
                     if (chosen == nullptr || point.bytes <= kDecodeMessage) chosen = &point;
                     all.rows.push_back(tail_row(collective, label, point));
                   }
                   if (chosen != nullptr) typical.rows.push_back(tail_row(collective, label, *chosen));
                 });
  if (all.rows.empty()) return;
  if (all.rows.size() == kMaxTailRows)
    all.caption = fmt::format("The first {} rows; result.csv has all.", kMaxTailRows);
  document.add(Heading{"Single operations"});
  document.add(Paragraph{
      "Each operation of a queue was timed by itself, on its slowest rank. The figures include the cost of "
      "that timing, "
      "which was measured against the same queue without it. Enqueue is the host's time to start one."});
  for (Table* table : {&typical, &all}) {
    document.add_filled(std::move(*table));
  }
}

void add_rank_section(Document& document, const std::vector<CurveGroup>& groups) {
  constexpr std::size_t kMaxRanksListed = 16;
  Table spread{.columns = {{"collective", "", kLeft},
                           {"run", "", kLeft},
                           {"size"},
                           {"fastest", "µs"},
                           {"median", "µs"},
                           {"slowest", "µs"},
                           {"slowest rank", "", kLeft},
                           {"longest enqueue", "µs"}}};
  Table each{.columns = {{"collective", "", kLeft},
                         {"run", "", kLeft},
                         {"rank", "", kLeft},
                         {"time", "µs"},
                         {"enqueue", "µs"}},
             .folded_under = fmt::format("Rank by rank, the slowest {} of each run", kMaxRanksListed)};
  for_each_curve(groups,
                 [&](const std::string& collective, const std::string& label, const SweepCurve& curve) {
                   std::vector<RankTime> times = curve.run->rank_times;
                   if (times.empty()) return;
                   std::ranges::stable_sort(times, std::greater{}, &RankTime::time_us);
                   spread.rows.push_back(
                       {collective, label, format_size(times.front().bytes),
                        format_number(times.back().time_us), format_number(times[times.size() / 2].time_us),
                        format_number(times.front().time_us), place_of_rank(*curve.run, times.front().rank),
                        cell(std::ranges::max(times, {}, &RankTime::enqueue_us).enqueue_us, format_number)});
                   times.resize(std::min(times.size(), kMaxRanksListed));
                   for (const RankTime& time : times) {
                     each.rows.push_back({collective, label, place_of_rank(*curve.run, time.rank),
                                          format_number(time.time_us), cell(time.enqueue_us, format_number)});
                   }
                 });
  if (spread.rows.empty()) return;
  document.add(Heading{"Time per rank"});
  document.add(
      Paragraph{"One eager operation that all ranks began together, on each rank's own clock. A slow link "
                "slows all ranks "
                "alike and does not show here; run --pairs finds that."});
  for (Table* table : {&spread, &each}) {
    document.add_filled(std::move(*table));
  }
}

}  // namespace commroof::report
