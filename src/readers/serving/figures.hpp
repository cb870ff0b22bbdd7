#pragma once

// The names under which serving benchmarks state their figures, in text, JSON and CSV alike.

#include <string_view>

#include "result/serving.hpp"

namespace commroof::readers {

enum class FigureKind : std::uint8_t { none, whole, real };

/// Keys are in the form that `letters_and_digits` returns.
FigureKind serving_figure_kind(std::string_view key);
/// Ignores a key that is no figure's, and a concurrency or rate of 0, which means none.
void set_serving_figure(ServingPoint& point, std::string_view key, double value);

/// Works out a missing throughput. Returns false if the point says nothing of speed or failure.
bool complete_serving_point(ServingPoint& point);

}  // namespace commroof::readers
