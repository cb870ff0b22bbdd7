#include "supervisor/hang.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

namespace commroof::supervisor {
namespace {

std::string name_ranks(const std::vector<int>& ranks, const Strings& hosts) {
  return describe_numbers("rank", ranks) + (hosts.empty() ? "" : " on " + name_some(hosts, 4));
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
    return {Failure::Kind::hung,
            fmt::format("{} gave no sign of life, and the other ranks timed out after {:g} s while {}. Check "
                        "that the process started, that it is not frozen, and that its host can be reached.",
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
  const std::string others =
      stands_out ? "and the other ranks were " + std::string(describe_phase(stalls.back().phase))
                 : "so no single rank stands out: check the network, the links and the library";
  return {
      Failure::Kind::hung,
      fmt::format("{} hung for {:g} s while {}. {} {}, {}. If the operation is only slow, raise --timeout.",
                  name_ranks(suspects, hosts), timeout.count(), first.activity,
                  suspects.size() == 1 ? "It was" : "They were", describe_phase(first.phase), others),
      stands_out ? std::optional(first.first_rank) : std::nullopt,
      stands_out ? std::optional(first.host) : std::nullopt, first.activity};
}

}  // namespace commroof::supervisor
