#pragma once

#include <optional>

#include "result/result.hpp"

namespace commroof::analysis {

/// Bytes that cross the busiest link in its busier direction, per byte of message: one GPU's links on one
/// node, one node's NICs on several. Derived from how the algorithm moves data; nothing if that is not known.
std::optional<double> traffic_multiple(Collective collective, const Choice& choice, int ranks, int nodes);

/// The point's physical link traffic in GB/s.
std::optional<double> link_gbs(const Run& run, const Point& point);

}  // namespace commroof::analysis
