#pragma once

// Which runs of one side are repeats of each other.

#include <map>

#include "result/result.hpp"

namespace commroof::comparison {

/// The parts of a configuration, from the one that decides most whether two runs are alike to the least.
enum class Aspect : std::uint8_t {
  collective,
  ranks,
  nodes,
  launch,
  operation,
  medium,
  gpu,
  setting,
  library
};

struct FactKey {
  Aspect aspect;
  std::string setting{};  ///< Its name.
  auto operator<=>(const FactKey&) const = default;
};

/// Each value is in words, such as "2 nodes" or "NCCL_PROTO=LL". What is unknown or unset is missing.
using Facts = std::map<FactKey, std::string>;

/// The runs of one side that repeat one configuration.
struct Series {
  std::vector<const Run*> runs{};
  Facts facts{};
  /// The facts that set it apart from its side's other series of the same operation.
  Facts telling{};
};

/// In the order of the input. Runs that differ in a fact are never in one series. A run that does not state
/// a fact joins those that do, if they all agree on it and its times fit theirs.
std::vector<Series> series_of(const Result& result);

/// "all_reduce, eager, 16 ranks, 2 nodes, float, sum".
std::string describe_series(const Series& series);
/// What the two have in common, and what sets each apart within its side.
std::string describe_match(const Series& a, const Series& b);

}  // namespace commroof::comparison
