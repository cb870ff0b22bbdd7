#include "supervisor/layout.hpp"

#include <algorithm>
#include <utility>

#include "util/error.hpp"
#include "util/secrets.hpp"

namespace commroof::supervisor {
namespace {

void require_memory(const Layout& layout) {
  constexpr Bytes kMinBytesPerRank = 512 * kMiB;  // NCCL's own buffers take about this much.
  const Bytes needed = kMinBytesPerRank * static_cast<Bytes>(layout.ranks) / layout.gpus.size();
  for (const VisibleGpu& gpu : layout.gpus) {
    if (gpu.free_bytes >= needed) continue;
    throw MeasurementError(
        fmt::format("GPU {} has {} of free memory, but needs at least {}. Free some memory, choose other "
                    "GPUs with --devices, or lower --ranks.",
                    gpu.index, format_size(gpu.free_bytes.value_or(0)), format_size(needed)));
  }
}

}  // namespace

Layout lay_out_on_gpus(const Inventory& inventory, std::optional<int> ranks) {
  Layout layout{.gpus = inventory.gpus,
                .library = inventory.library,
                .can_capture_graphs = inventory.can_capture_graphs,
                .under_mps = inventory.under_mps};
  const int gpus = static_cast<int>(inventory.gpus.size());
  if (gpus > 1) {
    layout.ranks = ranks.value_or(gpus);
    if (layout.ranks > gpus) {
      throw InputError(
          fmt::format("--ranks {} is more than the {} GPUs available. To let the ranks share one GPU, name "
                      "only that one, as in --devices {}.",
                      layout.ranks, gpus, inventory.gpus.front().index));
    }
    layout.gpus.resize(static_cast<std::size_t>(layout.ranks));
  } else {
    layout.medium = inventory.ranks_can_share_gpu ? Medium::shared_gpu : Medium::time_sliced_gpu;
    layout.ranks = ranks.value_or(inventory.ranks_can_share_gpu ? 4 : 2);
    if (layout.ranks > kMaxSharingRanks)
      throw InputError(
          fmt::format("--ranks {}: at most {} ranks can share one GPU.", layout.ranks, kMaxSharingRanks));
  }
  require_memory(layout);
  return layout;
}

Layout lay_out_on_cpus(const Host& host, std::optional<int> ranks, const Library& mpi,
                       const std::string& mpirun) {
  // All ranks are on this host, even inside a batch allocation of many.
  Cluster cluster = make_cluster(mpirun, {"localhost"});
  cluster.per_node = ranks.value_or(std::clamp(host.cpus.value_or(2), 2, 4));
  // Ranks that spin on a busy or small machine would wait out each other's time slices.
  cluster.environment = {
      {"OMPI_MCA_mpi_yield_when_idle", environment_value("OMPI_MCA_mpi_yield_when_idle").value_or("1")}};
  return {.medium = Medium::host_memory, .ranks = cluster.per_node, .library = mpi, .cluster = cluster};
}

bool is_joined_by_nvlink(const Layout& layout, const Host& host) {
  std::vector<const Gpu*> used;
  for (const Gpu& gpu : host.before.gpus) {
    // A cluster's workers choose their own GPUs, and take the first ones.
    const bool is_used =
        layout.cluster ? std::cmp_less(used.size(), layout.ranks / layout.nodes)
                       : std::ranges::find(layout.gpus, gpu.uuid, &VisibleGpu::uuid) != layout.gpus.end();
    if (is_used) used.push_back(&gpu);
  }
  return layout.medium == Medium::gpus && are_joined_by_nvlink(used);
}

std::vector<ChildCommand> worker_commands(const Layout& layout, const Strings& arguments,
                                          const std::string& rendezvous_folder) {
  Strings worker{executable_path()};
  const auto add = [&](const Strings& words) { worker.insert(worker.end(), words.begin(), words.end()); };
  add(arguments);
  add(layout.worker_flags);
  add({"--rendezvous", rendezvous_folder});
  if (layout.medium == Medium::host_memory) add({"--backend", "mpi"});
  if (family_of(layout.library) == LibraryFamily::own_kernel) add({"--backend", "kernel"});
  if (layout.medium == Medium::shared_gpu || layout.medium == Medium::time_sliced_gpu) add({"--share-gpu"});
  // In a study with a library that cannot share the GPU, the others must not have the advantage of MPS.
  if (layout.medium == Medium::time_sliced_gpu && layout.under_mps) add({"--ignore-mps"});
  if (layout.cluster) {
    if (const auto processes = layout.ranks > 0 ? std::optional(layout.ranks) : layout.cluster->processes())
      add({"--processes", fmt::format("{}", *processes)});
    return {layout.cluster->command(worker)};
  }

  std::vector<int> devices;
  std::ranges::transform(layout.gpus, std::back_inserter(devices), &VisibleGpu::index);
  if (family_of(layout.library) != LibraryFamily::own_kernel)
    add({"--nccl-lib", layout.library.path.value_or("")});
  add({"--devices", comma_list(devices)});
  if (layout.ranks_are_threads()) add({"-t", fmt::format("{}", layout.ranks)});
  const int processes = layout.ranks_are_threads() ? 1 : layout.ranks;
  std::vector<ChildCommand> commands;
  commands.reserve(static_cast<std::size_t>(processes));
  for (int rank = 0; rank < processes; ++rank)
    commands.push_back(
        {worker, {{kRankVariable, fmt::format("{}", rank)}, {kSizeVariable, fmt::format("{}", processes)}}});
  return commands;
}

std::vector<Variable> inherited_variables() {
  std::vector<Variable> variables;
  for (const Variable& variable : whole_environment()) {
    // These name this host or its GPUs, or come too late once an MPI has started the worker.
    const bool is_local = variable.name == "NCCL_HOSTID" || contains(variable.name, "VISIBLE_DEVICES") ||
                          variable.name.starts_with("OMPI_") || variable.name == kMscclppFallback;
    if (is_recordable(variable) && !is_local) variables.push_back(variable);
  }
  return variables;
}

}  // namespace commroof::supervisor
