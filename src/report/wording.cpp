#include "report/wording.hpp"

namespace commroof::report {
namespace {

std::string describe_ranks(const Run& run) {
  const std::string ranks =
      run.ranks ? counted(static_cast<std::uint64_t>(*run.ranks), "rank") : "an unknown number of ranks";
  Strings names;
  for (const Device& device : run.devices) {
    if (device.name) add_unique(names, *device.name);
  }
  const std::string gpu = names.empty() ? "GPU" : join_in_prose(names);
  const std::string nodes = run.nodes > 1 ? textf(" on {} nodes", *run.nodes) : "";
  if (run.medium == Medium::host_memory) return textf("{} in host memory{} (no GPU)", ranks, nodes);
  if (run.medium == Medium::shared_gpu) return textf("{} sharing one {}", ranks, gpu);
  if (run.medium == Medium::time_sliced_gpu)
    return textf("{}{}{} (timings mean nothing)", ranks, kTakingTurns, gpu);
  return run.ranks && !names.empty() ? textf("{} × {}{}", *run.ranks, gpu, nodes) : ranks + nodes;
}

}  // namespace

std::string describe_pcie(PcieLink link) { return textf("Gen{} x{}", link.generation, link.width); }

std::string describe_nvlinks(const Gpu& gpu) {
  std::int64_t count = 0;
  for (const NvLinks& links : gpu.nvlinks) count += links.count;
  if (count == 0) return "none";
  const auto rate = gpu.nvlinks.front().signalling_gbs;
  return rate ? textf("{} × {:g} GB/s", count, *rate) : textf("{}", count);
}

std::string describe_setup(const Run& run) {
  const std::string library = describe_library(run.library);
  return library.empty() ? describe_ranks(run) : describe_ranks(run) + ", " + library;
}

}  // namespace commroof::report
