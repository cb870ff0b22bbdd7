#pragma once

#include "comparison/change.hpp"
#include "util/text.hpp"

namespace commroof::comparison {

/// The independent processes behind some runs of one configuration.
struct Processes {
  SamplesBySize times{};
  std::vector<Strings> hosts{};  ///< Of each process. Empty where the input names none.

  [[nodiscard]] int count() const { return static_cast<int>(hosts.size()); }
};

/// The cycles of one process count once, and so does a file that was given twice.
Processes processes_of(const std::vector<const Run*>& runs, Placement placement);

/// Moves each size to a size of `model` within 1% of it: tools round sizes in different ways.
void align_sizes(SamplesBySize& times, const SamplesBySize& model);

}  // namespace commroof::comparison
