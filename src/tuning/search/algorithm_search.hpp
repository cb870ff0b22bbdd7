#pragma once

#include "tuning/benchmarker.hpp"

namespace commroof::tuning {

/// Finds the best algorithm, protocol and channel count for each size. Each process times many candidates and
/// NCCL's own choice, so that differences between processes cancel. Returns an override for each size, or
/// none if NCCL's choice won everywhere, and records every candidate under the record's last step.
std::vector<TunerOverride> search_algorithms(Benchmarker& benchmarker, const TuneTarget& target,
                                             const ProcessConfig& config, Seconds deadline,
                                             TuneRecord& record);

/// Compares the algorithm and the protocol, but not the channels.
bool follows_override(const Choice& choice, const TunerOverride& forced);

}  // namespace commroof::tuning
