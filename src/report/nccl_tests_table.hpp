#pragma once

#include <string>

#include "core/result.hpp"

namespace commroof::report {

/// The table of nccl-tests, piece by piece as it is measured. `details` adds intervals and sample counts.
std::string table_header(const Run& run, bool details);
std::string table_row(const Run& run, const Point& out_of_place, const Point& in_place, bool details);
std::string table_footer(const Run& run);

}  // namespace commroof::report
