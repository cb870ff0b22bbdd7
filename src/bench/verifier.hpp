#pragma once

#include "bench/loop_runner.hpp"

namespace commroof::bench {

struct Verification {
  std::optional<std::uint64_t> wrong{};  ///< Unset if nothing was checked.
  std::optional<Mismatch> first_wrong{};
  std::optional<Seconds> time{};  ///< The time of the last checked operation, on the slowest rank.
};

/// Runs the workload on fresh data and compares every element on every rank. Each check increments `salt`.
Verification verify(LoopRunner& runner, const Workload& workload, int checks, std::uint32_t& salt);

/// Roughly times one operation with the host clock, on the slowest rank.
Seconds time_lone_operation(LoopRunner& runner, const Workload& workload);

}  // namespace commroof::bench
