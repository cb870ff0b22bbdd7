#pragma once

#include "bench/driver.hpp"

namespace commroof::bench {

using CounterReader = std::function<LinkCounters(const std::string& gpu_uuid)>;

/// Reads the GPUs' own byte counters around a few operations, and gives a timed point the busiest GPU's rate
/// in its busier direction. Collective.
void count_traffic(Driver& driver, const Workload& workload, const CounterReader& read, Point& point);

}  // namespace commroof::bench
