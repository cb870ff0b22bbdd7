#pragma once

#include <string>
#include <vector>

namespace commroof::render {

/// Maps values to a fraction of an axis's length.
struct Axis {
  struct Tick {
    double value;
    std::string label;
  };

  double low = 0;
  double high = 1;
  bool logarithmic = false;
  std::vector<Tick> ticks{};

  [[nodiscard]] double fraction(double value) const;
};

Axis size_axis(double smallest_bytes, double largest_bytes);
/// From 0 to a round number with some room above the largest value.
Axis linear_axis(double largest);
Axis log_time_axis(double shortest_us, double longest_us);

}  // namespace commroof::render
