#include "bench/link_traffic.hpp"

#include <algorithm>

namespace commroof::bench {
namespace {

/// Returns nothing if a counter is missing, or may have wrapped more than once within `max_bytes`.
std::optional<Bytes> busier_direction(const LinkCounters::Directions& before,
                                      const LinkCounters::Directions& after, Bytes max_bytes) {
  constexpr std::uint64_t kNarrowRange = std::uint64_t{1} << 32U;
  Bytes busier = 0;
  for (std::size_t i = 0; i < before.size(); ++i) {
    const auto& first = before.at(i);
    const auto& last = after.at(i);
    if (!first || !last ||
        (last->is_narrow ? max_bytes / last->unit >= kNarrowRange : last->count < first->count))
      return std::nullopt;
    const std::uint64_t count = last->count - first->count;
    busier = std::max(busier, (last->is_narrow ? count % kNarrowRange : count) * last->unit);
  }
  return busier;
}

}  // namespace

void count_traffic(LoopRunner& runner, const Workload& workload, const CounterReader& read, Point& point) {
  // A ring or tree moves up to twice the message, and LL's flags double that.
  constexpr Bytes kMaxTrafficMultiple = 4;
  const Bytes operations = std::clamp<Bytes>(512 * kMiB / workload.bytes, 1, 16);
  const Bytes max_bytes = kMaxTrafficMultiple * operations * workload.bytes;
  const std::string gpu = runner.backend().device(0).uuid.value_or("");
  std::array<std::optional<Bytes>, 2> mine;
  runner.with_loop(workload, {.iterations = static_cast<int>(operations)}, [&](const auto& launch) {
    const LinkCounters before = read(gpu);
    runner.barrier();
    launch();
    runner.wait();
    runner.barrier();
    const LinkCounters after = read(gpu);
    mine = {busier_direction(before.nvlink, after.nvlink, max_bytes),
            busier_direction(before.pcie, after.pcie, max_bytes)};
  });
  for (const auto& [nvlink, pcie] : runner.gather_one(mine)) {
    const auto rate = [&](std::optional<Bytes> bytes) {
      return bytes ? std::optional(bandwidth_gbs(*bytes / operations, point.time_us)) : std::nullopt;
    };
    point.counted_nvlink_gbs = std::max(point.counted_nvlink_gbs, rate(nvlink));
    point.counted_pcie_gbs = std::max(point.counted_pcie_gbs, rate(pcie));
  }
}

}  // namespace commroof::bench
