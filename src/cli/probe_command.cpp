#include <memory>
#include <utility>

#include "backends/gpu.hpp"
#include "cli/console.hpp"
#include "cli/hardware_options.hpp"

namespace commroof::cli {
namespace {

struct ProbeOptions {
  HardwareOptions hardware;
  std::optional<int> ranks;
};

std::vector<VisibleGpu> visible_gpus() {
  try {
    return backends::list_gpus();
  } catch (const MeasurementError& error) {
    throw MeasurementError(textf(
        "no GPU can be used: {} To measure MPI in host memory instead, pass --backend mpi.", error.what()));
  }
}

ExitCode probe(const ProbeOptions& options) {
  const std::optional<backends::NcclLibrary> named =
      options.hardware.nccl_lib ? std::optional(backends::NcclLibrary(options.hardware.nccl_lib))
                                : std::nullopt;
  Inventory inventory{.gpus = options.hardware.select(visible_gpus())};
  const backends::NcclLibrary library = named ? *named : backends::NcclLibrary(std::nullopt);
  inventory.library = library.description();
  inventory.can_capture_graphs = library.can_capture_graphs();
  inventory.ranks_can_share_gpu = library.ranks_can_share_gpu();

  // GPUs that will get no rank may be someone else's, and are left alone.
  if (options.ranks && std::cmp_less(*options.ranks, inventory.gpus.size())) {
    inventory.gpus.resize(static_cast<std::size_t>(*options.ranks));
  }
  for (VisibleGpu& gpu : inventory.gpus) gpu.free_bytes = backends::try_gpu(gpu.index);
  print_result(encode_record(inventory) + "\n");
  return ExitCode::fine;
}

}  // namespace

/// Looks at the GPUs and NCCL for the supervisor, which never touches CUDA itself.
Command probe_command() {
  auto options = std::make_shared<ProbeOptions>();
  Command command{
      .name = "probe",
      .options = {value("--ranks", "N", "Try no more GPUs than this", options->ranks, as_integer(2))},
      .run = [options](const Strings& /*command_line*/) { return probe(*options); }};
  options->hardware.add_to(command.options);
  return command;
}

}  // namespace commroof::cli
