#pragma once

// CUPTI serves one profiler in a process. The job's own would be refused during a window, or take over the
// recorder's buffers. So the recorder has to step aside before that profiler makes its first call.

namespace commroof::recorder {

/// Has `step_aside` called whenever a library that is linked to CUPTI, as PyTorch is, starts to profile.
/// It covers the libraries that are loaded now.
void watch_for_other_profilers(void (*step_aside)());

}  // namespace commroof::recorder
