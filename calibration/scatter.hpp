#pragma once

#include "validation.hpp"

namespace commroof::calibration {

/// An SVG of predicted against measured times, with a panel for each model and a colour for each system.
std::string draw_scatter(const LeftOutPairs& pairs, const decode::Band& band);

}  // namespace commroof::calibration
