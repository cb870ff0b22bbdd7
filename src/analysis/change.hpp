#pragma once

// Whether one configuration is faster than another. The unit of evidence is the process.

#include <map>

#include "core/result.hpp"

namespace commroof::analysis {

/// For each size, its time in each process, in one order. At least one process has each size.
using TimesBySize = std::map<Bytes, std::vector<double>>;
inline constexpr double kNotMeasured = 0;

/// Of one placement. A run that pools several processes gives all of them.
TimesBySize times_of(const Run& run, Placement placement);

enum class Direction : std::uint8_t { faster, slower, mixed, no_difference, unknown_noise };
constexpr std::array<std::string_view, 5> names_of(Direction /*tag*/) {
  return {"faster", "slower", "mixed", "no-difference", "unknown-noise"};
}

/// What several findings come to.
Direction combine(Direction a, Direction b);

/// B's time against A's, over one size or a range of them. 0.1 is 10% longer.
struct Change {
  Bytes from_bytes = 0;
  Bytes to_bytes = 0;
  double a_us = 0;  ///< Of one size: the median of the processes.
  double b_us = 0;
  double change = 0;
  std::optional<double> low{};
  std::optional<double> high{};
  Direction direction = Direction::unknown_noise;
};

/// A change must be at least this large to count, however sure it is.
inline constexpr double kLeastChange = 0.01;

struct Changes {
  Direction direction = Direction::unknown_noise;
  std::vector<Change> sizes{};
  /// All sizes together, and then the small, middle and large ones. Empty for one size.
  std::vector<Change> ranges{};
  /// How many processes of A and of B took half as long again as their side's usual one.
  std::array<int, 2> slow_processes{};

  [[nodiscard]] const Change& overall() const { return ranges.empty() ? sizes.front() : ranges.front(); }
};

/// Over the sizes that both have, of which there must be one. All intervals hold together with 95%
/// confidence, across that many such comparisons.
Changes changes_between(const TimesBySize& a, const TimesBySize& b, std::size_t comparisons = 1);

bool share_a_size(const TimesBySize& a, const TimesBySize& b);

}  // namespace commroof::analysis
