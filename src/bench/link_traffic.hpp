#pragma once

#include "bench/loop_runner.hpp"

namespace commroof::bench {

using CounterReader = std::function<LinkCounters(const std::string& gpu_uuid)>;

/// Collective. Reads the GPUs' byte counters around a few operations, and adds the rate of the busiest GPU's
/// busier direction to a point that has been timed.
void count_traffic(LoopRunner& runner, const Workload& workload, const CounterReader& read, Point& point);

}  // namespace commroof::bench
