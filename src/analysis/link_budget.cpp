#include "analysis/link_budget.hpp"

#include <algorithm>
#include <set>
#include <span>
#include <utility>

#include "util/text.hpp"

namespace commroof::analysis {
namespace {

using GpuList = std::vector<const Gpu*>;

struct NvLinkTotal {
  int count = 0;
  std::optional<double> signalling_gbs{};
};

NvLinkTotal nvlink_total(const Gpu& gpu) {
  NvLinkTotal own;
  for (const NvLinks& links : gpu.nvlinks) own = {own.count + links.count, links.signalling_gbs};
  return own;
}

/// Links to GPUs outside the run carry none of its data. Through a switch every peer shows all of a GPU's
/// links, so their sum is capped.
std::optional<hardware::LinkBudget> nvlink_budget_of(const Gpu& gpu, const GpuList& gpus,
                                                     const NvLinkTotal& usual) {
  const NvLinkTotal own = gpu.nvlinks.empty() ? usual : nvlink_total(gpu);
  int sum = 0;
  int widest = 0;
  for (const Gpu* peer : gpus) {
    sum += links_between(gpu, *peer);
    widest = std::max(widest, links_between(gpu, *peer));
  }
  if (!own.signalling_gbs) return std::nullopt;
  return hardware::nvlink_budget(std::min(sum, std::max(own.count, widest)), *own.signalling_gbs);
}

/// An idle GPU lowers its link's generation, but keeps its width.
std::optional<hardware::LinkBudget> pcie_budget_of(const Gpu& gpu) {
  const bool has_links_to_somewhere =
      std::ranges::any_of(gpu.nvlinks, [](const NvLinks& links) { return links.peer.empty(); });
  if (!gpu.pcie || !gpu.pcie_max || has_links_to_somewhere) return std::nullopt;
  return hardware::pcie_budget({gpu.pcie_max->generation, gpu.pcie->width});
}

std::optional<hardware::LinkBudget> worst_budget(const GpuList& gpus, const NvLinkTotal& usual,
                                                 const std::string& basis) {
  if (gpus.size() < 2) return std::nullopt;
  const bool nvlink = are_joined_by_nvlink(gpus);
  std::optional<hardware::LinkBudget> worst;
  for (const Gpu* gpu : gpus) {
    const auto budget = nvlink ? nvlink_budget_of(*gpu, gpus, usual) : pcie_budget_of(*gpu);
    if (!budget) return std::nullopt;
    if (!worst || budget->line_gbs < worst->line_gbs) worst = budget;
  }
  worst->basis = basis;
  return worst;
}

/// Gives the GPUs that the run used on the host of its first rank.
GpuList measured_gpus(const Result& result, const Run& run) {
  GpuList gpus;
  for (const Host& host : result.hosts) {
    if (!gpus.empty() || run.devices.empty() || host.name != run.devices.front().host) continue;
    for (const Gpu& gpu : host.before.gpus) {
      if (uses_gpu(run, gpu)) gpus.push_back(&gpu);
    }
  }
  return gpus;
}

/// Other tools number GPUs as they see them, so the run is taken to have used the first ones.
GpuList first_gpus(const Topology& topology, const Run& run) {
  const std::size_t count =
      std::min(static_cast<std::size_t>(std::max(ranks_per_node(run).value_or(2), 2)), topology.gpus.size());
  GpuList gpus;
  for (std::size_t i = 0; i < count; ++i) gpus.push_back(&topology.gpus[i]);
  return gpus;
}

std::optional<hardware::LinkBudget> as_assumed(std::optional<hardware::LinkBudget> budget,
                                               const std::string& basis) {
  if (!budget) return budget;
  budget->basis = basis;
  budget->assumed = true;
  return budget;
}

std::optional<hardware::LinkBudget> imported_budget(const Result& result, const Run& run) {
  const std::string name = gpu_name(result, run).value_or("");
  const hardware::GpuSpec* const spec = hardware::find_gpu(name);
  const std::vector<const Topology*> topologies = topologies_for(result, run);

  NvLinkTotal usual;
  if (spec != nullptr && spec->nvlinks > 0) usual = {spec->nvlinks, spec->nvlink_signalling_gbs};
  const Topology* status = nullptr;
  for (const Topology* topology : topologies) {
    if (topology->gpus.empty() || topology->gpus.front().uuid.empty() ||
        topology->gpus.front().nvlinks.empty())
      continue;
    status = topology;
    usual = nvlink_total(topology->gpus.front());
    for (const Gpu* gpu : first_gpus(*topology, run)) {
      if (!gpu->nvlinks.empty()) usual.count = std::min(usual.count, nvlink_total(*gpu).count);
    }
  }
  for (const Topology* topology : topologies) {
    if (!topology->shows_links || topology->gpus.size() < 2) continue;
    const GpuList gpus = first_gpus(*topology, run);
    if (auto budget = worst_budget(gpus, usual, describe_source(topology->source))) return budget;
    if (!are_joined_by_nvlink(gpus))
      return spec != nullptr ? as_assumed(hardware::pcie_budget(spec->pcie), "assumed for " + name)
                             : std::nullopt;
  }
  if (status != nullptr && usual.signalling_gbs) {
    return as_assumed(hardware::nvlink_budget(usual.count, *usual.signalling_gbs),
                      describe_source(status->source) + ", assuming that all links reach the other GPUs");
  }
  return spec != nullptr ? as_assumed(spec->link_among(ranks_per_node(run).value_or(spec->mesh_gpus)),
                                      "assumed for " + name)
                         : std::nullopt;
}

/// Counts the ports with the highest rate, each at what it can really carry.
std::optional<hardware::NodeNics> fastest_nics(const std::vector<Nic>& nics) {
  const auto rate_of = [](const Nic& nic) { return std::max(nic.gigabits, nic.usable_gigabits).value_or(0); };
  const double fastest = nics.empty() ? 0 : rate_of(std::ranges::max(nics, {}, rate_of));
  if (!(fastest > 0)) return std::nullopt;
  hardware::NodeNics all{0, 0};
  for (const Nic& nic : nics) {
    if (rate_of(nic) == fastest) all = {all.count + 1, all.gigabits + nic.usable_gigabits.value_or(fastest)};
  }
  return hardware::NodeNics{all.count, all.gigabits / all.count};
}

/// Counts the host's RDMA NICs that NCCL found, or else its Ethernet ports.
std::optional<hardware::NodeNics> nics_of(const Host& host, const Run& run) {
  std::vector<Nic> rdma;
  std::ranges::copy_if(host.nics, std::back_inserter(rdma),
                       [](const Nic& nic) { return nic.kind != kPlainEthernet; });
  if (rdma.empty()) {
    // Slingshot's ports show as Ethernet, and its plugin uses all of them. Sockets use one.
    const bool has_plugin = std::ranges::any_of(run.transports, [](const Transport& transport) {
      return transport.nic && transport.kind() != TransportKind::net_socket;
    });
    const auto ethernet = fastest_nics(host.nics);
    return ethernet && !has_plugin ? std::optional(hardware::NodeNics{1, ethernet->gigabits}) : ethernet;
  }
  std::vector<Nic> found = rdma;
  std::erase_if(found, [&](const Nic& nic) {
    return std::ranges::find(run.nics, split(nic.name, ':').front()) == run.nics.end();
  });
  return fastest_nics(found.empty() ? rdma : found);
}

/// The median keeps a host whose NIC is down from lowering what is expected.
std::optional<hardware::NodeNics> median_host_nics(const Result& result, const Run& run) {
  constexpr std::size_t kMaxHosts = 9;
  std::vector<hardware::NodeNics> all;
  for (const Host& host : std::span(result.hosts).first(std::min(result.hosts.size(), kMaxHosts))) {
    if (const auto nics = run.tool ? std::nullopt : nics_of(host, run)) all.push_back(*nics);
  }
  std::ranges::sort(all, {}, [](const hardware::NodeNics& nics) { return nics.count * nics.gigabits; });
  return all.empty() ? std::nullopt : std::optional(all[all.size() / 2]);
}

/// A job may see only some of a host's GPUs, so most hosts count as having eight.
int gpus_sharing_nics(const Result& result, const hardware::GpuSpec* of_run) {
  if (result.hosts.empty() || result.hosts.front().before.gpus.empty())
    return of_run != nullptr ? of_run->host_gpus : hardware::kUsualGpusPerHost;
  const std::vector<Gpu>& seen = result.hosts.front().before.gpus;
  const hardware::GpuSpec* const spec = hardware::find_gpu(seen.front().name);
  const bool has_small_hosts = spec != nullptr && spec->host_gpus < hardware::kUsualGpusPerHost;
  return has_small_hosts ? static_cast<int>(seen.size()) : hardware::kUsualGpusPerHost;
}

std::optional<hardware::LinkBudget> nic_budget(const Result& result, const Run& run) {
  std::optional<hardware::NodeNics> nics = hardware::parse_nics(run.given_nics.value_or(""));
  std::string basis = "--nics";
  if (!nics) {
    nics = median_host_nics(result, run);
    basis = "as the hosts list them";
  }
  for (const Topology* topology : topologies_for(result, run)) {
    if (nics) break;
    nics = fastest_nics(topology->nics);
    basis = describe_source(topology->source);
  }
  const hardware::GpuSpec* const spec = gpu_spec(result, run);
  const bool is_assumed = !nics && spec != nullptr;
  if (is_assumed) {
    nics = usual_nics(*spec, run);
    basis = fmt::format("assumed for {}{}", spec->name, spec->built_in_nics ? "" : " on AWS");
  }
  if (!nics) return std::nullopt;
  const int gpus = gpus_sharing_nics(result, spec);
  const int usable =
      hardware::nics_within_reach(nics->count, ranks_per_node(run).value_or(nics->count), gpus);
  hardware::LinkBudget budget = hardware::network_budget(usable, nics->gigabits);
  budget.assumed = is_assumed;
  budget.basis = usable < nics->count
                     ? fmt::format("{}; these ranks reach {} of the {} NICs", basis, usable, nics->count)
                     : basis;
  return budget;
}

}  // namespace

std::vector<const Topology*> topologies_for(const Result& result, const Run& run) {
  if (result.topologies.empty()) return {};
  std::vector<const Topology*> own;
  std::vector<const Topology*> loose;
  const auto name = run.devices.empty() ? std::nullopt : run.devices.front().name;
  std::set<std::string_view> files_with_runs;
  for (const Run& other : result.runs) {
    if (other.source) files_with_runs.insert(other.source->file);
  }
  for (const Topology& topology : result.topologies) {
    const bool is_other_gpu = name && !topology.gpus.empty() && !topology.gpus.front().uuid.empty() &&
                              topology.gpus.front().name != name;
    if (run.source && run.source->file == topology.source.file) own.push_back(&topology);
    if (!is_other_gpu && !files_with_runs.contains(topology.source.file)) loose.push_back(&topology);
  }
  return own.empty() ? loose : own;
}

std::optional<std::string> gpu_name(const Result& result, const Run& run) {
  Strings names;
  for (const Device& device : run.devices) {
    if (device.name) add_unique(names, *device.name);
  }
  // Some drivers print a name that says nothing, such as "Graphics Device".
  if (run.given_gpu && (names.empty() || hardware::find_gpu(names.front()) == nullptr)) return run.given_gpu;
  if (!names.empty()) return names.size() == 1 ? std::optional(names.front()) : std::nullopt;
  for (const Topology* topology : topologies_for(result, run)) {
    if (!topology->gpus.empty() && !topology->gpus.front().uuid.empty()) return topology->gpus.front().name;
  }
  return std::nullopt;
}

const hardware::GpuSpec* gpu_spec(const Result& result, const Run& run) {
  return hardware::find_gpu(gpu_name(result, run).value_or(""));
}

bool uses_amd_gpus(const Result& result, const Run& run) {
  const std::string name = gpu_name(result, run).value_or("");
  return family_of(run.library) == LibraryFamily::rccl || tool_of(run) == Tool::rccl_tests ||
         contains(name, "AMD") || contains(name, "Instinct") || name.starts_with("MI3");
}

std::optional<hardware::NodeNics> usual_nics(const hardware::GpuSpec& gpu, const Run& run) {
  // Smaller instances with the same GPUs have other NICs.
  if (ranks_per_node(run) != gpu.host_gpus) return std::nullopt;
  return run.ofi_provider && run.ofi_provider->name == kEfaProvider ? gpu.efa_nics : gpu.built_in_nics;
}

std::optional<hardware::NodeNics> fabric_nics(const Result& result, const Run& run) {
  if (run.given_nics) return hardware::parse_nics(*run.given_nics);
  return median_host_nics(result, {.tool = run.tool, .transports = run.transports});
}

bool spans_racks(const Result& result, const Run& run) {
  const int rack_gpus = run.nodes > 1 ? hardware::gpus_per_rack(gpu_name(result, run).value_or("")) : 0;
  return rack_gpus > 0 && (std::cmp_greater(hosts_of(run).size(), *run.nodes) || run.ranks > rack_gpus);
}

std::optional<int> ranks_per_node(const Run& run) {
  return run.ranks && run.nodes > 0 ? std::optional(((*run.ranks - 1) / *run.nodes) + 1) : std::nullopt;
}

int lost_nvlinks(const Gpu& gpu) {
  const hardware::GpuSpec* const spec = hardware::find_gpu(gpu.name);
  if (spec == nullptr || spec->has_optional_nvlinks) return 0;
  return std::max(spec->nvlinks - nvlink_total(gpu).count, 0);
}

bool budget_lacks_nvlinks(const Result& result, const Run& run) {
  const GpuList gpus = measured_gpus(result, run);
  return gpus.size() > 1 && std::ranges::any_of(gpus, [](const Gpu* gpu) { return lost_nvlinks(*gpu) > 0; });
}

std::optional<hardware::LinkBudget> gpu_link_budget(const Result& result, const Run& run) {
  if (auto given = hardware::parse_link(run.given_link.value_or(""))) {
    given->basis = "--link";
    return given;
  }
  auto budget = worst_budget(measured_gpus(result, run), {}, std::string(kMeasuredBasis));
  return budget ? budget : imported_budget(result, run);
}

std::optional<hardware::LinkBudget> link_budget(const Result& result, const Run& run) {
  if (run.medium.value_or(Medium::gpus) != Medium::gpus || !run.nodes || run.ranks == 1) return std::nullopt;
  if (run.nodes == 1) return gpu_link_budget(result, run);
  return spans_racks(result, run) ? std::nullopt : nic_budget(result, run);
}

std::optional<hardware::LinkBudget> gpu_pcie_budget(const Result& result, const Run& run) {
  const hardware::GpuSpec* const spec = gpu_spec(result, run);
  if (spec != nullptr && spec->pcie.generation == 0) return std::nullopt;
  if (spec != nullptr && spec->is_integrated) return hardware::pcie_budget(spec->pcie);
  // This takes what the GPU and its slot can do, so that a link which has trained down stays a fault.
  if (const GpuList gpus = measured_gpus(result, run); !gpus.empty() && gpus.front()->pcie_max)
    return hardware::pcie_budget(*gpus.front()->pcie_max);
  return spec != nullptr ? hardware::pcie_budget(spec->pcie) : std::nullopt;
}

std::optional<double> share_of(std::optional<double> link_gbs,
                               const std::optional<hardware::LinkBudget>& budget) {
  return link_gbs && budget && budget->line_gbs > 0 ? std::optional(*link_gbs / budget->line_gbs)
                                                    : std::nullopt;
}

}  // namespace commroof::analysis
