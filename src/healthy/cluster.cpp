#include "healthy/cluster.hpp"

#include "healthy/model.hpp"
#include "util/error.hpp"

namespace commroof::healthy {
namespace {

int rounded_up_quotient(int dividend, int divisor) { return ((dividend - 1) / divisor) + 1; }

int count_hosts(const ClusterDescription& described) {
  const hardware::GpuSpec& gpu = *described.gpu;
  const int hosts = described.hosts.value_or(rounded_up_quotient(described.ranks, gpu.host_gpus));
  if (hosts > described.ranks) {
    throw InputError(
        fmt::format("{} ranks cannot fill {} nodes. --ranks counts the GPUs of all nodes together.",
                    described.ranks, hosts));
  }
  if (described.ranks % hosts != 0) {
    throw InputError(fmt::format("{} ranks do not divide evenly among {} nodes. Change --ranks or --nodes.",
                                 described.ranks, hosts));
  }
  if (described.ranks / hosts > gpu.max_host_gpus) {
    throw InputError(fmt::format("a node has at most {}, so {} ranks need at least {} nodes.",
                                 counted(gpu.max_host_gpus, gpu.name + " GPU"), described.ranks,
                                 rounded_up_quotient(described.ranks, gpu.max_host_gpus)));
  }
  if (described.gpus_per_thread > described.ranks / hosts) {
    throw InputError(fmt::format("a thread cannot launch on {} GPUs, because each node runs only {}.",
                                 described.gpus_per_thread, counted(described.ranks / hosts, "rank")));
  }
  return hosts;
}

/// The hosts of a rack are one node, unless they are said to use their NICs although one rack would hold
/// them.
int count_nodes(const ClusterDescription& described, int hosts) {
  const int rack_gpus = described.gpu->rack_gpus;
  if (rack_gpus == 0) return hosts;
  const int racks = rounded_up_quotient(hosts, rack_gpus / described.gpu->max_host_gpus);
  return racks == 1 && described.nics ? hosts : racks;
}

hardware::LinkBudget links_among(const ClusterDescription& described, int ranks_per_node) {
  if (described.link) {
    require_possible_link(*described.link, *described.gpu, ranks_per_node);
    return *described.link;
  }
  // A rank sends to one peer only, and in a mesh that leaves its other links idle.
  return described.gpu->link_among(described.collective == Collective::sendrecv ? 2 : ranks_per_node);
}

}  // namespace

void require_possible_link(const hardware::LinkBudget& given, const hardware::GpuSpec& gpu, int ranks) {
  using Kind = hardware::LinkBudget::Kind;
  if (given.kind == Kind::other) return;
  if (given.kind == Kind::pcie) {
    if (const auto own = hardware::pcie_budget(gpu.pcie); !own || given.line_gbs > own->line_gbs) {
      throw InputError(fmt::format("--link: {} GPUs cannot use {}. They have {}.", gpu.name, given.links,
                                   own.value_or(gpu.link()).links));
    }
    return;
  }
  const hardware::LinkBudget own = gpu.bridge().value_or(gpu.link());
  if (own.kind != Kind::nvlink) throw InputError(fmt::format("--link: {} GPUs have no NVLink.", gpu.name));
  if (given.line_gbs > own.line_gbs || given.nvlink_generation != own.nvlink_generation) {
    throw InputError(fmt::format("--link: {} GPUs have {} that carry {} together. Pass --link {}.", gpu.name,
                                 own.links, format_bandwidth(own.line_gbs), hardware::link_option(own)));
  }
  if (gpu.bridge() && ranks > gpu.bridge_gpus) {
    throw InputError(
        fmt::format("--link: a bridge joins only {} {} GPUs, so {} of them communicate at the speed of PCIe. "
                    "Leave out --link.",
                    gpu.bridge_gpus, gpu.name, ranks));
  }
}

Cluster resolve(const ClusterDescription& described) {
  const hardware::GpuSpec& gpu = *described.gpu;
  if (!has_model(described.collective)) {
    throw InputError(
        fmt::format("there is no model of {}, because its traffic depends on more than its size.",
                    name_of(described.collective)));
  }
  const int hosts = count_hosts(described);
  const int nodes = count_nodes(described, hosts);
  const int ranks_per_node = rounded_up_quotient(described.ranks, nodes);
  Cluster cluster{&gpu, hosts, links_among(described, ranks_per_node), {}, described.link.has_value()};
  const LinkFamily family = family_of(cluster.links, &gpu);
  cluster.setup = {.collective = described.collective,
                   .ranks = described.ranks,
                   .nodes = nodes,
                   .family = family,
                   .link_gbs = cluster.links.line_gbs,
                   .has_nvls = gains_from_nvls(family, ranks_per_node, &gpu),
                   .launch = described.launch,
                   .gpus_per_thread = described.gpus_per_thread};
  if (nodes == 1) return cluster;

  auto nics = described.fabric == Fabric::efa ? gpu.efa_nics : gpu.built_in_nics;
  if (described.nics) nics = described.nics;
  if (!nics) {
    throw InputError(
        fmt::format("the NICs set the speed of {} GPUs on {} nodes. Give those of one node with --nics, as "
                    "in --nics 8x400 for eight NICs of 400 Gb/s.",
                    described.ranks, hosts));
  }
  const int ranks_per_host = described.ranks / hosts;
  const int usable = hardware::nics_within_reach(nics->count, ranks_per_host, gpu.host_gpus);
  cluster.nics = hardware::network_budget(usable, nics->gigabits);
  const double host_gbs =
      hardware::gbs_through_nics(*cluster.nics, ranks_per_host, hardware::pcie_budget(gpu.pcie));
  cluster.setup.nic_gbs = host_gbs * hosts / nodes;
  cluster.setup.hosts_per_node = hosts / nodes;
  cluster.setup.fabric = described.fabric;
  return cluster;
}

}  // namespace commroof::healthy
