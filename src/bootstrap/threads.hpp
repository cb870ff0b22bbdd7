#pragma once

#include <functional>

#include "bootstrap/rank_group.hpp"

namespace commroof::bootstrap {

/// Runs `body` on that many threads in every process, as one group. Thread t of process p has rank
/// p x threads + t. Thread 0 is the calling one, and the only one that touches `processes`.
/// `body` must not throw, since its peers would wait for it.
void run_threads(RankGroup& processes, int threads,
                 const std::function<void(RankGroup& ranks, int thread)>& body);

}  // namespace commroof::bootstrap
