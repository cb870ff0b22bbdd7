#pragma once

#include "core/result.hpp"
#include "report/document.hpp"

namespace commroof::report {

/// The hosts and GPUs before and after, the library, and the settings in force.
void add_machine_section(Document& document, const Result& result);

}  // namespace commroof::report
