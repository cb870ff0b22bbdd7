#pragma once

// Which series of A is compared with which of B.

#include "comparison/series.hpp"

namespace commroof::comparison {

struct SeriesMatch {
  const RunSeries* a;
  const RunSeries* b;
};

struct SeriesMatching {
  std::vector<SeriesMatch> matches{};  ///< In the order of A's input.
  std::vector<const RunSeries*> only_in_a{};
  std::vector<const RunSeries*> only_in_b{};
};

/// The most alike are matched first. A field that has one value on each side is the change under test, and
/// keeps no series apart. Series that differ in collective, ranks or nodes never match.
SeriesMatching match_series(const std::vector<RunSeries>& a, const std::vector<RunSeries>& b);

/// Whether both state that part of their configuration, and differently.
bool differ_in(const RunSeries& a, const RunSeries& b, ConfigField field);

}  // namespace commroof::comparison
