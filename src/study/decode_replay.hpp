#pragma once

#include "supervisor/bench_job.hpp"

namespace commroof::study {

struct ReplayPlan {
  std::vector<supervisor::Layout> layouts;  ///< One for each degree.
  std::vector<Bytes> messages;
  int chain;
  bool sweeps;  ///< Whether the curve that the ceiling is read from is measured too.
};

/// The part of the machine with that many ranks. Throws if there is none, or if its times would mean nothing.
supervisor::Layout layout_for_replay(const supervisor::Layout& whole, int ranks);

/// Each launch mode in processes of its own, since a live graph slows eager calls. Adds runs and failures.
void run_replay(supervisor::JobContext context, const ReplayPlan& plan, Result& result);

}  // namespace commroof::study
