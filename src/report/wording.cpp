#include "report/wording.hpp"

#include <algorithm>
#include <cmath>

namespace commroof::report {
namespace {

constexpr double kLargestShown = 9;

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
  const std::int64_t count = count_nvlinks({gpu});
  if (count == 0) return "none";
  const auto rate = gpu.nvlinks.front().signalling_gbs;
  return rate ? textf("{} × {:g} GB/s", count, *rate) : textf("{}", count);
}

std::string describe_setup(const Run& run) {
  const std::string library = describe_library(run.library);
  return library.empty() ? describe_ranks(run) : describe_ranks(run) + ", " + library;
}

std::string format_change(double change) {
  return change >= kLargestShown ? "over +900%" : textf("{:+.1f}%", (std::round(1000 * change) / 10) + 0.0);
}

std::string format_interval(const analysis::Change& change) {
  if (change.low >= kLargestShown) return format_change(*change.low);
  return change.low && change.high
             ? textf("{} to {}", format_change(*change.low), format_change(*change.high))
             : kUnknown;
}

std::string list_sizes(const std::vector<Bytes>& sizes) {
  Strings words;
  std::ranges::transform(sizes, std::back_inserter(words), format_size);
  return join_in_prose(words);
}

}  // namespace commroof::report
