#include "bench/timing.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "stats/difference.hpp"
#include "stats/quantiles.hpp"

namespace commroof::bench {
namespace {

double in_us(Seconds time) { return time.count() * 1e6; }

/// A whole round must fit in the driver's launch queue: a rank that blocks on a full queue can starve those
/// that share its GPU.
int max_batch_size(Launch launch) { return launch == Launch::graph ? 100 : 40; }

/// Returns enough operations that a batch's boundaries cost under 1% of its time.
int operations_per_batch(Seconds operation_time, Launch launch) {
  constexpr Seconds kBatchTime{1e-3};
  return static_cast<int>(std::clamp<double>(std::ceil(kBatchTime / std::max(operation_time, Seconds(1e-9))),
                                             1, max_batch_size(launch)));
}

/// Waits, and returns the times between events for every rank of the job, in microseconds.
std::vector<std::vector<double>> elapsed_by_rank(LoopRunner& runner) {
  runner.wait();
  std::vector<std::vector<double>> elapsed;
  for (const std::vector<Seconds>& of_thread : runner.gather(runner.backend().collect_elapsed())) {
    const std::size_t each = of_thread.size() / static_cast<std::size_t>(runner.local_ranks().count);
    for (std::size_t i = 0; i < of_thread.size(); ++i) {
      if (i % each == 0) elapsed.emplace_back();
      elapsed.back().push_back(in_us(of_thread[i]));
    }
  }
  return elapsed;
}

std::vector<double> max_over_ranks(std::span<const std::vector<double>> elapsed) {
  std::vector<double> longest = elapsed.front();
  for (const std::vector<double>& own : elapsed)
    std::ranges::transform(longest, own, longest.begin(), std::ranges::max);
  return longest;
}

double combine(const std::vector<double>& by_thread, Average average) {
  if (average == Average::first_rank) return by_thread.front();
  if (average == Average::mean) return stats::mean(by_thread);
  return average == Average::fastest ? std::ranges::min(by_thread) : std::ranges::max(by_thread);
}

struct BatchSamples {
  std::vector<double> seconds{};
  std::vector<double> own_enqueue_us{};
};

/// Batches run back to back. The first is not counted: it absorbs the skew with which the ranks arrive.
void sample_round(LoopRunner& runner, const std::function<Seconds()>& launch, int operations,
                  BatchSamples& samples, std::size_t batches = stats::kMinSamplesForInterval) {
  if (runner.backend().barrier_spans_groups()) runner.device_barrier();
  for (std::size_t batch = 0; batch <= batches; ++batch) {
    const Stopwatch enqueuing;
    launch();
    if (batch > 0) samples.own_enqueue_us.push_back(in_us(enqueuing.elapsed()) / operations);
    runner.backend().record_event();
  }
  // A batch ends when its slowest rank is done. Taking the longest of the ranks' own batch times would read
  // high, because a rank that finishes one batch early waits all the longer in the next.
  std::vector<std::vector<double>> elapsed = elapsed_by_rank(runner);
  for (std::vector<double>& own : elapsed) std::partial_sum(own.begin(), own.end(), own.begin());
  double start = 0;
  for (const double end : max_over_ranks(elapsed)) {
    samples.seconds.push_back((end - start) / 1e6 / operations);
    start = end;
  }
}

void summarise(LoopRunner& runner, const BatchSamples& samples, int operations, Point& point) {
  const stats::Interval interval = stats::median_interval(samples.seconds).value();
  point.time_us = in_us(Seconds(stats::median(samples.seconds)));
  point.time_low_us = in_us(Seconds(interval.low));
  point.time_high_us = in_us(Seconds(interval.high));
  point.samples = static_cast<int>(samples.seconds.size());
  point.operations_per_sample = operations;
  if (runner.backend().is_asynchronous())
    point.enqueue_us = std::ranges::max(runner.gather_one(stats::median(samples.own_enqueue_us)));
}

struct TimedRounds {
  std::vector<double> singles_us{};  ///< The time of each operation on its slowest rank.
  std::vector<double> totals_us{};   ///< The time of each round on its slowest rank.
};

TimedRounds run_with_events(LoopRunner& runner, const Workload& workload, const Loop& loop, int rounds) {
  TimedRounds all;
  runner.with_loop(workload, loop, [&](const auto& launch) {
    for (int round = 0; round < rounds; ++round) {
      launch();
      const std::vector<std::vector<double>> elapsed = elapsed_by_rank(runner);
      std::ranges::copy(max_over_ranks(elapsed), std::back_inserter(all.singles_us));
      double& total = all.totals_us.emplace_back();
      for (const std::vector<double>& own : elapsed)
        total = std::max(total, std::accumulate(own.begin(), own.end(), 0.0));
    }
  });
  return all;
}

}  // namespace

void warm_up(LoopRunner& runner, Workload workload, int operations) {
  workload.launch = Launch::eager;
  runner.with_loop(workload, {.iterations = operations}, [&](const auto& launch) {
    launch();
    runner.wait();
  });
}

void time_fixed(LoopRunner& runner, const Workload& workload, const FixedCounts& counts, Point& point) {
  const int launches = workload.launch == Launch::graph ? counts.graph_launches : 1;
  const double operations = static_cast<double>(counts.loop.iterations) * counts.loop.grouped * launches;
  double enqueue_us = 0;
  double time_us = 0;
  runner.with_loop(workload, counts.loop, [&](const auto& launch) {
    if (!runner.threads().has_low_skew_barrier()) runner.low_skew_barrier();
    const Stopwatch stopwatch;
    Seconds untimed{};
    for (int i = 0; i < launches; ++i) untimed += launch();
    enqueue_us = in_us(stopwatch.elapsed() - untimed) / operations;
    runner.wait();
    time_us = in_us(stopwatch.elapsed() - untimed) / operations;
  });
  point.operations_per_sample =
      static_cast<int>(std::min<double>(operations, std::numeric_limits<int>::max()));
  point.time_us = combine(runner.gather_one(time_us), counts.average);
  if (runner.backend().is_asynchronous() && counts.loop.blocking == Blocking::none)
    point.enqueue_us = std::ranges::max(runner.gather_one(enqueue_us));
}

void time_adaptive(LoopRunner& runner, const Workload& workload, const stats::StoppingRule& rule,
                   Seconds guess, Point& point) {
  int wanted = operations_per_batch(guess, workload.launch);
  int operations = 0;
  BatchSamples samples;
  // A lone operation reads slow, so the first round may show that batches should be longer.
  const auto batch_is_too_short = [&] { return 2 * wanted > 3 * operations && wanted > operations + 1; };
  do {
    operations = wanted;
    samples = {};
    runner.with_loop(workload, {.iterations = operations}, [&](const auto& launch) {
      sample_round(runner, launch, operations, samples);
      wanted = operations_per_batch(Seconds(stats::median(samples.seconds)), workload.launch);
      while (!batch_is_too_short() && !rule.is_met(samples.seconds, operations))
        sample_round(runner, launch, operations, samples);
    });
  } while (batch_is_too_short());

  summarise(runner, samples, operations, point);
}

void time_chain(LoopRunner& runner, const Workload& workload, const stats::StoppingRule& rule, int length,
                Point& point) {
  BatchSamples samples;
  runner.with_loop(workload, {.iterations = length}, [&](const auto& launch) {
    // Each round times one chain, since more would fill the launch queue.
    while (!rule.is_met(samples.seconds, length)) sample_round(runner, launch, length, samples, 1);
  });
  summarise(runner, samples, length, point);
}

IterationTimes time_iterations(LoopRunner& runner, const Workload& workload, Loop loop, int threads_each) {
  loop.event_every = 1;
  std::vector<std::vector<double>> elapsed;
  runner.with_loop(workload, loop, [&](const auto& launch) {
    if (!runner.threads().has_low_skew_barrier()) runner.low_skew_barrier();
    launch();
    elapsed = elapsed_by_rank(runner);
  });
  // With untimed barriers, every second interval is a barrier.
  const std::size_t stride = loop.blocking == Blocking::wait_and_untimed_barrier ? 2 : 1;
  const auto ranks =
      static_cast<std::size_t>(threads_each) * static_cast<std::size_t>(runner.local_ranks().count);
  IterationTimes times;
  for (std::size_t first = 0; first < elapsed.size(); first += ranks) {
    const std::vector<double> longest = max_over_ranks(std::span(elapsed).subspan(first, ranks));
    std::vector<double>& own = times.by_process.emplace_back();
    for (std::size_t i = 0; i < longest.size(); i += stride) own.push_back(longest[i] / loop.grouped);
  }
  return times;
}

Tails time_singles(LoopRunner& runner, const Workload& workload, int samples) {
  constexpr int kMinForP99 = 100;
  constexpr int kMaxPlainRounds = 5;
  const int length = std::min(samples, max_batch_size(workload.launch));
  const int rounds = (samples + length - 1) / length;
  Loop loop{.iterations = length, .lead_in = 2, .event_every = 1};

  const auto [singles, with_events_us] = run_with_events(runner, workload, loop, rounds);
  // The same loop with events only at its ends shows what the events in between cost.
  loop.event_every = length;
  const std::vector<double> plain_us =
      run_with_events(runner, workload, loop, std::min(rounds, kMaxPlainRounds)).totals_us;

  Tails tails{.samples = static_cast<int>(singles.size()),
              .p50_us = stats::median(singles),
              .max_us = std::ranges::max(singles),
              .cost_us = std::max(stats::median(with_events_us) - stats::median(plain_us), 0.0) / length};
  if (tails.samples >= kMinForP99) tails.p99_us = stats::quantile(singles, 0.99);
  return tails;
}

std::vector<RankTime> time_by_rank(LoopRunner& runner, Workload workload) {
  constexpr int kMaxRounds = 11;
  constexpr int kMinRounds = 3;
  constexpr double kEnoughUs = 5e6;
  workload.launch = Launch::eager;
  warm_up(runner, workload, 1);
  std::vector<std::vector<double>> rounds_by_rank;
  std::vector<double> enqueue_us;
  runner.with_loop(workload, {.event_every = 1}, [&](const auto& launch) {
    double spent_us = 0;
    for (int round = 0; round < kMinRounds || (round < kMaxRounds && spent_us < kEnoughUs); ++round) {
      runner.device_barrier();
      const Stopwatch enqueuing;
      launch();
      enqueue_us.push_back(in_us(enqueuing.elapsed()));
      const std::vector<std::vector<double>> elapsed = elapsed_by_rank(runner);
      spent_us += max_over_ranks(elapsed).at(0);
      rounds_by_rank.resize(elapsed.size());
      for (std::size_t rank = 0; rank < elapsed.size(); ++rank)
        rounds_by_rank[rank].push_back(elapsed[rank].at(0));
    }
  });
  const std::vector<double> enqueue_by_thread = runner.gather_one(stats::median(enqueue_us));
  std::vector<RankTime> times;
  for (const std::vector<double>& rounds : rounds_by_rank) {
    const auto rank = static_cast<int>(times.size());
    times.push_back({rank, workload.bytes, stats::median(rounds), std::ranges::min(rounds),
                     static_cast<int>(rounds.size())});
    if (runner.backend().is_asynchronous())
      times.back().enqueue_us =
          enqueue_by_thread.at(static_cast<std::size_t>(rank / runner.local_ranks().count));
  }
  return times;
}

}  // namespace commroof::bench
