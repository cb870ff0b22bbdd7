#include "bench/meter.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/text.hpp"
#include "stats/quantiles.hpp"

namespace commroof::bench {
namespace {

constexpr double kMicrosecondsPerSecond = 1e6;

/// Enough operations that a batch's boundaries cost under 1% of it, but few enough that a whole round fits in
/// the driver's launch queue: a rank that blocks on a full queue can starve those that share its GPU.
int operations_per_batch(Seconds operation_time, Launch launch) {
  constexpr Seconds kBatchTime{1e-3};
  const double most = launch == Launch::graph ? 100 : 40;
  return static_cast<int>(
      std::clamp(std::ceil(kBatchTime / std::max(operation_time, Seconds(1e-9))), 1.0, most));
}

float expected_at(std::span<const Segment> segments, std::uint64_t offset) {
  const auto holds = [&](const Segment& segment) {
    return offset < segment.region.offset + segment.region.count;
  };
  const Segment& segment = *std::ranges::find_if(segments, holds);
  return segment.pattern.at(offset - segment.region.offset);
}

}  // namespace

Meter::Meter(Backend& backend, job::Group& group, Watchdog& watchdog, Bytes capacity)
    : backend_(backend), group_(group), watchdog_(watchdog), seat_{group.rank(), group.size(), capacity} {
  backend_.allocate(capacity);
  group_.barrier();
  // Zeros can run faster than real data.
  for (const Buffer buffer : {Buffer::send, Buffer::receive}) {
    const Region all{buffer, 0, capacity / kElementSize};
    backend_.fill(input_of({Collective::all_reduce, all, all}, seat_, salt_));
  }
  backend_.wait();
}

/// The barriers keep every rank idle while any rank builds or destroys a graph.
template <class Body>
auto Meter::with_batch(const Workload& workload, int operations, Body body) {
  group_.barrier();
  backend_.load(make_batch(workload, seat_, operations), workload.launch);
  group_.barrier();
  auto outcome = body();
  group_.barrier();
  backend_.unload();
  return outcome;
}

Seconds Meter::time_launches(int launches) {
  const Stopwatch stopwatch;
  for (int i = 0; i < launches; ++i) backend_.launch();
  backend_.wait();
  const Seconds elapsed = stopwatch.elapsed();
  watchdog_.progress();
  return elapsed;
}

Seconds Meter::slowest_single_operation(const Workload& workload) {
  const Seconds mine = with_batch(workload, 1, [&] { return time_launches(1); });
  return std::ranges::max(job::all_gather_values(group_, mine));
}

/// Batches run back to back. The first is not counted: it absorbs the skew with which the ranks arrive.
std::vector<double> Meter::sample_round(int operations) {
  for (std::size_t batch = 0; batch <= stats::kFewestSamplesForInterval; ++batch) {
    backend_.launch();
    backend_.mark();
  }
  const std::vector<Seconds> mine = backend_.wait();
  watchdog_.progress();
  // A batch ends when its slowest rank is done. The longest of the ranks' own laps would read high instead:
  // a rank that finishes one batch early waits all the longer in the next.
  std::vector<double> ends(mine.size());
  for (const std::vector<Seconds>& laps : job::all_gather_lists(group_, std::span(mine))) {
    Seconds end{};
    for (std::size_t i = 0; i < ends.size(); ++i) {
      end += laps.at(i);
      ends[i] = std::max(ends[i], end.count() / operations);
    }
  }
  std::adjacent_difference(ends.begin(), ends.end(), ends.begin());
  return ends;
}

void Meter::compare_on_all_ranks(const Operation& operation, Verdict& verdict) {
  struct Report {
    std::uint64_t count;
    std::uint64_t index;
    float found;
    float expected;
  };
  const Region output = backend_.result_of(operation);
  const std::vector<Segment> expected = expected_in(output, operation.collective, seat_, salt_);
  Report mine{};
  if (const Differences wrong = backend_.compare(expected); wrong.count > 0) {
    mine = {wrong.count, wrong.first - output.offset, wrong.found, expected_at(expected, wrong.first)};
  }
  int rank = 0;
  for (const Report& report : job::all_gather_values(group_, mine)) {
    verdict.wrong = verdict.wrong.value_or(0) + report.count;
    if (report.count > 0 && !verdict.first_wrong) {
      verdict.first_wrong =
          Mismatch{rank, report.index, textf("{}", report.found), textf("{}", report.expected)};
    }
    ++rank;
  }
}

Meter::Verdict Meter::verify(const Workload& workload, int checks) {
  const Operation operation = make_batch(workload, seat_, 1).front();
  Verdict verdict;
  for (int check = 0; check < checks && !verdict.first_wrong; ++check) {
    ++salt_;
    if (!operation.is_in_place() || operation.output.count > operation.input.count)
      backend_.poison(operation.output);
    backend_.fill(input_of(operation, seat_, salt_));
    backend_.wait();
    verdict.time = slowest_single_operation(workload);
    compare_on_all_ranks(operation, verdict);
  }
  return verdict;
}

Point Meter::make_point(const Workload& workload, Seconds time, const Verdict& verdict) const {
  const double time_us = time.count() * kMicrosecondsPerSecond;
  const double algbw = bandwidth_gbs(workload.bytes, time_us);
  return {.bytes = workload.bytes,
          .placement = workload.placement,
          .time_us = time_us,
          .algbw_gbs = algbw,
          .busbw_gbs = algbw * traits(workload.collective).bus_factor(seat_.ranks),
          .wrong = verdict.wrong,
          .first_wrong = verdict.first_wrong};
}

void Meter::warm_up(Workload workload, int operations) {
  workload.launch = Launch::eager;
  with_batch(workload, operations, [&] { return time_launches(1); });
}

Point Meter::time_once(const Workload& workload) {
  return make_point(workload, slowest_single_operation(workload), {});
}

Point Meter::time_fixed(const Workload& workload, const FixedCounts& counts, int checks) {
  warm_up(workload, 1);
  const int launches = workload.launch == Launch::graph ? counts.graph_launches : 1;
  const Seconds mine = with_batch(workload, counts.iterations, [&] { return time_launches(launches); });
  const std::vector<Seconds> all = job::all_gather_values(group_, mine / counts.iterations / launches);
  const Seconds mean = std::accumulate(all.begin(), all.end(), Seconds{}) / group_.size();
  return make_point(workload, mean, verify(workload, checks));
}

Point Meter::time_adaptive(const Workload& workload, const stats::StoppingRule& rule, int checks) {
  // NCCL connects on first use, which should not happen during a capture.
  if (workload.launch == Launch::graph) warm_up(workload, 1);
  const Verdict verdict = verify(workload, checks);
  int wanted = operations_per_batch(verdict.time ? *verdict.time : slowest_single_operation(workload),
                                    workload.launch);

  int operations = 0;
  std::vector<double> samples;
  // One operation alone reads slow, so the first round may show that batches should be longer.
  const auto batch_is_too_short = [&] { return 2 * wanted > 3 * operations && wanted > operations + 1; };
  do {
    operations = wanted;
    samples = with_batch(workload, operations, [&] {
      std::vector<double> taken = sample_round(operations);
      wanted = operations_per_batch(Seconds(stats::median(taken)), workload.launch);
      while (!batch_is_too_short() && !rule.is_met(taken, operations)) {
        const std::vector<double> more = sample_round(operations);
        taken.insert(taken.end(), more.begin(), more.end());
      }
      return taken;
    });
  } while (batch_is_too_short());

  Point point = make_point(workload, Seconds(stats::median(samples)), verdict);
  const stats::Interval interval = stats::median_interval(samples).value();
  point.time_low_us = interval.low * kMicrosecondsPerSecond;
  point.time_high_us = interval.high * kMicrosecondsPerSecond;
  point.samples = static_cast<int>(samples.size());
  point.operations_per_sample = operations;
  return point;
}

}  // namespace commroof::bench
