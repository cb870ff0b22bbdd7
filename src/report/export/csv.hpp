#pragma once

#include <string>

#include "result/result.hpp"

namespace commroof::report {

/// One row per point. What is unknown is empty.
std::string render_csv(const Result& result);

}  // namespace commroof::report
