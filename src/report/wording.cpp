#include "report/wording.hpp"

#include <algorithm>
#include <cmath>

namespace commroof::report {

Callout callout_of(const diagnosis::Finding& finding) {
  Callout callout{require_name<Callout::Level>(std::string(name_of(finding.level))),
                  std::string(id_of(finding)), finding.message};
  for (const auto& [source, text] : finding.evidence) {
    callout.details.push_back(
        {callout.details.empty() ? "evidence" : "",
         source.file.empty() ? text : fmt::format("{}: {}", describe_source(source), text)});
  }
  if (finding.expected) callout.details.push_back({"expected", *finding.expected});
  if (finding.remedy) callout.details.push_back({"remedy", *finding.remedy});
  if (finding.confirm) callout.details.push_back({"confirm", *finding.confirm, true});
  return callout;
}

namespace {

constexpr double kMaxChangeShown = 9;

std::string describe_ranks(const Run& run) {
  const std::string ranks = run.ranks ? counted(*run.ranks, "rank") : "an unknown number of ranks";
  Strings names;
  for (const Device& device : run.devices) {
    if (device.name) add_unique(names, *device.name);
  }
  const std::string gpu = names.empty() ? "GPU" : join_in_prose(names);
  const std::string nodes = run.nodes > 1 ? fmt::format(" on {} nodes", *run.nodes) : "";
  if (run.medium == Medium::host_memory) return fmt::format("{} in host memory{} (no GPU)", ranks, nodes);
  if (run.medium == Medium::shared_gpu) return fmt::format("{} sharing one {}", ranks, gpu);
  if (run.medium == Medium::time_sliced_gpu)
    return fmt::format("{}{}{} (timings mean nothing)", ranks, kTakingTurns, gpu);
  return run.ranks && !names.empty() ? fmt::format("{} × {}{}", *run.ranks, gpu, nodes) : ranks + nodes;
}

}  // namespace

std::string describe_pcie(PcieLink link) { return fmt::format("Gen{} x{}", link.generation, link.width); }

std::string describe_nvlinks(const Gpu& gpu) {
  const std::int64_t count = count_nvlinks({gpu});
  if (count == 0) return "none";
  const auto rate = gpu.nvlinks.front().signalling_gbs;
  return rate ? fmt::format("{} × {:g} GB/s", count, *rate) : fmt::format("{}", count);
}

std::string describe_setup(const Run& run) {
  const std::string library = describe_library(run.library);
  return library.empty() ? describe_ranks(run) : describe_ranks(run) + ", " + library;
}

std::string format_whole(double value) { return fmt::format("{:.0f}", value); }

std::string format_calls(double calls) { return fmt::format("{:g}", std::round(calls * 10) / 10); }

std::string format_change(double change) {
  return change >= kMaxChangeShown ? "over +900%"
                                   : fmt::format("{:+.1f}%", (std::round(1000 * change) / 10) + 0.0);
}

std::string format_interval(const comparison::TimeChange& change) {
  if (change.low >= kMaxChangeShown) return format_change(*change.low);
  return change.low && change.high
             ? fmt::format("{} to {}", format_change(*change.low), format_change(*change.high))
             : kUnknown;
}

std::string list_sizes(const std::vector<Bytes>& sizes) {
  Strings words;
  std::ranges::transform(sizes, std::back_inserter(words), format_size);
  return join_in_prose(words);
}

}  // namespace commroof::report
