#include "analysis/run_model.hpp"

#include <algorithm>

#include "analysis/link_budget.hpp"
#include "result/datatype.hpp"
#include "util/regex.hpp"
#include "util/text.hpp"

namespace commroof::analysis {
namespace {

bool setting_allows_nvls(const Setting& setting) {
  const std::string value = uppercase(setting.value);
  if (setting.name == "NCCL_NVLS_ENABLE") return value != "0";
  if (setting.name == "NCCL_PROTO")
    return value.empty() || contains(value, "SIMPLE") != value.starts_with('^');
  return setting.name != "NCCL_ALGO" || value.empty() || contains(value, "NVLS") != value.starts_with('^');
}

/// This goes by the operation, the settings and the version, so it also holds if NCCL fell back to a Ring.
bool should_use_nvls(const Run& run) {
  static const Regex kBeforeNvls(R"(^2\.(\d|1[0-6])\.)");
  const Datatype type = find_datatype(run.datatype.value_or("")).value_or(Datatype::float32);
  const std::string reduction = run.reduction.value_or("sum");
  const bool has_min_and_max = type != Datatype::float32 && type != Datatype::float64;
  const bool switch_can_reduce =
      size_of(type) > 1 &&
      (reduction == "sum" || (has_min_and_max && (reduction == "min" || reduction == "max")));
  return run.collective == Collective::all_reduce && switch_can_reduce &&
         !kBeforeNvls.matches(run.library.version.value_or("")) &&
         std::ranges::all_of(run.settings, setting_allows_nvls);
}

std::optional<healthy::Fabric> fabric_of(const Run& run) {
  if (run.ofi_provider)
    return run.ofi_provider->name == kEfaProvider ? healthy::Fabric::efa : healthy::Fabric::slingshot;
  if (std::ranges::count(run.transports, TransportKind::net_ib, &Transport::kind) == 0) return std::nullopt;
  return std::ranges::count(run.nic_link_layers, "IB") == 0 && !run.nics.empty() ? healthy::Fabric::roce
                                                                                 : healthy::Fabric::ib;
}

/// On one node, unknown links count as the slowest. On several, they are taken to keep up with the NICs.
hardware::LinkBudget stand_in_links(const Result& result, const Run& run) {
  if (uses_amd_gpus(result, run)) return hardware::parse_link("448").value();
  return hardware::parse_link(run.nodes > 1 ? "nvlink5" : "pcie3").value();
}

}  // namespace

std::optional<MissingFact> why_no_model(const Run& run) {
  if (family_of(run.library) == LibraryFamily::own_kernel)
    return MissingFact{"there is no healthy figure for commroof's kernel",
                       "Measure NCCL to judge the hardware."};
  if (label_value(run, kEpilogueLabel))
    return MissingFact{"there is no healthy figure for an all-reduce with an RMSNorm",
                       "Measure without --rmsnorm to judge the hardware."};
  if (run.medium != Medium::gpus || family_of(run.library) == LibraryFamily::mscclpp ||
      tool_of(run) == Tool::tp_latency) {
    return MissingFact{fmt::format("the healthy figures are for NCCL's bandwidth tests, not for {}",
                                   run.tool.value_or("this tool"))};
  }
  if (!run.collective) return MissingFact{"the collective is unknown", "Name it with --collective."};
  if (!healthy::has_model(*run.collective)) {
    return MissingFact{fmt::format("there is no healthy figure for {}", name_of(*run.collective)),
                       "Run all_reduce to judge the hardware."};
  }
  if (!run.ranks) return MissingFact{"the number of ranks is unknown", "Give it with --ranks."};
  if (label_value(run, "algo") || label_value(run, "proto"))
    return MissingFact{"there is no healthy figure for a pinned algorithm or protocol"};
  if (!run.nodes)
    return MissingFact{"the number of nodes is unknown",
                       "Give it with --nodes, or keep the device list in the log."};
  return std::nullopt;
}

std::optional<RunModel> model_of(const Result& result, const Run& run) {
  if (why_no_model(run) || run.ranks < 2 || run.ranks < run.nodes) return std::nullopt;
  const hardware::GpuSpec* const gpu = gpu_spec(result, run);
  const auto inside = gpu_link_budget(result, run);
  const hardware::LinkBudget links = inside ? *inside : stand_in_links(result, run);
  const healthy::LinkFamily family =
      links.kind == hardware::LinkBudget::Kind::other && uses_amd_gpus(result, run)
          ? healthy::LinkFamily::xgmi
          : healthy::family_of(links, gpu);
  const Setting* const algo = find_setting(run, "NCCL_ALGO");
  healthy::Setup setup{
      .collective = run.collective.value(),
      .ranks = run.ranks.value(),
      .nodes = run.nodes.value(),
      .family = family,
      .link_gbs = links.line_gbs,
      .has_nvls = inside && should_use_nvls(run) && gains_from_nvls(family, ranks_per_node(run).value(), gpu),
      .launch = run.launch,
      .gpus_per_thread = std::max(run.gpus_per_thread.value_or(1), 1),
      .uses_ring_only = algo != nullptr && forces_ring(*algo)};
  if (!(setup.link_gbs > 0)) return std::nullopt;
  if (setup.nodes == 1) return RunModel{setup, inside.has_value()};
  constexpr double kOneSlowNicGbs = 12;
  const auto nics = link_budget(result, run);
  setup.nic_gbs =
      nics ? hardware::gbs_through_nics(*nics, ranks_per_node(run).value_or(1), gpu_pcie_budget(result, run))
           : kOneSlowNicGbs;
  setup.fabric = fabric_of(run);
  return RunModel{setup, nics.has_value()};
}

}  // namespace commroof::analysis
