#pragma once

#include "result/collective.hpp"

namespace commroof::timeline {

/// A row of data/comm_kernels.toml, which explains the members.
struct CommKernel {
  std::string library{};
  bool is_nccl = false;
  std::optional<Collective> collective{};
  std::string pattern{};
  std::string example{};
};

const std::vector<CommKernel>& comm_kernels();
/// Gives null for a kernel that only computes.
const CommKernel* find_comm_kernel(std::string_view name);
bool is_nccl_kernel(std::string_view name);

/// In any of PyTorch's spellings, such as _allgather_base or nccl:all_to_all.
std::optional<Collective> collective_in_name(std::string_view name);

}  // namespace commroof::timeline
