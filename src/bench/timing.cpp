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

/// Few enough that a whole round fits in the driver's launch queue: a rank that blocks on a full queue can
/// starve those that share its GPU.
int longest_batch(Launch launch) { return launch == Launch::graph ? 100 : 40; }

/// Enough operations that a batch's boundaries cost under 1% of it.
int operations_per_batch(Seconds operation_time, Launch launch) {
  constexpr Seconds kBatchTime{1e-3};
  return static_cast<int>(std::clamp<double>(std::ceil(kBatchTime / std::max(operation_time, Seconds(1e-9))),
                                             1, longest_batch(launch)));
}

/// Waits, and gives the laps of every rank of the job, in microseconds.
std::vector<std::vector<double>> laps_by_rank(Driver& driver) {
  driver.wait();
  std::vector<std::vector<double>> laps;
  for (const std::vector<Seconds>& of_thread : driver.gather(driver.backend().take_laps())) {
    const std::size_t each = of_thread.size() / static_cast<std::size_t>(driver.seat().members);
    for (std::size_t i = 0; i < of_thread.size(); ++i) {
      if (i % each == 0) laps.emplace_back();
      laps.back().push_back(in_us(of_thread[i]));
    }
  }
  return laps;
}

std::vector<double> longest_of_each(std::span<const std::vector<double>> laps) {
  std::vector<double> longest = laps.front();
  for (const std::vector<double>& own : laps)
    std::ranges::transform(longest, own, longest.begin(), std::ranges::max);
  return longest;
}

double combine(const std::vector<double>& by_thread, Average average) {
  if (average == Average::first_rank) return by_thread.front();
  if (average == Average::mean) return stats::mean(by_thread);
  return average == Average::fastest ? std::ranges::min(by_thread) : std::ranges::max(by_thread);
}

struct Samples {
  std::vector<double> seconds{};
  std::vector<double> own_enqueue_us{};
};

/// Batches run back to back. The first is not counted: it absorbs the skew with which the ranks arrive.
void sample_round(Driver& driver, const std::function<Seconds()>& launch, int operations, Samples& samples,
                  std::size_t batches = stats::kMinSamplesForInterval) {
  if (driver.backend().lines_up_all_groups()) driver.line_up();
  for (std::size_t batch = 0; batch <= batches; ++batch) {
    const Stopwatch enqueuing;
    launch();
    if (batch > 0) samples.own_enqueue_us.push_back(in_us(enqueuing.elapsed()) / operations);
    driver.backend().mark();
  }
  // A batch ends when its slowest rank is done. The longest of the ranks' own laps would read high instead:
  // a rank that finishes one batch early waits all the longer in the next.
  std::vector<std::vector<double>> laps = laps_by_rank(driver);
  for (std::vector<double>& own : laps) std::partial_sum(own.begin(), own.end(), own.begin());
  double start = 0;
  for (const double end : longest_of_each(laps)) {
    samples.seconds.push_back((end - start) / 1e6 / operations);
    start = end;
  }
}

void sum_up(Driver& driver, const Samples& samples, int operations, Point& point) {
  const stats::Interval interval = stats::median_interval(samples.seconds).value();
  point.time_us = in_us(Seconds(stats::median(samples.seconds)));
  point.time_low_us = in_us(Seconds(interval.low));
  point.time_high_us = in_us(Seconds(interval.high));
  point.samples = static_cast<int>(samples.seconds.size());
  point.operations_per_sample = operations;
  if (driver.backend().is_asynchronous())
    point.enqueue_us = std::ranges::max(driver.gather_one(stats::median(samples.own_enqueue_us)));
}

struct MarkedRounds {
  std::vector<double> laps_us{};    ///< Each as its slowest rank saw it.
  std::vector<double> totals_us{};  ///< Of each round, on its slowest rank.
};

MarkedRounds run_marked(Driver& driver, const Workload& workload, const Loop& loop, int rounds) {
  MarkedRounds all;
  driver.with_loop(workload, loop, [&](const auto& launch) {
    for (int round = 0; round < rounds; ++round) {
      launch();
      const std::vector<std::vector<double>> laps = laps_by_rank(driver);
      std::ranges::copy(longest_of_each(laps), std::back_inserter(all.laps_us));
      double& total = all.totals_us.emplace_back();
      for (const std::vector<double>& own : laps)
        total = std::max(total, std::accumulate(own.begin(), own.end(), 0.0));
    }
  });
  return all;
}

}  // namespace

void warm_up(Driver& driver, Workload workload, int operations) {
  workload.launch = Launch::eager;
  driver.with_loop(workload, {.iterations = operations}, [&](const auto& launch) {
    launch();
    driver.wait();
  });
}

void time_fixed(Driver& driver, const Workload& workload, const FixedCounts& counts, Point& point) {
  const int launches = workload.launch == Launch::graph ? counts.graph_launches : 1;
  const double operations = static_cast<double>(counts.loop.iterations) * counts.loop.grouped * launches;
  double enqueue_us = 0;
  double time_us = 0;
  driver.with_loop(workload, counts.loop, [&](const auto& launch) {
    if (!driver.threads().has_sharp_barrier()) driver.sharp_barrier();
    const Stopwatch stopwatch;
    Seconds untimed{};
    for (int i = 0; i < launches; ++i) untimed += launch();
    enqueue_us = in_us(stopwatch.elapsed() - untimed) / operations;
    driver.wait();
    time_us = in_us(stopwatch.elapsed() - untimed) / operations;
  });
  point.operations_per_sample =
      static_cast<int>(std::min<double>(operations, std::numeric_limits<int>::max()));
  point.time_us = combine(driver.gather_one(time_us), counts.average);
  if (driver.backend().is_asynchronous() && counts.loop.blocking == Blocking::none)
    point.enqueue_us = std::ranges::max(driver.gather_one(enqueue_us));
}

void time_adaptive(Driver& driver, const Workload& workload, const stats::StoppingRule& rule, Seconds guess,
                   Point& point) {
  int wanted = operations_per_batch(guess, workload.launch);
  int operations = 0;
  Samples samples;
  // One operation alone reads slow, so the first round may show that batches should be longer.
  const auto batch_is_too_short = [&] { return 2 * wanted > 3 * operations && wanted > operations + 1; };
  do {
    operations = wanted;
    samples = {};
    driver.with_loop(workload, {.iterations = operations}, [&](const auto& launch) {
      sample_round(driver, launch, operations, samples);
      wanted = operations_per_batch(Seconds(stats::median(samples.seconds)), workload.launch);
      while (!batch_is_too_short() && !rule.is_met(samples.seconds, operations))
        sample_round(driver, launch, operations, samples);
    });
  } while (batch_is_too_short());

  sum_up(driver, samples, operations, point);
}

void time_chain(Driver& driver, const Workload& workload, const stats::StoppingRule& rule, int length,
                Point& point) {
  Samples samples;
  driver.with_loop(workload, {.iterations = length}, [&](const auto& launch) {
    // One counted chain a round: more would fill the launch queue.
    while (!rule.is_met(samples.seconds, length)) sample_round(driver, launch, length, samples, 1);
  });
  sum_up(driver, samples, length, point);
}

IterationTimes time_iterations(Driver& driver, const Workload& workload, Loop loop, int threads_per_process) {
  loop.mark_every = 1;
  std::vector<std::vector<double>> laps;
  driver.with_loop(workload, loop, [&](const auto& launch) {
    if (!driver.threads().has_sharp_barrier()) driver.sharp_barrier();
    launch();
    laps = laps_by_rank(driver);
  });
  // Every second lap is then the barrier.
  const std::size_t stride = loop.blocking == Blocking::wait_and_untimed_barrier ? 2 : 1;
  const auto ranks =
      static_cast<std::size_t>(threads_per_process) * static_cast<std::size_t>(driver.seat().members);
  IterationTimes times;
  for (std::size_t first = 0; first < laps.size(); first += ranks) {
    const std::vector<double> longest = longest_of_each(std::span(laps).subspan(first, ranks));
    std::vector<double>& own = times.by_process.emplace_back();
    for (std::size_t i = 0; i < longest.size(); i += stride) own.push_back(longest[i] / loop.grouped);
  }
  return times;
}

Tails time_singles(Driver& driver, const Workload& workload, int samples) {
  constexpr int kMinForP99 = 100;
  constexpr int kMaxPlainRounds = 5;
  const int length = std::min(samples, longest_batch(workload.launch));
  const int rounds = (samples + length - 1) / length;
  Loop loop{.iterations = length, .lead_in = 2, .mark_every = 1};

  const auto [singles, marked_us] = run_marked(driver, workload, loop, rounds);
  // The same loop with marks at its ends alone shows what the marks in between cost.
  loop.mark_every = length;
  const std::vector<double> plain_us =
      run_marked(driver, workload, loop, std::min(rounds, kMaxPlainRounds)).totals_us;

  Tails tails{.samples = static_cast<int>(singles.size()),
              .p50_us = stats::median(singles),
              .max_us = std::ranges::max(singles),
              .cost_us = std::max(stats::median(marked_us) - stats::median(plain_us), 0.0) / length};
  if (tails.samples >= kMinForP99) tails.p99_us = stats::quantile(singles, 0.99);
  return tails;
}

std::vector<RankTime> time_by_rank(Driver& driver, Workload workload) {
  constexpr int kMaxRounds = 11;
  constexpr int kMinRounds = 3;
  constexpr double kEnoughUs = 5e6;
  workload.launch = Launch::eager;
  warm_up(driver, workload, 1);
  std::vector<std::vector<double>> rounds_by_rank;
  std::vector<double> enqueue_us;
  driver.with_loop(workload, {.mark_every = 1}, [&](const auto& launch) {
    double spent_us = 0;
    for (int round = 0; round < kMinRounds || (round < kMaxRounds && spent_us < kEnoughUs); ++round) {
      driver.line_up();
      const Stopwatch enqueuing;
      launch();
      enqueue_us.push_back(in_us(enqueuing.elapsed()));
      const std::vector<std::vector<double>> laps = laps_by_rank(driver);
      spent_us += longest_of_each(laps).at(0);
      rounds_by_rank.resize(laps.size());
      for (std::size_t rank = 0; rank < laps.size(); ++rank) rounds_by_rank[rank].push_back(laps[rank].at(0));
    }
  });
  const std::vector<double> enqueue_by_thread = driver.gather_one(stats::median(enqueue_us));
  std::vector<RankTime> times;
  for (const std::vector<double>& rounds : rounds_by_rank) {
    const auto rank = static_cast<int>(times.size());
    times.push_back({rank, workload.bytes, stats::median(rounds), std::ranges::min(rounds),
                     static_cast<int>(rounds.size())});
    if (driver.backend().is_asynchronous())
      times.back().enqueue_us = enqueue_by_thread.at(static_cast<std::size_t>(rank / driver.seat().members));
  }
  return times;
}

}  // namespace commroof::bench
