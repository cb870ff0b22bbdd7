#include "render/svg/axis.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "util/text.hpp"
#include "util/units.hpp"

namespace commroof::render {
namespace {

// Keeps absurd figures in an imported file from making endless or empty axes.
constexpr double kMinAxisValue = 1e-9;
constexpr double kMaxAxisValue = 1e18;

std::string round_time(double us) {
  if (us < 1e3) return fmt::format("{:g} µs", us);
  return us < 1e6 ? fmt::format("{:g} ms", us / 1e3) : fmt::format("{:g} s", us / 1e6);
}

/// The nth of ... 0.5, 1, 2, 5, 10 ..., with 1 as number 0.
double round_number(int n) {
  const int decade = static_cast<int>(std::floor(n / 3.0));
  const int place = n - (3 * decade);
  return std::pow(10.0, decade) * (place == 2 ? 5 : place + 1);
}

int first_round_number_from(double value) {
  int n = 3 * static_cast<int>(std::floor(std::log10(value)));
  while (round_number(n) < value) ++n;
  return n;
}

}  // namespace

double Axis::fraction(double value) const {
  value = std::clamp(value, low, high);
  return logarithmic ? std::log(value / low) / std::log(high / low) : (value - low) / (high - low);
}

Axis size_axis(double smallest_bytes, double largest_bytes) {
  const double margin = std::numbers::sqrt2;
  Axis axis{.low = std::clamp(smallest_bytes, 1.0, kMaxAxisValue) / margin,
            .high = std::clamp(largest_bytes, 1.0, kMaxAxisValue) * margin,
            .logarithmic = true};
  const int first = std::max(0, static_cast<int>(std::ceil(std::log2(axis.low))));
  const int last = static_cast<int>(std::floor(std::log2(axis.high)));
  const int stride = ((last - first) / 11) + 1;
  for (int power = first; power <= last; power += stride) {
    axis.ticks.push_back({std::ldexp(1.0, power), format_size(Bytes{1} << static_cast<unsigned>(power))});
  }
  return axis;
}

Axis linear_axis(double largest) {
  const double top = std::clamp(largest, kMinAxisValue, kMaxAxisValue) * 1.06;
  const double step = round_number(first_round_number_from(top / 7));
  const int steps = static_cast<int>(std::ceil(top / step));
  Axis axis{.high = steps * step};
  for (int i = 0; i <= steps; ++i) axis.ticks.push_back({i * step, fmt::format("{:g}", i * step)});
  return axis;
}

Axis log_time_axis(double shortest_us, double longest_us) {
  const int first = first_round_number_from(std::clamp(shortest_us, kMinAxisValue, kMaxAxisValue) * 0.95) - 1;
  const int last = first_round_number_from(std::clamp(longest_us, kMinAxisValue, kMaxAxisValue) * 1.05);
  Axis axis{.low = round_number(first), .high = round_number(last), .logarithmic = true};
  const bool decades_only = last - first > 12;
  for (int n = first; n <= last; ++n) {
    if (!decades_only || n % 3 == 0) axis.ticks.push_back({round_number(n), round_time(round_number(n))});
  }
  return axis;
}

}  // namespace commroof::render
