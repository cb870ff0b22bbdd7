#include "analysis/budget.hpp"

#include <algorithm>
#include <cmath>

#include "core/text.hpp"

namespace commroof::analysis {
namespace {

using Gpus = std::vector<const Gpu*>;

/// Per link and direction.
struct NvLinkRates {
  double signalling;
  double line;
  double attainable;
};
constexpr std::array kNvLinkGenerations{
    NvLinkRates{25.781, 25, 20.0},  // V100
    NvLinkRates{25.0, 25, 20.0},    // A100
    NvLinkRates{26.562, 25, 20.6},  // H100, H200
    NvLinkRates{53.125, 50, 40.1},  // B200, B300
};

bool are_joined_by_nvlink(const Gpus& gpus) {
  Gpus reached{gpus.front()};
  for (std::size_t i = 0; i < reached.size(); ++i) {
    for (const Gpu* gpu : gpus) {
      if (nvlinks_between(*reached[i], *gpu) > 0 && std::ranges::find(reached, gpu) == reached.end()) {
        reached.push_back(gpu);
      }
    }
  }
  return reached.size() == gpus.size();
}

/// Links to GPUs outside the run carry none of its data.
std::optional<LinkBudget> nvlink_budget_of(const Gpu& gpu, const Gpus& gpus) {
  int links = nvlinks_to(gpu, kNvSwitch);
  for (const Gpu* peer : gpus) links += nvlinks_to(gpu, peer->bus_id);
  const auto rate = gpu.nvlinks.empty() ? std::nullopt : gpu.nvlinks.front().signalling_gbs;
  return rate ? std::optional(nvlink_budget(links, *rate)) : std::nullopt;
}

/// An idle GPU lowers its link's generation, but keeps its width.
std::optional<LinkBudget> pcie_budget_of(const Gpu& gpu) {
  const bool has_links_to_somewhere =
      std::ranges::any_of(gpu.nvlinks, [](const NvLinks& links) { return links.peer.empty(); });
  if (!gpu.pcie || !gpu.pcie_max || has_links_to_somewhere) return std::nullopt;
  return pcie_budget({gpu.pcie_max->generation, gpu.pcie->width});
}

}  // namespace

LinkBudget nvlink_budget(int links, double signalling_gbs_per_link) {
  constexpr double kUsualPayloadShare = 0.8;
  NvLinkRates rates{signalling_gbs_per_link, signalling_gbs_per_link,
                    signalling_gbs_per_link * kUsualPayloadShare};
  for (const NvLinkRates& known : kNvLinkGenerations) {
    if (std::abs(known.signalling - signalling_gbs_per_link) < 0.01) rates = known;
  }
  return {.links = counted(static_cast<std::uint64_t>(links), "NVLink") + " per GPU",
          .line_gbs = links * rates.line,
          .signalling_gbs = links * rates.signalling,
          .attainable_gbs = links * rates.attainable};
}

std::optional<LinkBudget> pcie_budget(PcieLink link) {
  constexpr std::array kLineRateOfX16{4.0, 8.0, 15.75, 31.5, 63.0, 121.0};
  constexpr std::array kSignallingOfX16{5.0, 10.0, 16.0, 32.0, 64.0, 128.0};
  constexpr double kPayloadShare = 12 / 15.75;
  const auto row = static_cast<std::size_t>(link.generation - 1);
  if (row >= kLineRateOfX16.size() || link.width < 1) return std::nullopt;
  const double lanes = link.width / 16.0;
  return LinkBudget{.links = textf("PCIe Gen{} x{}", link.generation, link.width),
                    .line_gbs = kLineRateOfX16.at(row) * lanes,
                    .signalling_gbs = kSignallingOfX16.at(row) * lanes,
                    .attainable_gbs = kLineRateOfX16.at(row) * lanes * kPayloadShare};
}

std::optional<LinkBudget> link_budget(const Result& result, const Run& run) {
  if (run.medium != Medium::gpus || run.nodes != 1 || result.hosts.empty()) return std::nullopt;
  Gpus gpus;
  for (const Gpu& gpu : result.hosts.front().before.gpus) {
    if (uses_gpu(run, gpu)) gpus.push_back(&gpu);
  }
  if (gpus.size() < 2 || gpus.size() != run.devices.size()) return std::nullopt;

  const bool nvlink = are_joined_by_nvlink(gpus);
  std::optional<LinkBudget> worst;
  for (const Gpu* gpu : gpus) {
    const auto budget = nvlink ? nvlink_budget_of(*gpu, gpus) : pcie_budget_of(*gpu);
    if (!budget) return std::nullopt;
    if (!worst || budget->line_gbs < worst->line_gbs) worst = budget;
  }
  return worst;
}

std::optional<double> share_of(std::optional<double> link_gbs, const std::optional<LinkBudget>& budget) {
  return link_gbs && budget && budget->line_gbs > 0 ? std::optional(*link_gbs / budget->line_gbs)
                                                    : std::nullopt;
}

}  // namespace commroof::analysis
