// Which algorithm sums a message, and on how many threads. Nothing here needs CUDA.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace commroof::kernel {

inline constexpr int kMostRanks = 8;
inline constexpr int kMaxBlocks = 64;

enum class Element : std::uint8_t { float32, float16, bfloat16 };

/// All three algorithms give bitwise identical results.
enum class Algorithm : std::uint8_t {
  one_shot,  ///< Each rank sends everything to every peer, in packets that need no fence.
  two_shot,  ///< A reduce-scatter and an all-gather, in such packets.
  direct,    ///< The same two shots on the peers' registered buffers, between two barriers.
};

/// The sizes, in bytes, from which an algorithm takes over.
struct Crossovers {
  std::size_t two_shot_from = std::size_t{96} << 10;
  std::size_t direct_from = std::size_t{768} << 10;
};

struct Plan {
  Algorithm algorithm;
  unsigned blocks;
  unsigned threads;    ///< Per block.
  unsigned parts = 1;  ///< How many packets of data a thread sums at once.
};

namespace detail {

inline constexpr unsigned kWarp = 32;
inline constexpr unsigned kMaxThreads = 512;
inline constexpr unsigned kPayloadBytes = 8;  ///< The data in a packet.
inline constexpr unsigned kPacketBytes = 10;
inline constexpr unsigned kVectorBytes = 16;
/// The data of one packet from each thread of a warp. A tile is the segments that a warp sums at once.
inline constexpr unsigned kSegmentBytes = kWarp * kPayloadBytes;
inline constexpr unsigned kPairParts = 4;

/// The algorithms as they are compiled. Two ranks have registers to spare, so their one-shot also comes in a
/// form that sums kPairParts packets at once.
enum class Scheme : std::uint8_t { one_shot, one_shot_pair, two_shot, direct };
inline constexpr std::array kSchemes{Scheme::one_shot, Scheme::one_shot_pair, Scheme::two_shot,
                                     Scheme::direct};

constexpr Scheme scheme_of(const Plan& plan) {
  if (plan.algorithm == Algorithm::one_shot)
    return plan.parts == 1 ? Scheme::one_shot : Scheme::one_shot_pair;
  return plan.algorithm == Algorithm::two_shot ? Scheme::two_shot : Scheme::direct;
}

constexpr std::size_t bytes_of(Element element) { return element == Element::float32 ? 4 : 2; }

constexpr std::size_t ceil_div(std::size_t number, std::size_t by) { return (number + by - 1) / by; }

/// Packets for more than four ranks need twice the registers.
constexpr unsigned max_threads(Scheme scheme, int ranks) {
  return scheme != Scheme::direct && ranks > 4 ? kMaxThreads / 2 : kMaxThreads;
}

constexpr Algorithm choose(const Crossovers& crossovers, std::size_t bytes, bool is_registered) {
  if (is_registered && bytes >= crossovers.direct_from) return Algorithm::direct;
  return bytes >= crossovers.two_shot_from ? Algorithm::two_shot : Algorithm::one_shot;
}

/// A message whose tiles must not cross from one row into the next. A plain sum is one row.
struct Rows {
  std::size_t count;
  std::size_t bytes_each;
};

struct GridLimits {
  int ranks;
  int max_blocks;
  /// Where processes share a GPU, a block that waits keeps its SM from their other kernels.
  bool spares_sms = false;
};

/// Gives each piece of work a thread, as far as the blocks allow. Packets are fastest in many small blocks.
constexpr Plan plan_for(Algorithm algorithm, Rows rows, GridLimits limits) {
  const int ranks = limits.ranks;
  constexpr std::size_t kMinWarps = 4;
  const auto blocks = static_cast<std::size_t>(limits.max_blocks);
  const std::size_t segment = algorithm == Algorithm::direct ? kWarp * kVectorBytes : kSegmentBytes;
  const auto tiles_of = [&](unsigned parts) {
    return std::max<std::size_t>(rows.count * ceil_div(rows.bytes_each, parts * segment), 1);
  };
  Plan plan{algorithm, 0, 0, algorithm == Algorithm::one_shot ? 1 : static_cast<unsigned>(ranks)};
  if (algorithm == Algorithm::one_shot && ranks == 2 && tiles_of(1) > blocks * 2 * kMinWarps)
    plan.parts = kPairParts;
  const std::size_t warps = tiles_of(plan.parts);
  const std::size_t max_warps = max_threads(scheme_of(plan), ranks) / kWarp;
  const std::size_t min_warps = algorithm == Algorithm::direct || limits.spares_sms ? max_warps : kMinWarps;
  const std::size_t warps_each = std::clamp(ceil_div(warps, blocks), min_warps, max_warps);
  plan.blocks = static_cast<unsigned>(std::min(ceil_div(warps, warps_each), blocks));
  plan.threads = static_cast<unsigned>(warps_each * kWarp);
  return plan;
}

/// The crossover of an algorithm that is not used at any size.
inline constexpr std::size_t kNever = SIZE_MAX;

/// What ranks use that cannot measure. Between two ranks, two shots send as much as one.
constexpr Crossovers default_crossovers(int ranks) {
  Crossovers crossovers;
  if (ranks == 2) crossovers.two_shot_from = kNever;
  return crossovers;
}

/// The algorithms' times for one message size, in any one unit.
struct AlgorithmTimes {
  std::size_t bytes;
  double one_shot;
  double two_shot;
  double direct;
};

/// Finds the size at which to switch from `small` to `large`. It minimises the product of all times, so one
/// outlier cannot move it far, and lies halfway between two sizes. Beyond the last size `large` is used,
/// since it never sends more data.
template <class Small, class Large>
std::size_t crossover_of(const std::vector<AlgorithmTimes>& by_size, Small small, Large large) {
  std::size_t from = 2 * by_size.back().bytes;
  double gain = 0;
  double best_gain = 0;
  // NOLINTNEXTLINE(modernize-loop-convert): this is C++17.
  for (auto times = by_size.rbegin(); times != by_size.rend(); ++times) {
    gain += std::log(small(*times) / large(*times));
    if (gain <= best_gain) continue;
    best_gain = gain;
    from = times->bytes;
  }
  return from / 4 * 3;
}

inline Crossovers crossovers_of(const std::vector<AlgorithmTimes>& by_size) {
  const auto one_shot = [](const AlgorithmTimes& times) { return times.one_shot; };
  const auto two_shot = [](const AlgorithmTimes& times) { return times.two_shot; };
  const auto packets = [](const AlgorithmTimes& times) { return std::min(times.one_shot, times.two_shot); };
  const auto direct = [](const AlgorithmTimes& times) { return times.direct; };
  return {crossover_of(by_size, one_shot, two_shot), crossover_of(by_size, packets, direct)};
}

}  // namespace detail
}  // namespace commroof::kernel
