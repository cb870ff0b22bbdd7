#include "worker/gpu_selection.hpp"

#include <map>
#include <set>
#include <utility>

#include "backends/gpu.hpp"
#include "util/error.hpp"

namespace commroof::worker {

std::vector<VisibleGpu> gpus_by_local_rank(const std::vector<VisibleGpu>& visible,
                                           const bootstrap::World& world, int ranks_each) {
  const bool sees_only_its_own = std::cmp_equal(visible.size(), ranks_each);
  int first = sees_only_its_own ? 0 : world.local_rank * ranks_each;
  int needed = sees_only_its_own ? ranks_each : world.local_size * ranks_each;
  if (const auto named = environment_value("NCCL_TESTS_DEVICE")) {
    const auto index = parse_count(*named);
    if (!index || std::cmp_greater_equal(*index, visible.size()))
      throw InputError(fmt::format("NCCL_TESTS_DEVICE is '{}', but CUDA shows {}, numbered from 0.", *named,
                                   counted(visible.size(), "GPU")));
    first = *index;
    needed = first + ranks_each;
  }
  if (std::cmp_greater(needed, visible.size())) {
    throw MeasurementError(
        fmt::format("the ranks on {} need {} GPUs, and CUDA shows {}. Use fewer ranks, or pass --share-gpu.",
                    host_name(), needed, visible.size()));
  }
  return {visible.begin() + first, visible.begin() + first + ranks_each};
}

std::vector<Variable> cuda_settings_for_sharing(int ranks_each) {
  if (ranks_each == 1) return {};
  if (parse_integer(environment_value("CUDA_LAUNCH_BLOCKING").value_or("")).value_or(0) != 0)
    throw Unsupported("CUDA_LAUNCH_BLOCKING would deadlock ranks that share a GPU. Unset it.");
  // Streams that share a hardware queue wait for each other.
  return {{"CUDA_DEVICE_MAX_CONNECTIONS", "32"}};
}

GpuOverlap find_overlap(const std::vector<VisibleGpu>& chosen, bootstrap::World& world) {
  std::string uuids;
  for (const VisibleGpu& gpu : chosen) uuids += gpu.uuid + " ";
  const Strings all = world.processes->all_gather(uuids);
  std::set<std::string_view> gpus;
  std::set<std::pair<std::string_view, std::string_view>> gpus_of_nodes;
  GpuOverlap overlap;
  for (std::size_t process = 0; process < all.size(); ++process) {
    for (const std::string_view uuid : split_words(all[process])) {
      if (!gpus.insert(uuid).second) overlap.anywhere = true;
      if (!gpus_of_nodes.emplace(world.nodes[process], uuid).second) overlap.within_a_node = true;
    }
  }
  return overlap;
}

bool agree_on_mps(const std::vector<VisibleGpu>& chosen, bool library_can_share, bootstrap::World& world) {
  const bool is_client =
      library_can_share && !chosen.empty() && backends::is_mps_client(chosen.front().index);
  const Strings uuids = world.processes->all_gather(is_client ? chosen.front().uuid : "");
  std::map<std::string_view, std::string_view> node_of_gpu;
  for (std::size_t process = 0; process < uuids.size(); ++process) {
    const std::string& node = world.nodes[process];
    if (uuids[process].empty() || node_of_gpu.try_emplace(uuids[process], node).first->second != node)
      return false;
  }
  return true;
}

}  // namespace commroof::worker
