#include "timeline/stragglers.hpp"

#include <algorithm>
#include <functional>
#include <set>

#include "stats/difference.hpp"
#include "stats/quantiles.hpp"
#include "timeline/kernel_times.hpp"

namespace commroof::timeline {
namespace {

constexpr std::size_t kRoundsWithoutSteps = 8;
/// Shares of a round. Healthy GPUs of one kind differ by about as much.
constexpr double kMinDelay = 0.03;
constexpr double kMinCost = 0.02;

/// Compares the ranks of one stage.
class PeerComparison {
 public:
  PeerComparison(const MatchedJob& job, const RoundSplits& splits, std::vector<std::size_t> ranks)
      : job_(job), splits_(splits), ranks_(std::move(ranks)), rounds_(splits[ranks_.front()].size()) {
    std::ranges::sort(ranks_, {},
                      [&](std::size_t rank) { return std::pair(total(rank, &TimeSplit::own_us), rank); });
    typical_ = ranks_[(ranks_.size() - 1) / 2];
    const KernelTimes typical_kernels(job, typical_);
    std::vector<double> usual_us;
    std::vector<double> lengths;
    for (std::size_t round = 0; round < rounds_; ++round) {
      std::vector<double> times;
      times.reserve(ranks_.size());
      for (const std::size_t rank : ranks_) times.push_back(splits[rank][round].own_us());
      usual_us.push_back(stats::lower_median(std::move(times)));
      lengths.push_back(splits[typical_][round].total_us());
    }
    round_us_ = job.timelines.front().has_clock() ? stats::mean(lengths) : stats::lower_median(lengths);
    for (const std::size_t rank : ranks_) {
      Peer& peer = peers_[rank];
      peer.kernels = KernelTimes(job, rank).against(typical_kernels);
      // A kernel of NCCL's that waits beside compute slows that down, which makes the victims look busy.
      const double less_hidden_us = -more(rank, &TimeSplit::hidden_us);
      peer.spared_us = std::clamp(less_hidden_us, 0.0, peer.kernels.saved_us);
      for (std::size_t round = 0; round < rounds_; ++round) {
        peer.delays_us.push_back(splits[rank][round].own_us() - usual_us[round] +
                                 (peer.spared_us / static_cast<double>(rounds_)));
      }
    }
  }

  [[nodiscard]] std::vector<Straggler> stragglers() const {
    std::set<std::size_t> late;
    for (const auto& [rank, peer] : peers_) {
      if (lasting_delay_us(peer, peer.delays_us) >= kMinDelay * round_us_) late.insert(rank);
    }
    if (late.empty()) return {};
    // Without the late ranks, each round would still wait for the slowest of the others.
    std::vector<double> jitter_us(rounds_);
    for (const auto& [rank, peer] : peers_) {
      for (std::size_t round = 0; round < rounds_ && !late.contains(rank); ++round)
        jitter_us[round] = std::max(jitter_us[round], peer.delays_us[round]);
    }
    const double waited_us = longest_wait_for(late);
    std::vector<Straggler> found;
    for (const std::size_t rank : late) {
      std::vector<double> costs_us = peers_.at(rank).delays_us;
      for (std::size_t round = 0; round < rounds_; ++round)
        costs_us[round] = std::max(costs_us[round] - jitter_us[round], 0.0);
      const double cost_us = stats::mean(costs_us) * static_cast<double>(rounds_);
      const bool stands_out = lasting_delay_us(peers_.at(rank), costs_us) >=
                              std::max(kMinCost * round_us_, stats::mean(jitter_us));
      if (stands_out && waited_us >= cost_us / 4) found.push_back(describe(rank, cost_us));
    }
    return found;
  }

 private:
  struct Peer {
    KernelComparison kernels{};
    double spared_us = 0;
    std::vector<double> delays_us{};
  };

  /// The mean delay of a round, without the longest one: that may be an accident, however long it is.
  [[nodiscard]] double lasting_delay_us(const Peer& peer, std::vector<double> delays_us) const {
    auto first = std::ranges::max_element(delays_us);
    auto end = std::next(first);
    if (job_.steps < 2) {
      // Kernels that are all slower are evidence enough, though the others wait only at the end of the step.
      if (peer.kernels.slowdown > 1 + (2 * kMinDelay)) return stats::mean(delays_us);
      // These rounds are cut at arbitrary times, so one delay may run through several.
      const auto is_late = [&](double delay_us) { return delay_us >= kMinDelay * round_us_; };
      if (std::ranges::count_if(delays_us, is_late) * 4 > std::ssize(delays_us) * 3)
        return stats::mean(delays_us);
      while (first != delays_us.begin() && is_late(*std::prev(first))) --first;
      end = std::find_if_not(end, delays_us.end(), is_late);
    }
    delays_us.erase(first, end);
    return delays_us.empty() ? 0 : stats::mean(delays_us);
  }

  [[nodiscard]] double total(std::size_t rank, const auto figure) const {
    double sum = 0;
    for (const TimeSplit& split : splits_[rank]) sum += std::invoke(figure, split);
    return sum;
  }

  [[nodiscard]] double more(std::size_t rank, const auto figure) const {
    return total(rank, figure) - total(typical_, figure);
  }

  [[nodiscard]] double sum_over_calls(std::size_t rank, const auto& figure) const {
    double sum = 0;
    job_.for_each_call(rank, [&](const Call& call, const CallWait& found) { sum += figure(call, found); });
    return sum;
  }

  /// A long step alone does not show that anyone waited.
  [[nodiscard]] double longest_wait_for(const std::set<std::size_t>& late) const {
    double longest_us = 0;
    for (const std::size_t rank : ranks_) {
      const auto wait_us = [&](const Call& /*call*/, const CallWait& found) {
        return late.contains(found.late_rank) ? in_microseconds(found.wait) : 0;
      };
      if (!late.contains(rank)) longest_us = std::max(longest_us, sum_over_calls(rank, wait_us));
    }
    return longest_us;
  }

  [[nodiscard]] Straggler describe(std::size_t rank, double cost_us) const {
    constexpr std::size_t kMaxNameLength = 100;
    const double periods = job_.periods();
    const auto wait_us = [](const Call& /*call*/, const CallWait& found) {
      return in_microseconds(found.wait);
    };
    const auto alltoall_bytes = [](const Call& call, const CallWait& /*found*/) {
      return static_cast<double>(call.collective == Collective::alltoall ? call.bytes.value_or(0) : 0);
    };
    Straggler straggler{.index = rank,
                        .cost_us = cost_us / periods,
                        .wait_us = sum_over_calls(rank, wait_us) / periods,
                        .typical_wait_us = sum_over_calls(typical_, wait_us) / periods};
    if (const double usual = sum_over_calls(typical_, alltoall_bytes); usual > 0)
      straggler.alltoall_factor = sum_over_calls(rank, alltoall_bytes) / usual;
    if (!job_.timelines[rank].has_clock()) return straggler;
    const Peer& peer = peers_.at(rank);
    const double idle_us = more(rank, &TimeSplit::late_launches_us);
    const double compute_us = peer.spared_us + more(rank, &TimeSplit::all_compute_us);
    straggler.more_idle_us = std::max(idle_us, 0.0) / periods;
    straggler.more_compute_us = std::max(compute_us, 0.0) / periods;
    const double significant_us = std::min(cost_us / 3, kMinDelay * round_us_ * static_cast<double>(rounds_));
    if (compute_us >= significant_us) straggler.cause = DelayCause::gpu;
    // A late rank runs its kernels in other company, which can slow them. No slow GPU makes its CPU late.
    if (idle_us >= std::max(significant_us, compute_us / 2)) straggler.cause = DelayCause::host;
    straggler.more_copy_us = std::min(peer.kernels.more_copy_us / periods, straggler.more_compute_us);
    straggler.kernel_slowdown = peer.kernels.slowdown;
    straggler.extra_kernels_us = peer.kernels.extra_us / periods;
    if (peer.kernels.longest_extra)
      straggler.extra_kernel = printable(whole_characters(*peer.kernels.longest_extra, kMaxNameLength));
    return straggler;
  }

  const MatchedJob& job_;
  const RoundSplits& splits_;
  std::vector<std::size_t> ranks_;
  std::size_t rounds_;
  std::size_t typical_ = 0;
  double round_us_ = 0;
  std::map<std::size_t, Peer> peers_;
};

}  // namespace

std::vector<std::vector<Interval>> rounds_of(const MatchedJob& job) {
  std::vector<std::vector<Interval>> rounds(job.timelines.size());
  // Ranks start and stop their profilers at different times, so only the time that they share counts.
  std::map<std::size_t, Interval> shared;
  for (std::size_t rank = 0; rank < rounds.size(); ++rank) {
    const Nanos ahead = job.waits.clocks[rank].ahead;
    const Interval own{job.windows[rank].start - ahead, job.windows[rank].end - ahead};
    Interval& window = shared.try_emplace(job.stages.of_rank[rank], own).first->second;
    window = {std::max(window.start, own.start), std::min(window.end, own.end)};
  }
  for (std::size_t rank = 0; rank < rounds.size(); ++rank) {
    if (job.steps >= 2) {
      for (const Step& step : job.timelines[rank].steps) rounds[rank].push_back(step.time);
      continue;
    }
    const Interval window = shared.at(job.stages.of_rank[rank]);
    const Nanos length = window.length() / static_cast<Nanos>(kRoundsWithoutSteps);
    for (Nanos start = window.start + job.waits.clocks[rank].ahead;
         length > 0 && rounds[rank].size() < kRoundsWithoutSteps; start += length)
      rounds[rank].push_back({start, start + length});
  }
  return rounds;
}

RoundSplits splits_from_waits(const MatchedJob& job) {
  // The records of one call are written at different times, so all go by that of the first rank.
  const auto time_of = [&](const Channel& channel, const std::vector<std::size_t>& calls) {
    return job.timelines[channel.members.front()].calls[calls.front()].time.end;
  };
  std::vector<Nanos> times;
  for (const Channel& channel : job.channels) {
    for (const std::vector<std::size_t>& calls : channel.meetings) times.push_back(time_of(channel, calls));
  }
  RoundSplits splits(job.timelines.size());
  if (times.size() <= kRoundsWithoutSteps) return splits;
  std::ranges::sort(times);
  std::vector<Nanos> ends;
  for (std::size_t round = 1; round <= kRoundsWithoutSteps; ++round) {
    const Nanos start = ends.empty() ? times.front() : ends.back();
    ends.push_back(times[(times.size() - 1) * round / kRoundsWithoutSteps]);
    for (std::vector<TimeSplit>& own : splits)
      own.push_back({.compute_us = in_microseconds(ends.back() - start)});
  }
  for (const Channel& channel : job.channels) {
    for (const std::vector<std::size_t>& calls : channel.meetings) {
      const auto round =
          static_cast<std::size_t>(std::ranges::lower_bound(ends, time_of(channel, calls)) - ends.begin());
      for (std::size_t member = 0; member < calls.size(); ++member) {
        const double wait_us = in_microseconds(job.waits.calls[channel.members[member]][calls[member]].wait);
        splits[channel.members[member]][round].wait_us += wait_us;
        splits[channel.members[member]][round].compute_us -= wait_us;
      }
    }
  }
  return splits;
}

std::vector<Straggler> find_stragglers(const MatchedJob& job, const RoundSplits& splits) {
  std::map<std::size_t, std::vector<std::size_t>> ranks_of_stage;
  for (std::size_t rank = 0; rank < splits.size(); ++rank) {
    if (splits[rank].size() >= 2) ranks_of_stage[job.stages.of_rank[rank]].push_back(rank);
  }
  std::vector<Straggler> all;
  for (auto& [stage, ranks] : ranks_of_stage) {
    if (ranks.size() > 1)
      std::ranges::move(PeerComparison(job, splits, std::move(ranks)).stragglers(), std::back_inserter(all));
  }
  std::ranges::stable_sort(all, std::greater{}, &Straggler::cost_us);
  return all;
}

}  // namespace commroof::timeline
