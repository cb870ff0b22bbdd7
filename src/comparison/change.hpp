#pragma once

// Whether one configuration is faster than another. The unit of evidence is the process.

#include <algorithm>
#include <map>

#include "result/result.hpp"
#include "stats/difference.hpp"

namespace commroof::comparison {

/// For each size, its time in each process, in one order.
using RepeatTimesBySize = std::map<Bytes, std::vector<double>>;

/// Of one placement. A run that pools several processes gives all of them.
RepeatTimesBySize times_of(const Run& run, Placement placement);

struct Sample {
  std::size_t process;
  double value;
};
/// For each size, the time of each process that measured it. No list is empty.
using SamplesBySize = std::map<Bytes, std::vector<Sample>>;

enum class Direction : std::uint8_t { faster, slower, mixed, no_difference, unknown_noise, different_shapes };
constexpr std::array<std::string_view, 6> names_of(Direction /*tag*/) {
  return {"faster", "slower", "mixed", "no-difference", "unknown-noise", "different-shapes"};
}

/// What several findings come to.
Direction combine(Direction a, Direction b);

/// What a change's interval rests on, in logarithms of time.
struct ChangeBasis {
  stats::Difference usual{};        ///< With spikes pulled in.
  stats::Difference with_spikes{};  ///< Of the plain means.
  int spikes_in_b = 0;
  int a_processes = 0;
  int b_processes = 0;
  double alpha = 0;  ///< This interval's share of the allowed error.
};

/// B's time against A's, over one size or a range of them. 0.1 is 10% longer.
struct TimeChange {
  Bytes from_bytes = 0;
  Bytes to_bytes = 0;
  double a_us = 0;  ///< Of one size: the median of the processes.
  double b_us = 0;
  double change = 0;
  std::optional<double> low{};
  std::optional<double> high{};
  Direction direction = Direction::unknown_noise;
  std::optional<ChangeBasis> basis{};  ///< Unset if each side has one process.
};

/// A change must be at least this large to count, however sure it is.
inline constexpr double kLeastChange = 0.01;

struct SweepChanges {
  Direction direction = Direction::unknown_noise;
  std::vector<TimeChange> sizes{};
  /// All sizes together, and then the small, middle and large ones. Empty for one size.
  std::vector<TimeChange> ranges{};
  /// How many processes of A and of B took half as long again as their side's usual one.
  std::array<int, 2> slow_processes{};

  [[nodiscard]] const TimeChange& overall() const { return ranges.empty() ? sizes.front() : ranges.front(); }
};

/// Over the sizes that both have, of which there must be one. All intervals hold together with 95%
/// confidence, across that many such comparisons.
SweepChanges changes_between(const SamplesBySize& a, const SamplesBySize& b, std::size_t comparisons = 1);
SweepChanges changes_between(const RepeatTimesBySize& a, const RepeatTimesBySize& b,
                             std::size_t comparisons = 1);

template <class Times>
bool share_a_size(const std::map<Bytes, Times>& a, const std::map<Bytes, Times>& b) {
  return std::ranges::any_of(a, [&](const auto& size) { return b.contains(size.first); });
}

/// How slow each process was over some sizes: the median logarithm of its time over the usual time there.
struct ProcessLevels {
  Bytes from_bytes = 0;
  Bytes to_bytes = 0;
  std::vector<Sample> a{};
  std::vector<Sample> b{};
};

/// For all common sizes together, and then for the small, middle and large ones.
std::vector<ProcessLevels> levels_by_range(const SamplesBySize& a, const SamplesBySize& b);

/// For every three sizes in a row, or two large ones. A process counts as slow only if it is slow at all of
/// them.
std::vector<ProcessLevels> levels_by_stretch(const SamplesBySize& a, const SamplesBySize& b);

/// "16 KiB", "1 KiB to 64 KiB".
std::string describe_range(const TimeChange& change);

}  // namespace commroof::comparison
