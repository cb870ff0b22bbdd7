#pragma once

#include "worker/job_process.hpp"

namespace commroof::worker {

/// Collective. One process of each host describes it, and the first process passes all of them to the sink.
/// Call it before any process opens a GPU, or that process counts as a stranger.
void report_hosts(JobMember& member, const bench::RecordSink& sink);

}  // namespace commroof::worker
