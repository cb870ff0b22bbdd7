#pragma once

#include "result/result.hpp"

namespace commroof::report {

/// Writes one row for each point, with empty cells for what is unknown.
std::string render_csv(const Result& result);

}  // namespace commroof::report
