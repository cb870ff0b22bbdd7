#include "backends/gpu_sharing.hpp"

#include <algorithm>

#include "util/error.hpp"
#include "util/text.hpp"

namespace commroof::backends {
namespace {

std::optional<std::int64_t> integer_setting(const char* name) {
  return parse_integer(environment_value(name).value_or(""));
}

void add_default(std::vector<Variable>& settings, Variable variable) {
  if (!environment_value(variable.name)) settings.push_back(std::move(variable));
}

/// Each rank's kernel spins until its peers' run too, so all of them must fit on the GPU together.
void limit_blocks(std::vector<Variable>& settings, int threads, int multiprocessors) {
  constexpr int kUsualBlocks = 8;
  const int most = multiprocessors / threads;
  for (const char* name : {"NCCL_MAX_CTAS", "NCCL_MIN_CTAS"}) {
    if (const auto asked = integer_setting(name); asked && *asked > most) {
      throw Unsupported(
          fmt::format("{}={} would deadlock {} ranks on a GPU with {} SMs. Unset it, or use at most {}.",
                      name, *asked, threads, multiprocessors, most));
    }
  }
  add_default(settings, {"NCCL_MAX_CTAS", fmt::format("{}", std::clamp(most, 1, kUsualBlocks))});
}

}  // namespace

std::vector<Variable> cuda_settings_for_sharing(int threads) {
  if (threads == 1) return {};
  if (integer_setting("CUDA_LAUNCH_BLOCKING").value_or(0) != 0) {
    throw Unsupported("CUDA_LAUNCH_BLOCKING would deadlock ranks that share a GPU. Unset it.");
  }
  // Streams that share a hardware queue wait for each other.
  return {{"CUDA_DEVICE_MAX_CONNECTIONS", "32"}};
}

std::vector<Variable> nccl_settings_for_sharing(const NcclLibrary& library, const bootstrap::Job& job,
                                                int threads, int multiprocessors) {
  std::vector<Variable> settings;
  if (std::ranges::count(job.hosts, host_name()) == job.processes->size()) {
    add_default(settings, {"NCCL_SOCKET_IFNAME", "lo"});
    add_default(settings, {"NCCL_IB_DISABLE", "1"});
    add_default(settings, {"NCCL_RAS_ENABLE", "0"});
  }
  if (job.local_size > 1) {
    add_default(settings, {"NCCL_HOSTID", fmt::format("{}-{}", host_name(), job.local_rank)});
  }
  if (threads > 1) {
    if (!library.ranks_can_share_gpu()) {
      throw Unsupported(
          fmt::format("threads can share a GPU from NCCL 2.30.3 on, and {} is {}. Name a newer one with "
                      "--nccl-lib, or start one process per rank.",
                      library.description().path.value_or(""), library.description().version.value_or("")));
    }
    settings.push_back({"NCCL_MULTI_RANK_GPU_ENABLE", "1"});
    // Connecting on first use allocates memory, which can wait for a peer's kernel that waits for this rank.
    add_default(settings, {"NCCL_RUNTIME_CONNECT", "0"});
    limit_blocks(settings, threads, multiprocessors);
  }
  return settings;
}

}  // namespace commroof::backends
