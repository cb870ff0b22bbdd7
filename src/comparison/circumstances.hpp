#pragma once

#include "comparison/comparison.hpp"

namespace commroof::comparison {

/// The library, the machine and the shape of the job on each side, and the settings that differ.
std::vector<Circumstance> circumstances_of(const Result& a, const std::vector<const Run*>& runs_of_a,
                                           const Result& b, const std::vector<const Run*>& runs_of_b);

}  // namespace commroof::comparison
