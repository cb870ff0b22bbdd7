#include "bench/counting.hpp"

#include <algorithm>

namespace commroof::bench {
namespace {

/// Nothing if a counter is missing, or may have wrapped more than once in `most` bytes.
std::optional<Bytes> busier_direction(const LinkCounters::Directions& before,
                                      const LinkCounters::Directions& after, Bytes most) {
  constexpr std::uint64_t kNarrowRange = std::uint64_t{1} << 32U;
  Bytes busier = 0;
  for (std::size_t i = 0; i < before.size(); ++i) {
    const auto& first = before.at(i);
    const auto& last = after.at(i);
    if (!first || !last || (last->is_narrow ? most / last->unit >= kNarrowRange : last->count < first->count))
      return std::nullopt;
    const std::uint64_t count = last->count - first->count;
    busier = std::max(busier, (last->is_narrow ? count % kNarrowRange : count) * last->unit);
  }
  return busier;
}

}  // namespace

void count_traffic(Driver& driver, const Workload& workload, const CounterReader& read, Point& point) {
  // Two for the ring or the tree, and two for LL's flags.
  constexpr Bytes kMaxTrafficMultiple = 4;
  const Bytes operations = std::clamp<Bytes>(512 * kMiB / workload.bytes, 1, 16);
  const Bytes most = kMaxTrafficMultiple * operations * workload.bytes;
  const std::string gpu = driver.backend().device(0).uuid.value_or("");
  std::array<std::optional<Bytes>, 2> mine;
  driver.with_loop(workload, {.iterations = static_cast<int>(operations)}, [&](const auto& launch) {
    const LinkCounters before = read(gpu);
    driver.barrier();
    launch();
    driver.wait();
    driver.barrier();
    const LinkCounters after = read(gpu);
    mine = {busier_direction(before.nvlink, after.nvlink, most),
            busier_direction(before.pcie, after.pcie, most)};
  });
  for (const auto& [nvlink, pcie] : driver.gather_one(mine)) {
    const auto rate = [&](std::optional<Bytes> bytes) {
      return bytes ? std::optional(bandwidth_gbs(*bytes / operations, point.time_us)) : std::nullopt;
    };
    point.counted_nvlink_gbs = std::max(point.counted_nvlink_gbs, rate(nvlink));
    point.counted_pcie_gbs = std::max(point.counted_pcie_gbs, rate(pcie));
  }
}

}  // namespace commroof::bench
