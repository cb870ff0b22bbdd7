#pragma once

#include "report/document.hpp"
#include "result/result.hpp"

namespace commroof::report {

/// Adds the time of each kind of call in the job, on the idle machine and on healthy hardware, if `run
/// --from` measured them.
void add_idle_section(Document& document, const Result& result, bool in_full);

}  // namespace commroof::report
