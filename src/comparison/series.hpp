#pragma once

// Which runs of one side are repeats of each other.

#include <map>

#include "result/result.hpp"

namespace commroof::comparison {

/// The fields of a configuration. Matching gives up on the last ones first.
enum class ConfigField : std::uint8_t {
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

struct ConfigKey {
  ConfigField field;
  std::string setting{};  ///< The name of the setting, if the field is one.
  auto operator<=>(const ConfigKey&) const = default;
};

/// Each value is in words, such as "2 nodes" or "NCCL_PROTO=LL". What is unknown or unset is missing.
using Configuration = std::map<ConfigKey, std::string>;

/// The runs of one side that repeat one configuration.
struct RunSeries {
  std::vector<const Run*> runs{};
  Configuration config{};
  /// The entries that set it apart from its side's other series of the same operation.
  Configuration distinguishing{};
};

/// Returns them in the order of the input. Runs that differ in a field are never in one series. A run that
/// does not state a field joins those that do, if they all agree on it and its times are similar to theirs.
std::vector<RunSeries> series_of(const Result& result);

/// "all_reduce, eager, 16 ranks, 2 nodes, float, sum".
std::string describe_series(const RunSeries& series);
/// Names what the two have in common, and what sets each apart within its side.
std::string describe_match(const RunSeries& a, const RunSeries& b);

}  // namespace commroof::comparison
