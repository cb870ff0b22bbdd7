// Small and medium messages, set against the curve of healthy hardware.

#include <algorithm>

#include "analysis/link_budget.hpp"
#include "diagnosis/rules/slow_sizes.hpp"
#include "stats/quantiles.hpp"
#include "util/text.hpp"

namespace commroof::diagnosis::rules {
namespace {

/// The median times of a run's small sizes, on healthy hardware.
struct HealthyFloor {
  double typical_us;
  double high_us;
  double fault_us;
};

HealthyFloor healthy_floor(const healthy::Setup& setup, const Run& run) {
  std::vector<double> typical;
  std::vector<double> high;
  for (const Point& point : analysis::curve_of(run)) {
    if (point.bytes > analysis::kDefaultFloorLimit) break;
    const healthy::HealthyTime time = healthy_time(setup, point.bytes);
    typical.push_back(time.time_us);
    high.push_back(time.high_us);
  }
  // A slow CPU or an old driver adds several µs to each launch, which is more than the band allows for.
  constexpr double kSlowHostUs = 15;
  const double typical_us = stats::median(typical);
  const double high_us = stats::median(high);
  return {
      typical_us, high_us,
      std::max({(setup.is_over_gpu_links() ? 3 : 5) * typical_us, typical_us + kSlowHostUs, 1.5 * high_us})};
}

/// The scripts that print plain tables mostly wait for each operation, and time Python's overhead too.
bool times_pipelined_operations(const Run& run) {
  return tool_of(run) != Tool::table && !label_value(run, kTimeLabel) && !label_value(run, kBlockingLabel);
}

/// Gives nothing unless the run has small sizes whose latency can be judged.
std::optional<HealthyFloor> healthy_floor_of(const Subject& subject) {
  const Run& run = subject.run;
  if (!subject.can_be_judged() || !subject.model || !subject.summary.floor_us ||
      !times_pipelined_operations(run))
    return std::nullopt;
  healthy::Setup setup = subject.model->setup;
  HealthyFloor floor = healthy_floor(setup, run);
  if (!run.gpus_per_thread) {
    // The input does not say whether one thread launched on all GPUs of a host, so that is allowed for.
    setup.gpus_per_thread = std::min(analysis::ranks_per_node(run).value_or(1), hardware::kUsualGpusPerHost);
    const HealthyFloor of_one_thread = healthy_floor(setup, run);
    floor = {floor.typical_us, of_one_thread.high_us, of_one_thread.fault_us};
  }
  return floor;
}

bool has_threads_in_one_process(const Run& run) {
  return run.gpus_per_thread == 1 && run.devices.size() > 1 && run.devices[0].pid &&
         run.devices[0].pid == run.devices[1].pid && run.devices[0].host == run.devices[1].host;
}

std::string advice_on_high_latency(const Run& run) {
  return fmt::format(
      "Check that each rank has a CPU core of its own at full clock, that no other job or profiler uses the "
      "GPUs, and that NCCL_DEBUG does not log every call.{}{}",
      has_threads_in_one_process(run) ? " Threads of one process can also wait for each other in the driver, "
                                        "so try a process for each GPU."
                                      : "",
      run.nodes > 1 ? " Then measure the network's own latency with ib_write_lat." : "");
}

}  // namespace

std::string describe_latency(const Subject& subject) {
  const auto healthy = healthy_floor_of(subject);
  if (!healthy) return "";
  const double floor_us = subject.summary.floor_us.value();
  if (floor_us > healthy->fault_us) return "";
  if (floor_us <= healthy->high_us)
    return fmt::format("; small messages take {}, which is healthy", format_time(floor_us));
  return fmt::format(
      "; small messages take {}, which is more than the usual {}, but no more than a slow CPU or an old NCCL "
      "explains",
      format_time(floor_us), format_time(healthy->typical_us));
}

std::vector<Quote> peak_and_latency(const Subject& subject) {
  Quote quote = subject.peak_row();
  quote.text += describe_latency(subject);
  return {quote};
}

std::optional<Finding> high_latency(const Subject& subject) {
  const auto healthy = healthy_floor_of(subject);
  // A cause that was found, such as a fallback to sockets, explains the latency too.
  if (!healthy || subject.has_cause || subject.has_latency_bar ||
      subject.summary.floor_us <= healthy->fault_us)
    return std::nullopt;
  const double floor_us = subject.summary.floor_us.value();
  return Finding{.id = FindingId::high_latency,
                 .level = Level::warning,
                 .message = fmt::format("Small messages take {:.1f} times as long as on healthy hardware.",
                                        floor_us / healthy->typical_us),
                 .evidence = {{subject.source_of(analysis::curve_of(subject.run).front()),
                               fmt::format("{} of up to {} takes {}{}", subject.collective_name(),
                                           format_size(analysis::kDefaultFloorLimit), format_time(floor_us),
                                           subject.on_its_host())}},
                 .expected = fmt::format("about {}, and at most {}", format_time(healthy->typical_us),
                                         format_time(healthy->fault_us)),
                 .remedy = advice_on_high_latency(subject.run),
                 .hosts = subject.lone_host()};
}

std::optional<Finding> slow_medium_sizes(const Subject& subject) {
  if (!subject.model || !subject.model->knows_rates || subject.has_alarm ||
      !times_pipelined_operations(subject.run) || !(subject.share_of_healthy() >= analysis::kNormalShare))
    return std::nullopt;
  const healthy::Setup& setup = subject.model->setup;
  const std::vector<Point> curve = analysis::curve_of(subject.run);
  const auto floor = healthy_floor_of(subject);
  SlowSizes sizes;
  for (const Point& point : curve) {
    if (point.bytes > analysis::kDefaultFloorLimit)
      sizes.push_back({&point, point.time_us / healthy_time(setup, point.bytes).time_us});
  }
  const auto is_slow = [&](const SlowSize& size) {
    constexpr double kLeastFactor = 1.5;
    return size.factor > std::max(healthy_time(setup, size.point->bytes).fault_factor(), kLeastFactor) &&
           (!floor || size.point->time_us > floor->fault_us);
  };
  const SlowSizes range = worst_slow_range(sizes, is_slow, [](const SlowSizes& slow) {
    return slow.back().point->bytes >= 3 * slow.front().point->bytes;
  });
  if (range.empty()) return std::nullopt;
  return Finding{
      .id = FindingId::slow_medium_sizes,
      .level = Level::warning,
      .message = fmt::format("The peak is healthy, but messages {} take far longer than on healthy hardware.",
                             describe_range(range)),
      .evidence = {quote_slowest(subject, range, "on healthy hardware" + subject.on_its_host())},
      .remedy =
          "Check that the LL128 protocol is not turned off and that no tuner plugin is loaded, then try a "
          "newer NCCL. commroof study algorithms shows whether another choice is faster at these sizes.",
      .confirm = "NCCL_DEBUG=INFO NCCL_DEBUG_SUBSYS=TUNING all_reduce_perf -b 128K -e 128M -f 2",
      .hosts = subject.lone_host(),
      .runs = {affected_sizes(subject, range)}};
}

}  // namespace commroof::diagnosis::rules
