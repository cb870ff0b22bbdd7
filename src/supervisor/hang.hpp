#pragma once

#include "protocol/record.hpp"
#include "util/clock.hpp"
#include "util/text.hpp"

namespace commroof::supervisor {

/// Returns text such as "ranks 2 and 3 on node7". `hosts_by_rank` may be empty.
std::string describe_ranks(const std::vector<int>& ranks, const Strings& hosts_by_rank);

/// Returns the ranks of the job that have not reported a stall.
std::vector<int> silent_ranks(const std::vector<Stall>& stalls);

/// Names the ranks that the others wait for, if any stand out. `hosts_by_rank` may be empty.
Failure explain_hang(std::vector<Stall> stalls, const Strings& hosts_by_rank, Seconds timeout);

}  // namespace commroof::supervisor
