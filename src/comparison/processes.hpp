#pragma once

#include "comparison/change.hpp"
#include "util/text.hpp"

namespace commroof::comparison {

/// The independent processes behind some runs of one configuration.
struct ProcessTimes {
  ProcessTimesBySize times{};
  std::vector<Strings> hosts{};  ///< Each process's hosts, as far as the input names them.

  [[nodiscard]] int count() const { return static_cast<int>(hosts.size()); }
};

/// The cycles of one process count once, and so does a file that was given twice.
ProcessTimes processes_of(const std::vector<const Run*>& runs, Placement placement);

/// Moves each size to a size of `reference` within 1% of it: tools round sizes in different ways.
void align_sizes(ProcessTimesBySize& times, const ProcessTimesBySize& reference);

}  // namespace commroof::comparison
