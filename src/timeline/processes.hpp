#pragma once

// NCCL's plugins see processes and communicators. This makes ranks and jobs of them.

#include "timeline/timeline.hpp"

namespace commroof::timeline {

/// The recorder is loaded by every process that uses CUDA. This removes those that do next to nothing.
void drop_helper_processes(Timelines& timelines);

/// For two of the recorder's timelines that share no communicator.
bool may_be_of_one_run(const Timeline& a, const Timeline& b);

/// Keeps the launcher's ranks if they tell the processes apart, and otherwise takes those of a communicator
/// that all share. Then it names the members of groups, and the peers of messages, by those ranks.
void find_ranks_of_processes(Timelines& job);

}  // namespace commroof::timeline
