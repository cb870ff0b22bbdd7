#pragma once

#include "report/document.hpp"
#include "result/result.hpp"

namespace commroof::report {

/// Adds the hosts and GPUs before and after the measurement, the library, and the settings in force.
void add_machine_section(Document& document, const Result& result);

}  // namespace commroof::report
