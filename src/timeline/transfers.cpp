#include "timeline/transfers.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <set>

#include "stats/difference.hpp"
#include "stats/quantiles.hpp"
#include "timeline/comm_kernels.hpp"
#include "timeline/coverage.hpp"
#include "util/rank_list.hpp"

namespace commroof::timeline {
namespace {

struct CallTotals {
  std::set<std::size_t> ranks{};
  std::size_t calls = 0;
  double bytes = 0;
  double total_us = 0;
  double exposed_us = 0;
  std::vector<double> matched_us{};
  std::vector<double> unmatched_us{};
  bool sizes_vary = false;
  std::optional<Datatype> datatype{};

  void add(CallTotals& other) {
    sizes_vary = calls > 0;
    if (!datatype) datatype = other.datatype;
    ranks.merge(other.ranks);
    calls += other.calls;
    bytes += other.bytes;
    total_us += other.total_us;
    exposed_us += other.exposed_us;
    matched_us.insert(matched_us.end(), other.matched_us.begin(), other.matched_us.end());
    unmatched_us.insert(unmatched_us.end(), other.unmatched_us.begin(), other.unmatched_us.end());
  }
};

/// The channel, the collective, whether it is in a graph, and the row of its kernel unless that is NCCL's.
using CallKind = std::tuple<std::size_t, std::optional<Collective>, bool, const CommKernel*>;
using TotalsBySize = std::map<std::optional<Bytes>, CallTotals>;

std::optional<Bytes> size_of_call(const Call& call, const Group& group) {
  if (!call.bytes || !call.bytes_are_per_rank) return call.bytes;
  return group.size ? std::optional(*call.bytes * static_cast<Bytes>(*group.size)) : std::nullopt;
}

/// The two directions between a pair of ranks make one row.
std::vector<std::size_t> first_channels_of_pairs(const std::vector<Channel>& channels) {
  std::map<std::pair<std::string, std::set<std::size_t>>, std::size_t> known;
  std::vector<std::size_t> first;
  for (const Channel& channel : channels) {
    const std::size_t own = first.size();
    first.push_back(
        channel.is_point_to_point
            ? known.try_emplace({channel.group.name, {channel.members.begin(), channel.members.end()}}, own)
                  .first->second
            : own);
  }
  return first;
}

std::map<CallKind, TotalsBySize> add_up_calls(const MatchedJob& job) {
  const std::vector<std::size_t> first_channels = first_channels_of_pairs(job.channels);
  std::map<CallKind, TotalsBySize> totals;
  for (std::size_t rank = 0; rank < job.timelines.size(); ++rank) {
    const Coverage compute(intervals_of(job.timelines[rank], Activity::Kind::compute));
    job.for_each_call(rank, [&](const Call& call, const CallWait& found) {
      const std::optional<Bytes> bytes = size_of_call(call, job.channels[found.channel].group);
      const CommKernel* const other = call.kernel != nullptr && !call.kernel->is_nccl ? call.kernel : nullptr;
      CallTotals& sum = totals[{first_channels[found.channel], call.collective, call.in_graph, other}][bytes];
      const Interval transfer{call.time.start + found.wait, call.time.end};
      sum.ranks.insert(rank);
      ++sum.calls;
      if (!sum.datatype) sum.datatype = call.datatype;
      sum.bytes += static_cast<double>(bytes.value_or(0));
      sum.total_us += in_microseconds(call.time.length());
      sum.exposed_us += in_microseconds(transfer.length() - compute.within(transfer));
      (found.is_matched ? sum.matched_us : sum.unmatched_us).push_back(in_microseconds(transfer.length()));
    });
  }
  return totals;
}

/// Batches of tokens give a new size with almost every call. Those within a factor of two then share a row.
void merge_close_sizes(TotalsBySize& sizes, std::size_t members) {
  constexpr std::size_t kMaxSizes = 32;
  const bool differ_by_rank =
      std::ranges::any_of(sizes, [&](const auto& size) { return size.second.ranks.size() < members; });
  if (sizes.size() <= kMaxSizes && !differ_by_rank) return;
  TotalsBySize merged;
  for (auto& [bytes, sum] : sizes)
    merged[bytes ? std::optional(std::bit_floor(*bytes)) : std::nullopt].add(sum);
  sizes = std::move(merged);
}

/// One stall is an accident. Each member has its own time for it.
double mean_without_longest(std::vector<double> times, std::size_t members) {
  std::ranges::sort(times);
  times.resize(times.size() > members ? times.size() - members : 1);
  return stats::mean(times);
}

TracedTransfer row_of_kind(const MatchedJob& job, const CallKind& kind) {
  const auto& [index, collective, in_graph, kernel] = kind;
  const Channel& channel = job.channels[index];
  const Group& group = channel.group;
  TracedTransfer row{.description = group.description,
                     .ranks = group.size,
                     .nodes = group.nodes,
                     .collective = collective,
                     .launch = in_graph ? Launch::graph : Launch::eager,
                     .library = kernel != nullptr ? kernel->library : "NCCL",
                     .is_nccl = kernel == nullptr};
  if (!group.name.empty()) row.group = group.name;
  if (!group.members.empty()) row.members = group.members;
  if (channel.is_point_to_point) {
    const Timeline& first = job.timelines[channel.members.front()];
    std::vector<int> pair{first.identity.rank.value(),
                          channel.members.size() == 2
                              ? job.timelines[channel.members.back()].identity.rank.value()
                              : first.calls[channel.calls.front().front()].messages.front().peer};
    sort_unique(pair);
    row.members = pack_ranks(pair);
    row.ranks = 2;
  }
  return row;
}

}  // namespace

std::vector<TracedTransfer> summarize_transfers(const MatchedJob& job) {
  std::vector<TracedTransfer> rows;
  for (auto& [kind, sizes] : add_up_calls(job)) {
    const Channel& channel = job.channels[std::get<0>(kind)];
    merge_close_sizes(sizes, channel.members.size());
    for (const auto& [bytes, sum] : sizes) {
      TracedTransfer& row = rows.emplace_back(row_of_kind(job, kind));
      const double share = job.periods() * static_cast<double>(channel.members.size());
      row.traced_ranks = static_cast<int>(channel.members.size());
      if (bytes) row.bytes = static_cast<Bytes>(std::llround(sum.bytes / static_cast<double>(sum.calls)));
      row.sizes_vary = sum.sizes_vary;
      row.datatype = sum.datatype;
      row.calls = static_cast<double>(sum.calls) / share;
      row.total_us = sum.total_us / share;
      if (job.timelines.front().has_clock()) row.exposed_transfer_us = sum.exposed_us / share;
      const std::vector<double>& times_us = sum.matched_us.empty() ? sum.unmatched_us : sum.matched_us;
      row.transfer_us = stats::median(times_us);
      row.mean_transfer_us = mean_without_longest(times_us, channel.members.size());
      row.may_include_wait = sum.matched_us.empty() || !channel.is_whole;
    }
  }
  std::ranges::stable_sort(rows, std::greater{}, [](const TracedTransfer& row) {
    return std::pair(row.total_us, row.calls * static_cast<double>(row.bytes.value_or(0)));
  });
  return rows;
}

}  // namespace commroof::timeline
