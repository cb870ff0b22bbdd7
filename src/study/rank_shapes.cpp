#include "study/rank_shapes.hpp"

#include "util/error.hpp"

namespace commroof::study {
namespace {

/// On one GPU or on this host's CPUs there can be more ranks than the layout starts with.
int max_per_node(const supervisor::Layout& whole) {
  const bool is_elastic =
      whole.cluster ? whole.medium == Medium::host_memory && whole.nodes == 1 : whole.medium != Medium::gpus;
  return is_elastic ? std::max(supervisor::kMaxSharingRanks, whole.ranks) : whole.ranks / whole.nodes;
}

std::optional<supervisor::Layout> part_of(supervisor::Layout layout, int nodes, int per_node) {
  if (nodes == layout.nodes && per_node * nodes == layout.ranks) return layout;
  if (nodes > layout.nodes || per_node > max_per_node(layout) || nodes * per_node < 2) return std::nullopt;
  if (layout.cluster) {
    supervisor::Cluster& cluster = *layout.cluster;
    if (!cluster.sets_count() || (nodes < layout.nodes && !cluster.sets_hosts())) return std::nullopt;
    cluster.per_node = per_node;
    cluster.hosts.resize(std::min(cluster.hosts.size(), static_cast<std::size_t>(nodes)));
  } else if (layout.medium == Medium::gpus) {
    layout.gpus.resize(static_cast<std::size_t>(per_node));
  }
  layout.nodes = nodes;
  layout.ranks = nodes * per_node;
  return layout;
}

}  // namespace

std::vector<supervisor::Layout> layouts_of(const RankShape& shape, const supervisor::Layout& whole) {
  const int usual = whole.ranks / whole.nodes;
  std::vector<supervisor::Layout> layouts;
  const auto add = [&](int nodes, int per_node) {
    if (auto part = part_of(whole, nodes, per_node)) layouts.push_back(std::move(*part));
  };
  if (shape.kind == RankShape::Kind::all) return {whole};
  if (shape.kind == RankShape::Kind::grid) add(shape.count, shape.per_node.value_or(usual));
  if (shape.kind == RankShape::Kind::count && shape.count <= max_per_node(whole)) add(1, shape.count);
  if (shape.kind == RankShape::Kind::count && layouts.empty() && shape.count % usual == 0)
    add(shape.count / usual, usual);
  if (shape.kind != RankShape::Kind::each) return layouts;
  const int max = whole.medium == Medium::shared_gpu && !whole.cluster ? supervisor::kMaxSharingRanks : usual;
  for (int ranks = 2; ranks < max; ranks += 2) add(1, ranks);
  for (int nodes = 1; nodes < whole.nodes; nodes *= 2) add(nodes, max);
  add(whole.nodes, max);
  return layouts;
}

supervisor::Layout layout_for_tp(const supervisor::Layout& whole, int tp_size) {
  if (whole.medium == Medium::time_sliced_gpu)
    throw MeasurementError(
        "the ranks would time-slice one GPU, so the timings would mean nothing. Use several GPUs, or NCCL "
        "2.30.3 or later, whose ranks can run on one GPU at the same time. Under a launcher they also need "
        "MPS.");
  if (tp_size == whole.ranks) return whole;
  const std::vector<supervisor::Layout> parts = layouts_of({RankShape::Kind::count, tp_size}, whole);
  if (parts.empty())
    throw InputError(fmt::format("--tp: TP {} does not fit the {} ranks here.", tp_size, whole.ranks));
  return parts.front();
}

std::optional<supervisor::Layout> layout_for_group(const supervisor::Layout& whole, int ranks,
                                                   std::optional<int> hosts) {
  if (hosts > 0) return ranks % *hosts == 0 ? part_of(whole, *hosts, ranks / *hosts) : std::nullopt;
  if (ranks == whole.ranks) return whole;
  const std::vector<supervisor::Layout> parts = layouts_of({RankShape::Kind::count, ranks}, whole);
  return parts.empty() ? std::nullopt : std::optional(parts.front());
}

std::string describe_misfit(const supervisor::Layout& whole) {
  return fmt::format("such a group cannot be formed on {} with up to {}{}", counted(whole.nodes, "host"),
                     counted(max_per_node(whole), "rank"), whole.nodes > 1 ? " each" : "");
}

std::string describe_shape(const RankShape& shape) {
  if (shape.kind != RankShape::Kind::grid) return counted(shape.count, "rank");
  return fmt::format("{} of {}", counted(shape.count, "node"),
                     shape.per_node ? counted(*shape.per_node, "GPU") : "all GPUs");
}

}  // namespace commroof::study
