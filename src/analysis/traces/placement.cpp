#include "analysis/traces/placement.hpp"

#include <algorithm>
#include <set>

#include "util/rank_list.hpp"

namespace commroof::analysis {

RankPlacement::RankPlacement(const TracedJob& job) : job_(job) {
  std::set<std::optional<int>> devices;
  std::set<std::optional<std::string>> hosts;
  for (const TracedRank& rank : job.ranks) {
    if (rank.rank && rank.host) hosts_[*rank.rank] = *rank.host;
    if (rank.device) devices.insert(rank.device);
    hosts.insert(rank.host);
  }
  const int ranks = job.world_size.value_or(static_cast<int>(job.ranks.size()));
  const bool has_all = std::ssize(job.ranks) == ranks;
  is_on_one_host_ = job.given_nodes ? job.given_nodes == 1 : has_all && hosts.size() == 1 && *hosts.begin();
  may_share_a_gpu_ = job.shares_gpu == true;
  if (job.given_nodes > 0) {
    ranks_per_host_ = ((ranks - 1) / *job.given_nodes) + 1;
    return;
  }
  // Each process sees one GPU both when a scheduler binds it to its own, and when all share the only one.
  may_share_a_gpu_ = job.shares_gpu.value_or(job.visible_gpus == 1 && ranks > 1 &&
                                             hosts.size() < job.ranks.size() + (has_all ? 0 : 1));
  if (job.visible_gpus > 1)
    ranks_per_host_ = has_all && devices.size() > 1 ? static_cast<int>(devices.size()) : job.visible_gpus;
}

std::optional<int> RankPlacement::nodes_of(const TracedTransfer& transfer) const {
  if (transfer.nodes && job_.shares_gpu != true) return transfer.nodes;
  if (may_share_a_gpu_) return std::nullopt;
  if (is_on_one_host_) return 1;
  const std::vector<int> members = unpack_ranks(transfer.members.value_or(""));
  if (members.empty()) {
    if (!ranks_per_host_ || !transfer.ranks || transfer.ranks != job_.world_size) return std::nullopt;
    return ((*transfer.ranks - 1) / *ranks_per_host_) + 1;
  }
  if (!job_.given_nodes && std::ranges::all_of(members, [&](int rank) { return hosts_.contains(rank); })) {
    std::set<std::string_view> hosts;
    for (const int rank : members) hosts.insert(hosts_.at(rank));
    return static_cast<int>(hosts.size());
  }
  if (!ranks_per_host_) return std::nullopt;
  // Launchers fill one host after the other.
  std::set<int> hosts;
  for (const int rank : members) hosts.insert(rank / *ranks_per_host_);
  return static_cast<int>(hosts.size());
}

MissingFact RankPlacement::what_is_missing() const {
  if (job_.shares_gpu == true) {
    return {"the ranks share a GPU, so their data crossed no link",
            "commroof run --from compares them with the same calls on the idle GPU."};
  }
  if (may_share_a_gpu_) {
    return {
        "each rank sees only one GPU, so the traces do not show whether they shared it or used several hosts",
        "If each rank had a GPU of its own, give the number of hosts with --nodes."};
  }
  return {"the traces do not show which ranks share a host", "Give the number of hosts with --nodes."};
}

}  // namespace commroof::analysis
