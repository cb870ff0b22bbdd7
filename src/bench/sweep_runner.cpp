#include "bench/sweep_runner.hpp"

#include <unistd.h>

#include <algorithm>
#include <set>

#include "core/environment.hpp"
#include "core/error.hpp"
#include "core/text.hpp"

namespace commroof::bench {
namespace {

std::vector<Device> gather_devices(const Backend& backend, job::Group& group) {
  Device mine = backend.device();
  mine.rank = group.rank();
  mine.host = host_name();
  mine.pid = getpid();
  std::vector<Device> devices;
  for (const std::string& line : group.all_gather(encode_record(mine))) {
    devices.push_back(std::get<Device>(decode_record(line).value()));
  }
  return devices;
}

bool use_same_memory(const Device& a, const Device& b) { return a.host == b.host && a.uuid == b.uuid; }

/// Read off where the ranks really are, not off what was asked for.
Medium medium_of(const std::vector<Device>& devices) {
  if (!devices.front().uuid) return Medium::host_memory;
  std::set<std::string> gpus;
  std::set<std::pair<std::string, int>> contexts;
  for (const Device& device : devices) {
    gpus.insert(device.uuid.value_or(""));
    contexts.emplace(device.uuid.value_or(""), device.pid.value_or(0));
  }
  if (contexts.size() > gpus.size()) return Medium::time_sliced_gpu;
  return devices.size() > gpus.size() ? Medium::shared_gpu : Medium::gpus;
}

class SweepRunner {
 public:
  SweepRunner(const SweepPlan& plan, Backend& backend, job::Group& group, Watchdog& watchdog,
              const RecordSink& sink)
      : plan_(plan),
        backend_(backend),
        group_(group),
        watchdog_(watchdog),
        sink_(sink),
        devices_(gather_devices(backend, group)),
        sizes_(fit_to_memory()),
        meter_(backend, group, watchdog, sizes_.max) {}

  bool run() {
    for (const Launch launch : plan_.launches) {
      for (const Collective collective : plan_.collectives) run_one(collective, launch);
    }
    return all_right_;
  }

 private:
  void emit(const Record& record) const {
    if (group_.rank() == 0) sink_(record);
  }

  SizeRange fit_to_memory() {
    watchdog_.begin("allocating buffers");
    const Device& mine = devices_.at(static_cast<std::size_t>(group_.rank()));
    const auto sharers =
        std::ranges::count_if(devices_, [&](const Device& d) { return use_same_memory(d, mine); });
    const Bytes room = std::ranges::min(
        job::all_gather_values(group_, backend_.largest_capacity(static_cast<int>(sharers))));
    SizeRange fitted = plan_.sizes;
    if (fitted.max <= room) return fitted;
    if (fitted.min > room) {
      throw MeasurementError(
          textf("there is room for messages of up to {}, and the smallest asked for is {}.",
                format_size(room), format_size(fitted.min)));
    }
    fitted.max = room;
    fitted.max = requested_sizes(fitted).back();
    emit(Note{
        "sweep-limited",
        textf("The sweep ends at {}, not {}: that is what fits in the free memory, at two buffers a rank.",
              format_size(fitted.max), format_size(plan_.sizes.max))});
    return fitted;
  }

  void announce(Collective collective, Launch launch) const {
    emit(Run{.collective = collective,
             .ranks = group_.size(),
             .nodes = static_cast<int>(hosts_of({.devices = devices_}).size()),
             .launch = launch,
             .medium = medium_of(devices_),
             .datatype = "float",
             .reduction = traits(collective).reduces ? "sum" : "none",
             .library = backend_.library()});
    for (const Device& device : devices_) emit(device);
    for (const Setting& setting : plan_.settings) emit(setting);
  }

  /// nccl-tests' method keeps its rows of size 0, for those who parse the table.
  [[nodiscard]] std::vector<Bytes> sizes_of(Collective collective) const {
    if (!std::holds_alternative<FixedCounts>(plan_.method)) {
      return useful_sizes(sizes_, collective, group_.size(), kElementSize);
    }
    std::vector<Bytes> sizes = requested_sizes(sizes_);
    for (Bytes& size : sizes) size = message_size(collective, size, group_.size(), kElementSize);
    return sizes;
  }

  void warm_up(Collective collective, int operations) {
    watchdog_.begin(textf("warming up {}", name_of(collective)));
    const SizeRange doubling{
        .min = std::max<Bytes>(sizes_.min, 1), .max = std::max<Bytes>(sizes_.max, 1), .factor = 2};
    for (const Bytes bytes : useful_sizes(doubling, collective, group_.size(), kElementSize)) {
      meter_.warm_up({collective, bytes, Placement::out_of_place, Launch::eager}, operations);
    }
  }

  Point measure(const Workload& workload) {
    watchdog_.begin(textf("measuring {} of {} ({}, {})", name_of(workload.collective),
                          format_size(workload.bytes), name_of(workload.launch),
                          in_prose(workload.placement)));
    if (const auto* counts = std::get_if<FixedCounts>(&plan_.method)) {
      return meter_.time_fixed(workload, *counts, plan_.checks);
    }
    if (const auto* rule = std::get_if<stats::StoppingRule>(&plan_.method)) {
      return meter_.time_adaptive(workload, *rule, plan_.checks);
    }
    Point point = meter_.time_once(workload);
    if (group_.rank() == 0) point.choice = std::get<Attribution>(plan_.method).latest_choice();
    return point;
  }

  void run_one(Collective collective, Launch launch) {
    announce(collective, launch);
    if (const auto* counts = std::get_if<FixedCounts>(&plan_.method)) warm_up(collective, counts->warmups);
    for (const Bytes bytes : sizes_of(collective)) {
      for (const Placement placement : kPlacements) {
        const Point point = measure({collective, bytes, placement, launch});
        all_right_ = all_right_ && !point.first_wrong;
        emit(point);
      }
    }
    emit(RunEnd{});
  }

  const SweepPlan& plan_;
  Backend& backend_;
  job::Group& group_;
  Watchdog& watchdog_;
  const RecordSink& sink_;
  std::vector<Device> devices_;
  SizeRange sizes_;
  Meter meter_;
  bool all_right_ = true;
};

}  // namespace

bool run_sweep(const SweepPlan& plan, Backend& backend, job::Group& group, Watchdog& watchdog,
               const RecordSink& sink) {
  const bool all_right = SweepRunner(plan, backend, group, watchdog, sink).run();
  watchdog.begin("shutting down");
  group.barrier();
  return all_right;
}

}  // namespace commroof::bench
