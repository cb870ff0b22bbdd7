#include <map>
#include <memory>
#include <set>
#include <utility>

#include "backends/gpu.hpp"
#include "bootstrap/agreement.hpp"
#include "cli/options/worker_options.hpp"
#include "protocol/record_stream.hpp"
#include "system/host_state.hpp"
#include "util/console.hpp"
#include "worker/gpu_selection.hpp"

namespace commroof::cli {
namespace {

struct ProbeOptions {
  worker::HardwareOptions hardware;
  worker::ProcessOptions process;
  std::optional<int> ranks;
  bool hosts = false;
  bool hosts_only = false;
  bool library_only = false;
};

std::vector<VisibleGpu> visible_gpus() {
  try {
    return backends::list_gpus();
  } catch (const std::runtime_error& error) {
    throw MeasurementError(fmt::format(
        "no GPU can be used: {} With --backend mpi, run, bench and study measure MPI in host memory instead.",
        error.what()));
  }
}

void add_library(const ProbeOptions& options, backends::BackendKind backend, Inventory& inventory) {
  const backends::LibraryInfo info = row_of(backend).make_factory({options.hardware.nccl_lib})->info();
  inventory.library = info.library;
  inventory.can_capture_graphs = info.can_capture_graphs;
  inventory.ranks_can_share_gpu = info.ranks_can_share_gpu;
}

void add_gpus_and_library(const ProbeOptions& options, backends::BackendKind backend,
                          const bootstrap::World& world, Inventory& inventory) {
  // A library that the user named is checked first, even where CUDA does not work.
  if (options.hardware.nccl_lib) add_library(options, backend, inventory);
  inventory.gpus = options.hardware.select(visible_gpus());
  if (!options.hardware.nccl_lib) add_library(options, backend, inventory);

  // GPUs that will get no rank may be someone else's, and are left alone.
  if (options.ranks && std::cmp_less(*options.ranks, inventory.gpus.size())) {
    inventory.gpus.resize(static_cast<std::size_t>(*options.ranks));
  }
  if (world.local_size > 1) inventory.gpus = worker::gpus_by_local_rank(inventory.gpus, world, 1);
  for (VisibleGpu& gpu : inventory.gpus) gpu.free_bytes = backends::try_gpu(gpu.index);
}

/// Nodes, and pairs of nodes, can be compared only if each has the same number of ranks.
void require_even_placement(const bootstrap::World& world) {
  std::map<std::string_view, int> counts;
  for (const std::string& node : world.nodes) ++counts[node];
  for (std::size_t i = 0; i < world.nodes.size(); ++i) {
    if (counts[world.nodes[i]] == counts[world.nodes[0]]) continue;
    throw InputError(fmt::format(
        "the launcher put {} on {}, but {} on {}. Give every host the same number of ranks. "
        "Under Slurm, allocate with --ntasks-per-node.",
        counted(counts[world.nodes[0]], "rank"), world.hosts[0], counts[world.nodes[i]], world.hosts[i]));
  }
}

Inventory make_inventory(const ProbeOptions& options, worker::WorkerProcess& process) {
  bootstrap::World& world = process.world();
  Inventory inventory{.processes = world.processes->size(),
                      .nodes = static_cast<int>(std::set(world.nodes.begin(), world.nodes.end()).size())};
  process.run_step("looking for GPUs", [&] {
    const backends::BackendKind backend = options.hardware.choose_backend(system::has_nvidia_gpu);
    if (has_flag(backend, backends::kUsesGpus)) {
      add_gpus_and_library(options, backend, world, inventory);
    } else {
      add_library(options, backend, inventory);
    }
  });
  process.run_step("comparing the hosts", [&] {
    require_even_placement(world);
    bootstrap::require_agreement(world, {{"the library", describe_library(inventory.library)},
                                         {"the number of GPUs", fmt::format("{}", inventory.gpus.size())}});
  });
  inventory.gpus_are_shared = worker::find_overlap(inventory.gpus, world).anywhere;
  inventory.under_mps = worker::agree_on_mps(inventory.gpus, inventory.ranks_can_share_gpu, world);
  return inventory;
}

ExitCode probe(const ProbeOptions& options) {
  const auto sink = [](const Record& record) { print_result(record_lines(record)); };
  if (options.library_only) {
    Inventory inventory;
    add_library(options, backends::BackendKind::nccl, inventory);
    sink(inventory);
    return ExitCode::fine;
  }
  worker::WorkerProcess process(options.process, 1, {sink});
  process.run(false, [&] {
    if (options.hosts || options.hosts_only) process.report_hosts();
    if (options.hosts_only) return;
    const Inventory inventory = make_inventory(options, process);
    if (process.is_leader()) sink(inventory);
  });
  return ExitCode::fine;
}

}  // namespace

/// Looks at the hosts, their GPUs and the library for the supervisor, which never touches CUDA itself.
Command probe_command() {
  auto o = std::make_shared<ProbeOptions>();
  Command command{.name = "probe",
                  .options = {value("--ranks", "N", "Try no more GPUs than this", o->ranks, as_integer(1)),
                              flag("--hosts", "Describe every host first", o->hosts),
                              flag("--hosts-only", "Describe every host, and no more", o->hosts_only),
                              flag("--library-only", "Load the library, and no more", o->library_only)},
                  .run = [o](const Strings& /*command_line*/) { return probe(*o); }};
  add_options(command.options, o->hardware);
  add_options(command.options, o->process);
  return command;
}

}  // namespace commroof::cli
