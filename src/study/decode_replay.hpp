#pragma once

#include "supervisor/bench_job.hpp"

namespace commroof::study {

struct ReplayPlan {
  std::vector<supervisor::Layout> layouts;  ///< There is one for each TP size.
  std::vector<Bytes> messages;
  int chain;
  bool sweeps;  ///< If set, the replay also sweeps the sizes, for the curve that the ceiling is read from.
};

/// Gives each launch mode its own processes, since a live graph slows eager calls. Adds runs and failures.
void run_replay(supervisor::JobContext context, const ReplayPlan& plan, Result& result);

}  // namespace commroof::study
