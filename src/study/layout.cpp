#include "study/layout.hpp"

#include <unistd.h>

#include <algorithm>

#include "core/error.hpp"

namespace commroof::study {
namespace {

constexpr int kMostSharingRanks = 8;

void require_memory(const Layout& layout) {
  constexpr Bytes kLeastPerRank = 512 * kMiB;  // About what NCCL's own buffers take.
  const Bytes needed = kLeastPerRank * static_cast<Bytes>(layout.ranks) / layout.gpus.size();
  for (const VisibleGpu& gpu : layout.gpus) {
    if (gpu.free_bytes >= needed) continue;
    throw MeasurementError(
        textf("GPU {} has {} of free memory, and at least {} is needed. Free some, or use other --devices or "
              "fewer --ranks.",
              gpu.index, format_size(gpu.free_bytes.value_or(0)), format_size(needed)));
  }
}

Command under_mpirun(int ranks, const Strings& worker) {
  Command command{
      .words = {find_mpirun(), "-np", textf("{}", ranks), "--bind-to", "none", "--oversubscribe"}};
  if (geteuid() == 0) command.words.emplace_back("--allow-run-as-root");
  // All ranks are on this host, even inside a batch allocation of many.
  command.words.insert(command.words.end(), {"--host", "localhost"});
  command.words.insert(command.words.end(), worker.begin(), worker.end());
  return command;
}

}  // namespace

Layout lay_out_on_gpus(const Inventory& inventory, std::optional<int> ranks) {
  Layout layout{.gpus = inventory.gpus,
                .library = inventory.library,
                .can_capture_graphs = inventory.can_capture_graphs};
  const int gpus = static_cast<int>(inventory.gpus.size());
  if (gpus > 1) {
    layout.ranks = ranks.value_or(gpus);
    if (layout.ranks > gpus) {
      throw InputError(
          textf("--ranks {} is more than the {} GPUs at hand. To let ranks share one, name it alone, as in "
                "--devices {}.",
                layout.ranks, gpus, inventory.gpus.front().index));
    }
    layout.gpus.resize(static_cast<std::size_t>(layout.ranks));
  } else {
    layout.medium = inventory.ranks_can_share_gpu ? Medium::shared_gpu : Medium::time_sliced_gpu;
    layout.ranks = ranks.value_or(inventory.ranks_can_share_gpu ? 4 : 2);
    if (layout.ranks > kMostSharingRanks) {
      throw InputError(
          textf("--ranks {}: at most {} ranks can share one GPU.", layout.ranks, kMostSharingRanks));
    }
  }
  require_memory(layout);
  return layout;
}

Layout lay_out_on_cpus(const Host& host, std::optional<int> ranks, const Library& mpi) {
  return {.medium = Medium::host_memory,
          .ranks = ranks.value_or(std::clamp(host.cpus.value_or(2), 2, 4)),
          .library = mpi};
}

std::vector<Command> worker_commands(const Layout& layout, const Strings& bench_arguments,
                                     const std::string& folder) {
  Strings worker{executable_path(), "bench"};
  const auto add = [&](const Strings& words) { worker.insert(worker.end(), words.begin(), words.end()); };
  add(bench_arguments);
  if (layout.medium == Medium::host_memory) {
    add({"--backend", "mpi"});
    return {under_mpirun(layout.ranks, worker)};
  }

  Strings devices;
  for (const VisibleGpu& gpu : layout.gpus) devices.push_back(textf("{}", gpu.index));
  add({"--nccl-lib", layout.library.path.value_or(""), "--devices", join(devices, ",")});
  if (layout.medium != Medium::gpus) add({"--share-gpu"});
  if (layout.medium == Medium::shared_gpu) {
    add({"-t", textf("{}", layout.ranks)});
    return {{.words = worker}};
  }

  add({"--rendezvous", folder});
  std::vector<Command> commands;
  commands.reserve(static_cast<std::size_t>(layout.ranks));
  for (int rank = 0; rank < layout.ranks; ++rank) {
    commands.push_back(
        {worker, {{kRankVariable, textf("{}", rank)}, {kSizeVariable, textf("{}", layout.ranks)}}});
  }
  return commands;
}

std::string find_mpirun() {
  // Debian lets `mpirun` mean MPICH, and keeps Open MPI's under the longer name.
  for (const char* name : {"mpirun.openmpi", "mpirun"}) {
    if (auto path = find_on_path(name)) return *path;
  }
  throw MeasurementError("mpirun is not on the PATH. Install Open MPI (apt install openmpi-bin).");
}

}  // namespace commroof::study
