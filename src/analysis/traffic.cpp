#include "analysis/traffic.hpp"

#include <algorithm>

#include "util/text.hpp"

namespace commroof::analysis {
namespace {

/// LL sends 8 bytes of data in 16, and LL128 120 in 128.
std::optional<double> protocol_overhead(std::string_view protocol) {
  if (protocol == "SIMPLE" || protocol == "DIRECT") return 1;
  if (protocol == "LL") return 2;
  if (protocol == "LL128") return 128.0 / 120;
  return std::nullopt;
}

/// Each GPU feeds all of its data to the switch. In an all-reduce it then multicasts its reduced share too.
double through_switch(Collective collective, double ranks) {
  return collective == Collective::all_reduce ? 1 + (1 / ranks) : 1;
}

std::optional<double> within_node(Collective collective, std::string_view algorithm, double ranks) {
  if (algorithm == "RING" || algorithm == "TWO_SHOT") return traits(collective).bus_factor(ranks);
  if (algorithm == "ONE_SHOT") return ranks - 1;
  if (algorithm == "NVLS") return through_switch(collective, ranks);
  // Inside a node the tree is a chain, whose inner GPUs pass the data both up and down.
  if (algorithm == "TREE") return ranks > 2 ? 2 : 1;
  return std::nullopt;
}

std::optional<double> between_nodes(Collective collective, std::string_view algorithm, double ranks,
                                    double nodes) {
  if (algorithm == "RING" || algorithm == "PAT") return traits(collective).bus_factor(ranks);
  // Two trees carry half of the data each.
  if (algorithm == "TREE" || algorithm == "NVLS_TREE") return std::min(nodes / 2, 2.0);
  if (algorithm == "NVLS" || algorithm.starts_with("COLLNET")) return 1;
  return std::nullopt;
}

/// Kernels such as AllReduce_AGxLL_R, whose names say how they work: LL is one shot with flags in the data,
/// and MC is multicast through the switch.
std::optional<double> symmetric_kernel(Collective collective, std::string_view kernel, double ranks) {
  if (contains(kernel, "Rail")) return std::nullopt;
  const bool multicast = contains(kernel, "MC");
  const double usual = multicast ? through_switch(collective, ranks) : traits(collective).bus_factor(ranks);
  if (!contains(kernel, "LL")) return usual;
  if (collective != Collective::all_reduce) return 2 * usual;
  return 2 * (multicast ? ranks : ranks - 1);
}

std::optional<double> direct_sends(Collective collective, double ranks, double nodes) {
  const CollectiveTraits& kind = traits(collective);
  if (collective == Collective::alltoallv) return std::nullopt;
  if (nodes == 1) return kind.bus_factor(ranks);
  const double per_node = ranks / nodes;
  if (collective == Collective::alltoall) return per_node * (ranks - per_node) / ranks;
  if (kind.is_rooted()) return (ranks - per_node) / ranks;
  return collective == Collective::sendrecv ? std::optional(1.0) : std::nullopt;
}

}  // namespace

std::optional<double> traffic_multiple(Collective collective, const Choice& choice, int ranks, int nodes) {
  if (ranks < 2) return std::nullopt;
  if (traits(collective).point_to_point) return direct_sends(collective, ranks, nodes);
  if (!choice.algorithm) return std::nullopt;
  const std::string_view algorithm = *choice.algorithm;
  if (is_symmetric_kernel(choice)) {
    return nodes == 1 ? symmetric_kernel(collective, algorithm, ranks) : std::nullopt;
  }
  const auto payload = nodes == 1 ? within_node(collective, algorithm, ranks)
                                  : between_nodes(collective, algorithm, ranks, nodes);
  const auto overhead = protocol_overhead(choice.protocol.value_or(""));
  return payload && overhead ? std::optional(*payload * *overhead) : std::nullopt;
}

std::optional<double> link_gbs(const Run& run, const Point& point) {
  if (!run.collective || !run.ranks || !run.nodes ||
      (run.medium != Medium::gpus && run.medium != Medium::shared_gpu))
    return std::nullopt;
  // These libraries' kernels move data in ways of their own.
  if (run.library.name == kMscclppName || run.library.name == kMscclName) return std::nullopt;
  const auto multiple = traffic_multiple(*run.collective, point.choice, *run.ranks, *run.nodes);
  // Tools print too few decimals for small sizes.
  const double algbw = point.algbw_gbs >= 1 ? point.algbw_gbs
                                            : bandwidth_gbs(point.bytes, point.time_us) *
                                                  traits(*run.collective).algorithm_factor(*run.ranks);
  return multiple ? std::optional(*multiple * algbw) : std::nullopt;
}

}  // namespace commroof::analysis
