#pragma once

// Whether one configuration is faster than another. The unit of evidence is the process.

#include <algorithm>
#include <map>
#include <span>

#include "result/result.hpp"
#include "stats/difference.hpp"

namespace commroof::comparison {

/// For each size, its time in every repeat. All sizes list the repeats in the same order.
using RepeatTimesBySize = std::map<Bytes, std::vector<double>>;

/// A run that pools several processes gives the time of each, and any other run one time for each size.
RepeatTimesBySize times_of(const Run& run, Placement placement);

struct ProcessValue {
  std::size_t process;
  double value;
};
/// For each size, the time of each process that measured it. No list is empty.
using ProcessTimesBySize = std::map<Bytes, std::vector<ProcessValue>>;

std::vector<double> values_of_processes(std::span<const ProcessValue> processes);

enum class Direction : std::uint8_t {
  faster,
  slower,
  mixed,
  no_difference,
  unknown_noise,
  different_shapes,
  wrong_results
};
constexpr std::array<std::string_view, 7> names_of(Direction /*tag*/) {
  return {"faster", "slower", "mixed", "no-difference", "unknown-noise", "different-shapes", "wrong-results"};
}

/// Any real change outweighs unknown noise, which outweighs no difference. Opposite changes are mixed.
Direction combine(Direction a, Direction b);

/// The test behind a change's interval, on the logarithms of the times.
struct WelchTest {
  stats::Difference usual{};        ///< After spikes were winsorized.
  stats::Difference with_spikes{};  ///< Of the plain means.
  int spikes_in_b = 0;
  int a_processes = 0;
  int b_processes = 0;
  double alpha = 0;  ///< This interval's share of the false-alarm budget.
};

/// B's time against A's, over one size or a range of them. 0.1 is 10% longer.
struct TimeChange {
  Bytes from_bytes = 0;
  Bytes to_bytes = 0;
  double a_us = 0;  ///< The median over the processes. It is set only for a single size.
  double b_us = 0;
  double change = 0;
  std::optional<double> low{};
  std::optional<double> high{};
  Direction direction = Direction::unknown_noise;
  std::optional<WelchTest> test{};  ///< Unset if each side has one process.
};

/// A change must be at least this large to count, however narrow its interval is.
inline constexpr double kMinChange = 0.01;

struct SweepChanges {
  Direction direction = Direction::unknown_noise;
  std::vector<TimeChange> sizes{};
  /// All sizes together, and then the small, middle and large ones. Empty for one size.
  std::vector<TimeChange> ranges{};
  /// How many processes of A and of B took over 1.5 times as long as their side's median process.
  std::array<int, 2> slow_processes{};

  [[nodiscard]] const TimeChange& overall() const { return ranges.empty() ? sizes.front() : ranges.front(); }
};

/// For each process, the logarithm of its time over the median time of both sides. This puts all sizes on one
/// scale, so that a process can be summed up over a range of them.
struct LogRatios {
  Bytes from_bytes = 0;
  Bytes to_bytes = 0;
  std::vector<ProcessValue> a{};  ///< These ascend by process.
  std::vector<ProcessValue> b{};
  double a_us = 0;  ///< As in TimeChange.
  double b_us = 0;
};

/// Gives each process one value for all of the sizes.
LogRatios reduce_sizes(std::span<const LogRatios> sizes, double (*statistic)(std::vector<double>));

/// The evidence for a comparison, at the sizes that both sides measured. There must be such a size.
struct CommonSizes {
  CommonSizes(const ProcessTimesBySize& a, const ProcessTimesBySize& b);

  std::vector<LogRatios> sizes;
  /// Each process's median over all sizes, and then over the small, middle and large ones.
  std::vector<LogRatios> ranges;
};

/// All intervals hold together with 95% confidence, across that many such comparisons.
SweepChanges changes_between(const CommonSizes& common, std::size_t comparisons = 1);
SweepChanges changes_between(const RepeatTimesBySize& a, const RepeatTimesBySize& b,
                             std::size_t comparisons = 1);

template <class Times>
bool share_a_size(const std::map<Bytes, Times>& a, const std::map<Bytes, Times>& b) {
  return std::ranges::any_of(a, [&](const auto& size) { return b.contains(size.first); });
}

/// "16 KiB", "1 KiB to 64 KiB".
std::string describe_range(const TimeChange& change);

}  // namespace commroof::comparison
