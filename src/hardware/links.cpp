#include "hardware/links.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "util/text.hpp"

namespace commroof::hardware {
namespace {

constexpr double kUsualPayloadShare = 0.8;

/// The rates are in GB/s for one link and direction. The attainable rate is that of NCCL's own model.
struct NvLinkRates {
  int generation;
  int usual_links;
  double signalling;
  double line;
  double attainable;
};
constexpr std::array kNvLinkGenerations{
    NvLinkRates{2, 6, 25.781, 25, 20.0},
    NvLinkRates{3, 12, 25.0, 25, 20.0},
    NvLinkRates{4, 18, 26.562, 25, 20.6},
    NvLinkRates{5, 18, 53.125, 50, 40.1},
};

/// "4x8" after the name gives 4 and 8; "4" gives 4 alone.
std::optional<std::pair<int, std::optional<int>>> generation_and_count(std::string_view text,
                                                                       std::string_view name) {
  if (!text.starts_with(name)) return std::nullopt;
  const auto parts = split(text.substr(name.size()), 'x');
  const auto generation = parse_count(parts.front());
  const auto count = parts.size() == 2 ? parse_count(parts.back()) : std::nullopt;
  if (!generation || (parts.size() > 1 && !(count > 0 && count <= 64))) return std::nullopt;
  return std::pair(*generation, count);
}

}  // namespace

LinkBudget nvlink_budget(int links, double signalling_gbs_per_link) {
  NvLinkRates rates{0, 0, signalling_gbs_per_link, signalling_gbs_per_link,
                    signalling_gbs_per_link * kUsualPayloadShare};
  for (const NvLinkRates& known : kNvLinkGenerations) {
    if (std::abs(known.signalling - signalling_gbs_per_link) < 0.01) rates = known;
  }
  return {.kind = LinkBudget::Kind::nvlink,
          .links = counted(links, "NVLink") + " per GPU",
          .line_gbs = links * rates.line,
          .signalling_gbs = links * rates.signalling,
          .attainable_gbs = links * rates.attainable,
          .nvlink_generation = rates.generation,
          .count = links};
}

LinkBudget xgmi_budget(int links, double gbs_per_link) {
  return {.kind = LinkBudget::Kind::xgmi,
          .links = counted(links, "xGMI link") + " per GPU",
          .line_gbs = links * gbs_per_link,
          .attainable_gbs = links * gbs_per_link * kUsualPayloadShare,
          .count = links};
}

std::optional<LinkBudget> pcie_budget(PcieLink link) {
  constexpr std::array kLineRateOfX16{4.0, 8.0, 15.75, 31.5, 63.0, 121.0};
  constexpr std::array kSignallingOfX16{5.0, 10.0, 16.0, 32.0, 64.0, 128.0};
  constexpr double kPayloadShare = 12 / 15.75;
  const auto row = static_cast<std::size_t>(link.generation - 1);
  if (row >= kLineRateOfX16.size() || link.width < 1) return std::nullopt;
  const double lanes = link.width / 16.0;
  return LinkBudget{.kind = LinkBudget::Kind::pcie,
                    .links = fmt::format("PCIe Gen{} x{}", link.generation, link.width),
                    .line_gbs = kLineRateOfX16.at(row) * lanes,
                    .signalling_gbs = kSignallingOfX16.at(row) * lanes,
                    .attainable_gbs = kLineRateOfX16.at(row) * lanes * kPayloadShare};
}

LinkBudget network_budget(int nics, double gigabits) {
  // Maintainers expect 12 and 24 GB/s of a 100G and a 200G NIC, and 46 to 48 of a 400G one.
  const double line_gbs = nics * gigabits / 8;
  return {.kind = LinkBudget::Kind::network,
          .links = fmt::format("{} × {:g} Gb/s NICs per node", nics, gigabits),
          .line_gbs = line_gbs,
          .attainable_gbs = line_gbs * (gigabits > 200 ? 0.94 : 0.96),
          .count = nics};
}

double gbs_through_nics(const LinkBudget& nics, int ranks, const std::optional<LinkBudget>& pcie_of_gpu) {
  if (!pcie_of_gpu) return nics.attainable_gbs;
  return std::min(nics.attainable_gbs, ranks * (pcie_of_gpu->line_gbs * kUsualPayloadShare));
}

int nics_within_reach(int nics_of_host, int ranks_of_host, int gpus_of_host) {
  return std::min(nics_of_host, ranks_of_host * std::max(nics_of_host / gpus_of_host, 1));
}

std::optional<LinkBudget> parse_link(std::string_view text) {
  const std::string name = lowercase(text);
  if (const auto rate = parse_real(name); rate > 0 && rate < 1e6) {
    return LinkBudget{
        .links = "given by hand", .line_gbs = *rate, .attainable_gbs = *rate * kUsualPayloadShare};
  }
  if (const auto pcie = generation_and_count(name, "pcie"))
    return pcie_budget({pcie->first, pcie->second.value_or(16)});
  const auto nvlink = generation_and_count(name, "nvlink");
  const auto* const known =
      std::ranges::find(kNvLinkGenerations, nvlink ? nvlink->first : 0, &NvLinkRates::generation);
  if (known == kNvLinkGenerations.end()) return std::nullopt;
  return nvlink_budget(nvlink->second.value_or(known->usual_links), known->signalling);
}

std::string link_option(const LinkBudget& nvlinks) {
  return nvlinks.nvlink_generation > 0 ? fmt::format("nvlink{}x{}", nvlinks.nvlink_generation, nvlinks.count)
                                       : fmt::format("{:.0f}", nvlinks.line_gbs);
}

std::optional<NodeNics> parse_nics(std::string_view text) {
  std::string name = lowercase(text);
  if (name.ends_with('g')) name.pop_back();
  const auto parts = split(name, 'x');
  const int count = parse_count(parts.front()).value_or(0);
  const double gigabits = parse_real(parts.back()).value_or(0);
  if (parts.size() != 2 || count < 1 || count > 256 || gigabits <= 0 || gigabits > 1e6) return std::nullopt;
  return NodeNics{count, gigabits};
}

}  // namespace commroof::hardware
