#pragma once

// CUPTI serves one profiler in a process, and tells neither when a second one takes over. So the recorder has
// to step aside before the job's own profiler makes its first call.

#include "plugins/recorder/cupti_library.hpp"

namespace commroof::recorder {

/// Has `step_aside` called whenever a library that is linked to this CUPTI, as PyTorch is, starts to profile.
/// It covers the libraries that are loaded now.
void watch_for_other_profilers(const CuptiLibrary& cupti, void (*step_aside)());

/// This finds the profilers that started earlier, or that load CUPTI by themselves.
bool has_other_subscriber(const cupti::Api& api);

}  // namespace commroof::recorder
