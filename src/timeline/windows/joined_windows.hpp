#pragma once

#include "timeline/matched_job.hpp"

namespace commroof::timeline {

/// Takes the steady steps from the recorder's windows, and lays them end to end as if they were one trace. It
/// tells the summary what it has used.
MatchedJob join_windows(Timelines timelines, TracedJob& summary);

}  // namespace commroof::timeline
