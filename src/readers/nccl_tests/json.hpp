#pragma once

#include "readers/reading.hpp"
#include "util/json.hpp"

namespace commroof::readers {

/// The file that nccl-tests writes with -J.
void read_nccl_tests_json(const Json& json, bool was_cut, Reading& reading);

}  // namespace commroof::readers
