#include "supervisor/hang.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

namespace commroof::supervisor {
namespace {

std::string name_ranks(const std::vector<int>& ranks, Strings hosts) {
  constexpr std::size_t kMaxNamed = 4;
  if (hosts.size() > kMaxNamed) {
    hosts[kMaxNamed - 1] = counted(hosts.size() - kMaxNamed + 1, "more host");
    hosts.resize(kMaxNamed);
  }
  return describe_numbers("rank", ranks) + (hosts.empty() ? "" : " on " + join_in_prose(hosts));
}

}  // namespace

std::string describe_ranks(const std::vector<int>& ranks, const Strings& hosts_by_rank) {
  Strings hosts;
  for (const int rank : ranks) {
    if (std::cmp_less(rank, hosts_by_rank.size()))
      add_unique(hosts, hosts_by_rank[static_cast<std::size_t>(rank)]);
  }
  return name_ranks(ranks, hosts);
}

std::vector<int> silent_ranks(const std::vector<Stall>& stalls) {
  std::vector<bool> has_reported(static_cast<std::size_t>(stalls.front().job_ranks));
  for (const Stall& stall : stalls) {
    for (int rank = stall.first_rank;
         rank < std::min(stall.first_rank + stall.ranks, stalls.front().job_ranks); ++rank)
      has_reported[static_cast<std::size_t>(rank)] = true;
  }
  std::vector<int> silent;
  for (std::size_t rank = 0; rank < has_reported.size(); ++rank) {
    if (!has_reported[rank]) silent.push_back(static_cast<int>(rank));
  }
  return silent;
}

Failure explain_hang(std::vector<Stall> stalls, const Strings& hosts_by_rank, Seconds timeout) {
  std::ranges::sort(stalls, {}, [](const Stall& stall) { return std::tuple(stall.phase, stall.first_rank); });
  const Stall& first = stalls.front();
  if (const std::vector<int> silent = silent_ranks(stalls); !silent.empty()) {
    const auto rank = static_cast<std::size_t>(silent.front());
    const bool knows_host = rank < hosts_by_rank.size() && !hosts_by_rank[rank].empty();
    return {
        Failure::Kind::hung,
        fmt::format("{} gave no sign of life, while the others made no progress for {:g} s in {}. A process "
                    "that is silent failed to start, is frozen, or is on a host that cannot be reached.",
                    describe_ranks(silent, hosts_by_rank), timeout.count(), first.activity),
        silent.front(), knows_host ? std::optional(hosts_by_rank[rank]) : std::nullopt, first.activity};
  }
  Strings hosts;
  std::vector<int> suspects;
  for (const Stall& stall : stalls) {
    if (stall.phase != first.phase) break;
    for (int i = 0; i < stall.ranks; ++i) suspects.push_back(stall.first_rank + i);
    add_unique(hosts, stall.host);
  }
  const bool stands_out = stalls.back().phase != first.phase;
  Failure failure{
      Failure::Kind::hung,
      fmt::format("{}, while {}: no progress for {:g} s. {} {}{} If this is merely slow, raise --timeout.",
                  name_ranks(suspects, hosts), first.activity, timeout.count(),
                  suspects.size() == 1 ? "It was" : "They were", describe_phase(first.phase),
                  stands_out ? fmt::format(", and the others were {}.", describe_phase(stalls.back().phase))
                             : ". No rank stands out, so look at the network, the links and the library.")};
  failure.activity = first.activity;
  if (stands_out) {
    failure.rank = first.first_rank;
    failure.host = first.host;
  }
  return failure;
}

}  // namespace commroof::supervisor
