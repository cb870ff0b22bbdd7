#pragma once

#include "report/document.hpp"
#include "result/result.hpp"

namespace commroof::report {

/// The hosts and GPUs before and after, the library, and the settings in force.
void add_machine_section(Document& document, const Result& result);

}  // namespace commroof::report
