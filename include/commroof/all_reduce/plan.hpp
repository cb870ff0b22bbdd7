// Which algorithm sums a message, and on how many threads. Nothing here needs CUDA.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace commroof::kernel {

inline constexpr int kMaxRanks = 8;
inline constexpr int kMaxBlocks = 64;

enum class Element : std::uint8_t { float32, float16, bfloat16 };

/// All three give the same bits.
enum class Algorithm : std::uint8_t {
  one_shot,  ///< Each rank sends everything to every peer, in packets that are half flags.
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
  unsigned threads;  ///< Of a block.
};

namespace detail {

inline constexpr unsigned kWarp = 32;
inline constexpr unsigned kMaxThreads = 512;
inline constexpr unsigned kPayloadBytes = 8;  ///< The data in a packet.
inline constexpr unsigned kVectorBytes = 16;

constexpr std::size_t bytes_of(Element element) { return element == Element::float32 ? 4 : 2; }

constexpr std::size_t divided_up(std::size_t number, std::size_t by) { return (number + by - 1) / by; }

/// Two shots among more than four ranks need twice the registers of the other packet kernels.
constexpr unsigned most_threads(Algorithm algorithm, int ranks) {
  return algorithm == Algorithm::two_shot && ranks > 4 ? kMaxThreads / 2 : kMaxThreads;
}

constexpr Algorithm choose(const Crossovers& crossovers, std::size_t bytes, bool is_registered) {
  if (is_registered && bytes >= crossovers.direct_from) return Algorithm::direct;
  return bytes >= crossovers.two_shot_from ? Algorithm::two_shot : Algorithm::one_shot;
}

/// A thread for each piece of work where the blocks allow it. Packets are quickest in many small blocks.
constexpr Plan plan_for(Algorithm algorithm, std::size_t bytes, int ranks, int most_blocks) {
  const auto blocks = static_cast<std::size_t>(most_blocks);
  const std::size_t bytes_per_thread = (algorithm == Algorithm::direct ? kVectorBytes : kPayloadBytes) *
                                       static_cast<std::size_t>(algorithm == Algorithm::one_shot ? 1 : ranks);
  const std::size_t warps = std::max<std::size_t>(divided_up(bytes, bytes_per_thread * kWarp), 1);
  const std::size_t most_warps = most_threads(algorithm, ranks) / kWarp;
  const std::size_t fewest_warps = algorithm == Algorithm::direct ? most_warps : 4;
  const std::size_t warps_each = std::clamp(divided_up(warps, blocks), fewest_warps, most_warps);
  return {algorithm, static_cast<unsigned>(std::min(divided_up(warps, warps_each), blocks)),
          static_cast<unsigned>(warps_each * kWarp)};
}

/// One size's times, in any one unit.
struct Trial {
  std::size_t bytes;
  double one_shot;
  double two_shot;
  double direct;
};

/// The change from `small` to `large` with the lowest product of all times, which one stray reading cannot
/// move far. It lies halfway between two sizes. Past the last one `large` takes over, as it never sends more.
template <class Small, class Large>
std::size_t crossover_of(const std::vector<Trial>& doubling, Small small, Large large) {
  std::size_t from = 2 * doubling.back().bytes;
  double gain = 0;
  double best_gain = 0;
  // NOLINTNEXTLINE(modernize-loop-convert): this is C++17.
  for (auto trial = doubling.rbegin(); trial != doubling.rend(); ++trial) {
    gain += std::log(small(*trial) / large(*trial));
    if (gain <= best_gain) continue;
    best_gain = gain;
    from = trial->bytes;
  }
  return from / 4 * 3;
}

inline Crossovers crossovers_of(const std::vector<Trial>& doubling) {
  const auto one_shot = [](const Trial& trial) { return trial.one_shot; };
  const auto two_shot = [](const Trial& trial) { return trial.two_shot; };
  const auto packets = [](const Trial& trial) { return std::min(trial.one_shot, trial.two_shot); };
  const auto direct = [](const Trial& trial) { return trial.direct; };
  return {crossover_of(doubling, one_shot, two_shot), crossover_of(doubling, packets, direct)};
}

}  // namespace detail
}  // namespace commroof::kernel
