#include "cli/options/placement_options.hpp"

#include "bootstrap/launcher.hpp"
#include "cli/options/worker_options.hpp"
#include "supervisor/probe.hpp"
#include "system/host_state.hpp"
#include "util/console.hpp"

namespace commroof::cli {
namespace {

Strings hardware_flags(const worker::HardwareOptions& hardware) {
  Strings flags;
  if (!hardware.devices.empty()) flags.insert(flags.end(), {"--devices", comma_list(hardware.devices)});
  if (hardware.nccl_lib) flags.insert(flags.end(), {"--nccl-lib", real_path(*hardware.nccl_lib)});
  if (hardware.backend) flags.insert(flags.end(), {"--backend", std::string(name_of(*hardware.backend))});
  return flags;
}

/// Prefers the mpirun on the PATH, which may be a site's own. Debian also gives each MPI's a longer name.
std::string mpirun_for(bootstrap::MpiAbi abi) {
  if (find_on_path("mpirun") && is_mpichs_launcher("mpirun") == (abi == bootstrap::MpiAbi::mpich))
    return "mpirun";
  const char* const own = abi == bootstrap::MpiAbi::open_mpi ? "mpirun.openmpi" : "mpirun.mpich";
  if (find_on_path(own)) return own;
  if (find_on_path("mpirun")) return "mpirun";
  throw MeasurementError("mpirun is not on the PATH. Install Open MPI (apt install openmpi-bin).");
}

supervisor::Layout lay_out_here(const PlacementOptions& options, const Host& host) {
  if (options.per_node || options.rendezvous)
    throw InputError("--per-node and --rendezvous need --launcher or --hosts.");
  if (options.hardware.choose_backend(system::has_nvidia_gpu) == backends::BackendKind::mpi) {
    const bootstrap::MpiAbi abi = bootstrap::usual_mpi_abi();
    const std::string mpirun = mpirun_for(abi);
    bootstrap::load_mpi_module(abi);
    return supervisor::lay_out_on_cpus(host, options.ranks, bootstrap::mpi_library(), mpirun);
  }
  Strings arguments = hardware_flags(options.hardware);
  if (options.ranks) arguments.insert(arguments.end(), {"--ranks", fmt::format("{}", *options.ranks)});
  return supervisor::lay_out_on_gpus(supervisor::probe(arguments, Seconds(options.timeout_s)), options.ranks);
}

supervisor::Layout lay_out_through_launcher(const PlacementOptions& options, const std::string& output_folder,
                                            Result& result) {
  if (options.ranks) throw InputError("--ranks does not work with a launcher. Pass --per-node instead.");
  const bool in_slurm = environment_value("SLURM_JOB_ID").has_value();
  const std::string usual = options.launcher || in_slurm ? "srun" : mpirun_for(bootstrap::usual_mpi_abi());
  supervisor::Layout layout{
      .cluster = supervisor::make_cluster(options.launcher.value_or(usual), options.hosts),
      .worker_flags = hardware_flags(options.hardware)};
  if (options.per_node && !layout.cluster->sets_count())
    throw InputError("--per-node needs {per_node}, {ranks} or {slots} in the launcher's template.");
  if (!options.per_node && supervisor::allocates_gpus_by_task() && layout.cluster->sets_count() &&
      layout.cluster->launcher.front().ends_with("srun"))
    throw InputError(
        "this Slurm job binds GPUs to tasks, so the number of GPUs in a node is unknown. Pass --per-node, or "
        "allocate with --gpus-per-node.");
  for (const Variable& variable : supervisor::inherited_variables())
    layout.worker_flags.insert(layout.worker_flags.end(), {"--inherit", variable.assignment()});
  const std::string shared = options.rendezvous.value_or(output_folder);
  make_writable_folder(shared);
  layout.shared_folder = real_path(shared);
  print_diagnostic("Probing the hosts.\n");
  result.hosts = supervisor::probe_cluster(layout, options.per_node, Seconds(options.timeout_s));
  return layout;
}

}  // namespace

void PlacementOptions::add_to(std::vector<Option>& options) {
  add_section(
      options, "Where it runs",
      {value("--ranks", "N", "Number of ranks (one per GPU, or up to 4 on one)", ranks, as_integer(2, 1024)),
       value("--hosts", "LIST", "Measure these hosts, such as a,b,node[01-08]", hosts,
             supervisor::expand_hosts),
       value("--launcher", "COMMAND", "mpirun, srun, torchrun, or a template", launcher, as_text),
       value("--per-node", "N", "Ranks on each host (one per GPU)", per_node, as_integer(1, 1024)),
       value("--rendezvous", "DIR", "Shared folder for ranks without MPI (as -o)", rendezvous, as_text),
       value("--timeout", "SECONDS", "Give up after this long without progress (120)", timeout_s, as_real)});
  add_options(options, hardware);
}

supervisor::Layout PlacementOptions::lay_out(const std::string& output_folder, Result& result) const {
  if (const bootstrap::Launcher outer = bootstrap::detect_launcher(); outer.size > 1) {
    throw InputError(
        fmt::format("{0} started {1} copies of this command, but it starts its own workers. Start one copy "
                    "with --launcher {0}, or run commroof bench under {0}.",
                    outer.name, outer.size));
  }
  if (!uses_launcher()) result.hosts = {system::describe_host()};
  return uses_launcher() ? lay_out_through_launcher(*this, output_folder, result)
                         : lay_out_here(*this, result.hosts.front());
}

supervisor::JobContext PlacementOptions::job_context(const supervisor::Layout& layout,
                                                     const ResultFolder& folder,
                                                     ProgressLine& progress) const {
  return {.layout = layout,
          .timeout = Seconds(timeout_s),
          .log_folder = folder.logs(),
          .replaces_logs = folder.may_overwrite(),
          .on_progress = [&progress](const supervisor::Progress& now) { progress.show(now); },
          .on_checkpoint = [&folder](const Result& so_far) { folder.checkpoint(so_far); }};
}

void PlacementOptions::announce(const supervisor::Layout& layout, const std::string& what) const {
  const std::string of_hosts = layout.nodes > 1 ? fmt::format(" across {} hosts", layout.nodes) : "";
  if (layout.medium == Medium::host_memory) {
    print_diagnostic(hardware.backend ? "Measuring MPI in host memory, not GPUs.\n"
                                      : "No NVIDIA GPU was found, so this measures MPI in host memory.\n");
  } else if (layout.medium == Medium::gpus) {
    print_diagnostic(fmt::format("Measuring {} on {} GPUs{}.\n", printable(what), layout.ranks, of_hosts));
  } else {
    print_diagnostic(fmt::format("Measuring {} on one GPU, which {} ranks {}.\n", printable(what),
                                 layout.ranks, layout.medium == Medium::shared_gpu ? "share" : "time-slice"));
  }
}

void PlacementOptions::add_final_snapshots(const supervisor::Layout& layout, Result& result) const {
  if (!uses_launcher()) {
    result.hosts.front().after = system::read_snapshot();
    return;
  }
  // After a failure, another launch would only keep the user waiting.
  if (!result.failures.empty()) return;
  try {
    supervisor::add_final_snapshots(layout, Seconds(timeout_s), result.hosts);
  } catch (const Error& error) {
    add_note(result, {NoteId::no_later_state,
                      fmt::format("The hosts could not be probed after the measurement: {}", error.what())});
  }
}

}  // namespace commroof::cli
