#pragma once

#include "backends/cuda/stress/test_data.hpp"
#include "commroof/all_reduce/messages.hpp"

// NOLINTBEGIN(modernize-avoid-c-arrays): device code reads these.
namespace commroof::stress {

struct AllRanks {
  kernel::detail::DeviceComm comms[kernel::kMostRanks];
  kernel::detail::Message messages[kernel::kMostRanks];
  kernel::detail::NormMessage norm_messages[kernel::kMostRanks];
  kernel::detail::DirectMessage shared;
};

/// Every rank's part in one launch, for tools that run one kernel at a time.
void sum_in_one_grid(const kernel::Plan& plan, const Sum& sum, const AllRanks& all);

}  // namespace commroof::stress
// NOLINTEND(modernize-avoid-c-arrays)
