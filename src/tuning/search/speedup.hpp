#pragma once

// Speed-ups with their intervals. The unit of evidence is the process.

#include "protocol/trial.hpp"
#include "result/result.hpp"

namespace commroof::tuning {

/// Times in microseconds, by process and then size.
using ProcessTimes = std::vector<std::vector<double>>;

std::vector<double> times_in(const std::vector<Point>& points);

/// Of the points that one process measured for `trials`, the middle one of those of `wanted`.
Point median_point(const Trial& wanted, const std::vector<Trial>& trials, const std::vector<Point>& points);

/// The mean logarithm of one process's times, so that every size counts alike.
double score_of(const std::vector<double>& times_us);

enum class Pairing : std::uint8_t { separate_processes, same_processes };

/// Over all sizes, or of one. Each side has at least two processes.
Speedup speedup_of(const ProcessTimes& before, const ProcessTimes& after, Pairing pairing,
                   std::optional<std::size_t> size = std::nullopt, double alpha = kTuneAlpha);

}  // namespace commroof::tuning
