#pragma once

// The default sweep is what `commroof run` measures.

#include "supervisor/bench_job.hpp"

namespace commroof::study {

struct DefaultSweepPlan {
  std::vector<Collective> collectives{Collective::all_reduce, Collective::all_gather,
                                      Collective::reduce_scatter};
  SizeRange sizes{};
  std::vector<Launch> launches{};
  supervisor::BenchRequest::Sampling sampling{};
  Strings tail_flags{};
  std::vector<Note> notes{};  ///< They say where the plan falls short of the full sweep, and why.
};

/// How tightly, and for how long, `run` samples each point.
supervisor::BenchRequest::Sampling sampling_for(Medium medium, bool quick);

/// Throws MeasurementError if the host has too little memory.
DefaultSweepPlan plan_default_sweep(const supervisor::Layout& layout, const Host& host, bool quick,
                                    std::optional<Bytes> max_bytes);

/// Runs an untimed pass to learn NCCL's algorithms, and then one timed job for each launch mode. On several
/// nodes it does so within all nodes at once, and then across them. Adds runs, notes and failures.
void run_default_sweep(const supervisor::JobContext& context, const DefaultSweepPlan& plan, Result& result);

}  // namespace commroof::study
