#pragma once

#include "bench/driver.hpp"

namespace commroof::bench {

struct Verdict {
  std::optional<std::uint64_t> wrong{};  ///< Unset if nothing was checked.
  std::optional<Mismatch> first_wrong{};
  std::optional<Seconds> time{};  ///< Of the last checked operation, on the slowest rank.
};

/// Runs the workload that many times on fresh data, and compares every element on every rank. `salt` counts
/// the checks.
Verdict verify(Driver& driver, const Workload& workload, int checks, std::uint32_t& salt);

/// One operation on the host's clock, on the slowest rank: a rough figure.
Seconds time_lone_operation(Driver& driver, const Workload& workload);

}  // namespace commroof::bench
