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
#include "worker/gpu_choice.hpp"
#include "worker/hardware_options.hpp"
#include "worker/host_records.hpp"

namespace commroof::cli {
namespace {

struct ProbeOptions {
  worker::HardwareOptions hardware;
  worker::JobOptions job;
  std::optional<int> ranks;
  bool hosts = false;
  bool hosts_only = false;
  bool library_only = false;
};

std::vector<VisibleGpu> visible_gpus() {
  try {
    return backends::list_gpus();
  } catch (const MeasurementError& error) {
    throw MeasurementError(fmt::format(
        "no GPU can be used: {} With --backend mpi, run, bench and study measure MPI in host memory instead.",
        error.what()));
  }
}

void describe_library(const backends::NcclLibrary& library, Inventory& inventory) {
  inventory.library = library.description();
  inventory.can_capture_graphs = !library.why_not(Launch::graph);
  inventory.ranks_can_share_gpu = library.ranks_can_share_gpu();
}

void look_at_gpus(const ProbeOptions& options, const bootstrap::Job& job, Inventory& inventory) {
  const bool uses_nccl = options.hardware.backend != BackendKind::kernel;
  // A library that the user named is judged first, even where CUDA does not work.
  std::optional<backends::NcclLibrary> library;
  if (uses_nccl && options.hardware.nccl_lib) library.emplace(options.hardware.nccl_lib);
  inventory.gpus = options.hardware.select(visible_gpus());
  if (uses_nccl) {
    describe_library(library ? *library : library.emplace(std::nullopt), inventory);
  } else {
    inventory.library = own_kernel_library();
    inventory.can_capture_graphs = true;
    inventory.ranks_can_share_gpu = true;
  }

  // GPUs that will get no rank may be someone else's, and are left alone.
  if (options.ranks && std::cmp_less(*options.ranks, inventory.gpus.size())) {
    inventory.gpus.resize(static_cast<std::size_t>(*options.ranks));
  }
  if (job.local_size > 1) inventory.gpus = worker::gpus_by_local_rank(inventory.gpus, job, 1);
  for (VisibleGpu& gpu : inventory.gpus) gpu.free_bytes = backends::try_gpu(gpu.index);
}

/// Nodes and pairs of them compare only if they are alike.
void require_even_placement(const bootstrap::Job& job) {
  std::map<std::string_view, int> counts;
  for (const std::string& node : job.nodes) ++counts[node];
  for (std::size_t i = 0; i < job.nodes.size(); ++i) {
    if (counts[job.nodes[i]] == counts[job.nodes[0]]) continue;
    throw InputError(fmt::format(
        "the launcher put {} on {}, but {} on {}. Give every host as many; under Slurm, allocate with "
        "--ntasks-per-node.",
        counted(static_cast<std::uint64_t>(counts[job.nodes[0]]), "rank"), job.hosts[0], counts[job.nodes[i]],
        job.hosts[i]));
  }
}

Inventory take_stock(const ProbeOptions& options, worker::JobMember& member) {
  bootstrap::Job& job = member.job();
  Inventory inventory{.can_capture_graphs = false,
                      .processes = job.processes->size(),
                      .nodes = static_cast<int>(std::set(job.nodes.begin(), job.nodes.end()).size())};
  member.together("looking for GPUs", [&] {
    if (options.hardware.choose_backend(system::has_nvidia_gpu) != BackendKind::mpi) {
      look_at_gpus(options, job, inventory);
      return;
    }
    bootstrap::load_mpi_module(member.launcher().mpi.value_or(bootstrap::usual_mpi_abi()));
    inventory.library = bootstrap::mpi_library();
  });
  member.together("comparing the hosts", [&] {
    require_even_placement(job);
    bootstrap::require_agreement(job, {{"the library", describe_library(inventory.library)},
                                       {"the number of GPUs", fmt::format("{}", inventory.gpus.size())}});
  });
  inventory.gpus_are_shared = worker::find_overlap(inventory.gpus, job).anywhere;
  return inventory;
}

ExitCode probe(const ProbeOptions& options) {
  const auto sink = [](const Record& record) { print_result(record_lines(record)); };
  if (options.library_only) {
    Inventory inventory;
    describe_library(backends::NcclLibrary(options.hardware.nccl_lib), inventory);
    sink(inventory);
    return ExitCode::fine;
  }
  worker::JobMember member(options.job, 1, {sink});
  member.take_part(false, [&] {
    if (options.hosts || options.hosts_only) worker::report_hosts(member, sink);
    if (options.hosts_only) return;
    const Inventory inventory = take_stock(options, member);
    if (member.leads()) sink(inventory);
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
  add_options(command.options, o->job);
  return command;
}

}  // namespace commroof::cli
