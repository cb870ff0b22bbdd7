#pragma once

// Each process is one sample of a speedup, because times differ more between processes than within one.

#include "protocol/trial.hpp"
#include "result/result.hpp"

namespace commroof::tuning {

/// The outer index is the process, and the inner one the size.
using PointsByProcess = std::vector<std::vector<Point>>;

/// One process measured `points` for `trials`. Returns the median point of the trials that equal `wanted`.
Point median_point(const Trial& wanted, const std::vector<Trial>& trials, const std::vector<Point>& points);

/// It has an entry for each size, or none if all sizes weigh the same.
using CallMix = std::vector<TunedCall>;

/// With the logarithm, a size counts by its weight alone, and not by how long it takes.
double mean_log_time(const CallMix& mix, const std::vector<Point>& points);

enum class Pairing : std::uint8_t { separate_processes, same_processes };

/// Covers all sizes unless `size` is the index of one. Each side needs at least two processes.
Speedup speedup_of(const CallMix& mix, const PointsByProcess& before, const PointsByProcess& after,
                   Pairing pairing = Pairing::separate_processes,
                   std::optional<std::size_t> size = std::nullopt, double alpha = kTuneAlpha);

/// What the job would save in a step. Gives nothing without a job, or if its exposed times are unknown.
std::optional<StepGain> step_gain_of(const CallMix& mix, const PointsByProcess& before,
                                     const PointsByProcess& after,
                                     Pairing pairing = Pairing::separate_processes);

}  // namespace commroof::tuning
