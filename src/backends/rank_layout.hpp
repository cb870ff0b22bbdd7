#pragma once

#include <algorithm>

#include "bench/operation.hpp"
#include "bootstrap/world.hpp"
#include "protocol/record.hpp"

namespace commroof::backends {

/// Which ranks this process runs, and where. A split divides the processes into groups, each with a
/// communicator of its own. Without one, all are in group 0.
struct RankLayout {
  bootstrap::World& world;
  int ranks_each;  ///< The ranks of each process.
  int gpus_per_thread;
  bool shares_gpu;
  bool under_mps = false;     ///< Processes on one GPU run side by side. All processes agree on this.
  std::vector<int> groups{};  ///< The group of each process.
  std::vector<VisibleGpu>
      gpus{};  ///< The GPU of each rank of this process. It is empty until they are chosen.

  [[nodiscard]] int own_group() const { return groups.at(static_cast<std::size_t>(world.processes->rank())); }
  [[nodiscard]] int ranks_in(int group) const {
    return static_cast<int>(std::ranges::count(groups, group)) * ranks_each;
  }
  [[nodiscard]] std::size_t first_process_of(int group) const {
    return static_cast<std::size_t>(std::ranges::find(groups, group) - groups.begin());
  }

  // These describe `count` ranks of this process, starting with the thread's first.
  [[nodiscard]] bench::LocalRanks local_ranks(int thread, int count) const {
    const auto before = std::count(groups.begin(), groups.begin() + world.processes->rank(), own_group());
    return {(static_cast<int>(before) * ranks_each) + (thread * gpus_per_thread), count,
            ranks_in(own_group())};
  }
  [[nodiscard]] std::vector<int> gpu_indices(int thread, int count) const {
    const auto first = gpus.begin() + (std::ptrdiff_t{thread} * gpus_per_thread);
    std::vector<int> indices;
    std::ranges::transform(first, first + count, std::back_inserter(indices), &VisibleGpu::index);
    return indices;
  }

  /// Takes one entry for each rank of the job, and keeps those of this process's communicator.
  [[nodiscard]] Strings select_own_group(const Strings& by_rank) const {
    Strings selected;
    for (std::size_t rank = 0; rank < by_rank.size(); ++rank) {
      if (groups.at(rank / static_cast<std::size_t>(ranks_each)) == own_group())
        selected.push_back(by_rank[rank]);
    }
    return selected;
  }
};

/// The SMs that each of the processes on a GPU can count on. An MPS client that is limited to a percentage of
/// the GPU sees only that part, and has all of it unless the parts add up to more than the GPU.
inline int multiprocessors_of_process(int visible, int processes, std::optional<double> percentage) {
  const double gpus_asked = processes * (percentage > 0 && percentage < 100 ? *percentage : 100) / 100;
  return static_cast<int>(visible / std::max(gpus_asked, 1.0));
}

}  // namespace commroof::backends
