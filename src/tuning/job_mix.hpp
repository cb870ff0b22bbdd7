#pragma once

// `tune --from` tunes for the calls of a traced job.

#include "analysis/traces/job_calls.hpp"
#include "tuning/tune.hpp"

namespace commroof::tuning {

inline constexpr std::size_t kMaxTunedSizes = 40;

/// What the user has chosen. The rest comes from the job.
struct MixChoice {
  std::optional<int> ranks{};
  std::optional<Launch> launch{};
  std::optional<Datatype> datatype{};
};

struct JobMix {
  analysis::JobCall heaviest;  ///< All tuned calls have its group's shape and its launch.
  Datatype datatype;
  TunedJob record;  ///< Its calls ascend within each collective.
};

bool is_tunable(Collective collective);

/// Takes the group shape and the launch whose tunable calls weigh most. Throws InputError if there is none.
JobMix mix_of_job(const TracedJob& job, const MixChoice& choice);

void aim_at_mix(const JobMix& mix, TuneTarget& target);

/// Adds the job to the result's record, and takes the estimates out if this machine is unlike the job's.
void record_job(const TracedJob& job, const JobMix& mix, Result& result);

}  // namespace commroof::tuning
