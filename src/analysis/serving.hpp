#pragma once

#include "result/result.hpp"

namespace commroof::analysis {

/// The measurements of one load.
struct LoadLevel {
  const ServingRun* run = nullptr;  ///< Of the first.
  std::vector<const ServingPoint*> points{};

  /// Those in which no request failed: a failure changes the load that the others meet.
  [[nodiscard]] std::vector<const ServingPoint*> clean() const;
  /// Each figure is the median over the clean points, or failing them over all. Requests and faults are
  /// summed.
  [[nodiscard]] ServingPoint typical() const;
};

/// The same concurrency and rate, and lengths within 15% where both state them.
bool is_same_load(const ServingPoint& a, const ServingPoint& b);

/// Pools the repeats in a run of one setup. The points of any other stay apart.
std::vector<LoadLevel> levels_of(const ServingRun& run);
/// Pools all like points of all runs, for inputs that are known to be of one setup.
std::vector<LoadLevel> pooled_levels_of(const Result& result);

struct Lengths {
  std::optional<double> input{};
  std::optional<double> output{};
};
/// Of one request.
Lengths lengths_of(const ServingPoint& point);
/// The median over a level's points.
Lengths lengths_of(const LoadLevel& level);

/// "8 at once", "2/s", "burst of 500".
std::string describe_load(const ServingPoint& point);

}  // namespace commroof::analysis
