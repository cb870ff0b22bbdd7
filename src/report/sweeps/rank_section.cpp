#include <algorithm>

#include "report/sweeps/sections.hpp"
#include "report/wording.hpp"

namespace commroof::report {
namespace {

constexpr std::size_t kMaxTailRows = 600;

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

std::string describe_rank(const Run& run, int rank) {
  const auto device = std::ranges::find(run.devices, rank, &Device::rank);
  return device == run.devices.end() ? fmt::format("{}", rank) : fmt::format("{} on {}", rank, device->host);
}

}  // namespace

void add_tail_section(Document& document, const std::vector<CurveGroup>& groups) {
  constexpr Bytes kDecodeMessage = 16 * kKiB;
  Table typical{.columns = {{"collective", "", kLeft}, {"run", "", kLeft}, {"size"}, {"pipelined", "µs"}}};
  typical.add_column_group(
      "single operations",
      {{"p50", "µs"}, {"p99", "µs"}, {"max", "µs"}, {"timing overhead", "µs"}, {"samples"}});
  typical.columns.push_back({"enqueue", "µs"});
  Table all{.columns = typical.columns, .folded_under = "Single operations at every size"};
  for_each_curve(groups, [&](const std::string& label, const SweepCurve& curve) {
    const Point* chosen = nullptr;
    for (const Point& point : curve.points) {
      if (!point.single || all.rows.size() == kMaxTailRows) continue;
      if (chosen == nullptr || point.bytes <= kDecodeMessage) chosen = &point;
      all.rows.push_back(tail_row(curve.collective, label, point));
    }
    if (chosen != nullptr) typical.rows.push_back(tail_row(curve.collective, label, *chosen));
  });
  if (all.rows.empty()) return;
  if (all.rows.size() == kMaxTailRows)
    all.caption = fmt::format("These are the first {} rows; result.csv has all.", kMaxTailRows);
  document.add(Heading{"Single operations"});
  document.add(
      Paragraph{"Each operation in a queue was timed on its own, and its slowest rank counts. These times "
                "include the timing overhead, which was measured against the same queue without it. Enqueue "
                "is the time that the CPU takes to launch one operation."});
  for (Table* table : {&typical, &all}) document.add_filled(std::move(*table));
}

void add_rank_section(Document& document, const std::vector<CurveGroup>& groups) {
  constexpr std::size_t kMaxRanksListed = 16;
  Table spread{.columns = {{"collective", "", kLeft}, {"run", "", kLeft}, {"size"}}};
  spread.add_column_group("time over the ranks", {{"min", "µs"}, {"median", "µs"}, {"max", "µs"}});
  spread.columns.insert(spread.columns.end(), {{"slowest rank", "", kLeft}, {"max enqueue", "µs"}});
  Table each{.columns = {{"collective", "", kLeft},
                         {"run", "", kLeft},
                         {"rank", "", kLeft},
                         {"time", "µs"},
                         {"enqueue", "µs"}},
             .folded_under = fmt::format("The slowest {} ranks of each run", kMaxRanksListed)};
  for_each_curve(groups, [&](const std::string& label, const SweepCurve& curve) {
    std::vector<RankTime> times = curve.run->rank_times;
    if (times.empty()) return;
    std::ranges::stable_sort(times, std::greater{}, &RankTime::time_us);
    spread.rows.push_back(
        {curve.collective, label, format_size(times.front().bytes), format_number(times.back().time_us),
         format_number(times[times.size() / 2].time_us), format_number(times.front().time_us),
         describe_rank(*curve.run, times.front().rank),
         cell(std::ranges::max(times, {}, &RankTime::enqueue_us).enqueue_us, format_number)});
    times.resize(std::min(times.size(), kMaxRanksListed));
    for (const RankTime& time : times) {
      each.rows.push_back({curve.collective, label, describe_rank(*curve.run, time.rank),
                           format_number(time.time_us), cell(time.enqueue_us, format_number)});
    }
  });
  if (spread.rows.empty()) return;
  document.add(Heading{"Time per rank"});
  document.add(Paragraph{
      "All ranks began one eager operation together, and each timed it on its own clock. A slow link slows "
      "all ranks alike, so it does not show here. Use commroof run --pairs to find one."});
  for (Table* table : {&spread, &each}) document.add_filled(std::move(*table));
}

}  // namespace commroof::report
