#include "analysis/link_traffic.hpp"

#include <algorithm>

#include "util/text.hpp"

namespace commroof::analysis {
namespace {

/// LL sends 8 bytes of data in 16, and LL128 120 in 128.
double protocol_overhead(Protocol protocol) {
  if (protocol == Protocol::ll) return 2;
  return protocol == Protocol::ll128 ? 128.0 / 120 : 1;
}

/// Each GPU feeds all of its data to the switch. In an all-reduce it then multicasts its reduced share too.
double through_switch(Collective collective, double ranks) {
  return collective == Collective::all_reduce ? 1 + (1 / ranks) : 1;
}

std::optional<double> within_node(Collective collective, AlgorithmKind algorithm, double ranks) {
  if (algorithm == AlgorithmKind::ring || algorithm == AlgorithmKind::two_shot)
    return traits(collective).bus_factor(ranks);
  if (algorithm == AlgorithmKind::one_shot) return ranks - 1;
  if (algorithm == AlgorithmKind::nvls) return through_switch(collective, ranks);
  // Inside a node the tree is a chain, whose inner GPUs pass the data both up and down.
  if (algorithm == AlgorithmKind::tree) return ranks > 2 ? 2 : 1;
  return std::nullopt;
}

std::optional<double> between_nodes(Collective collective, AlgorithmKind algorithm, double ranks,
                                    double nodes) {
  if (algorithm == AlgorithmKind::ring || algorithm == AlgorithmKind::pat)
    return traits(collective).bus_factor(ranks);
  // Two trees carry half of the data each.
  if (algorithm == AlgorithmKind::tree || algorithm == AlgorithmKind::nvls_tree)
    return std::min(nodes / 2, 2.0);
  if (algorithm == AlgorithmKind::nvls || algorithm == AlgorithmKind::collnet) return 1;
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
  const AlgorithmKind algorithm = algorithm_of(choice);
  if (algorithm == AlgorithmKind::symmetric) {
    return nodes == 1 ? symmetric_kernel(collective, *choice.algorithm, ranks) : std::nullopt;
  }
  const auto payload = nodes == 1 ? within_node(collective, algorithm, ranks)
                                  : between_nodes(collective, algorithm, ranks, nodes);
  const auto protocol = protocol_of(choice);
  return payload && protocol
             ? std::optional(*payload * choice.wire_factor.value_or(protocol_overhead(*protocol)))
             : std::nullopt;
}

std::optional<double> link_gbs(const Run& run, const Point& point) {
  if (!run.collective || !run.ranks || !run.nodes ||
      (run.medium != Medium::gpus && run.medium != Medium::shared_gpu))
    return std::nullopt;
  // These libraries' kernels move data in ways of their own.
  if (family_of(run.library) == LibraryFamily::mscclpp || family_of(run.library) == LibraryFamily::msccl)
    return std::nullopt;
  const auto multiple = traffic_multiple(*run.collective, point.choice, *run.ranks, *run.nodes);
  // Tools print too few decimals for small sizes.
  const double algbw = point.algbw_gbs >= 1 ? point.algbw_gbs
                                            : bandwidth_gbs(point.bytes, point.time_us) *
                                                  traits(*run.collective).algorithm_factor(*run.ranks);
  return multiple ? std::optional(*multiple * algbw) : std::nullopt;
}

}  // namespace commroof::analysis
