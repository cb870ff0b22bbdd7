#pragma once

#include "supervisor/bench_job.hpp"

namespace commroof::selftest {

/// Runs every self-test that suits the layout, and adds their outcomes to the result, with the figures of
/// those that measure. A failed test does not stop the others. `result` must describe the host already.
void run_self_tests(const supervisor::JobContext& context, bool quick, Result& result);

}  // namespace commroof::selftest
