#include "bench/sweep_runner.hpp"

#include <unistd.h>

#include <algorithm>
#include <set>

#include "bench/verifier.hpp"
#include "util/environment.hpp"
#include "util/error.hpp"
#include "util/text.hpp"

namespace commroof::bench {
namespace {

std::vector<Device> gather_devices(Driver& driver, std::optional<int> group) {
  std::string lines;
  for (int member = 0; member < driver.seat().members; ++member) {
    Device mine = driver.backend().device(member);
    mine.rank = (driver.threads().rank() * driver.seat().members) + member;
    mine.host = host_name();
    mine.pid = getpid();
    mine.group = group;
    lines += encode_record(mine) + "\n";
  }
  std::vector<Device> devices;
  for (const std::vector<char>& text : driver.gather(std::vector(lines.begin(), lines.end()))) {
    for (const std::string_view line : split(trim({text.data(), text.size()}), '\n'))
      devices.push_back(std::get<Device>(decode_record(line).value()));
  }
  return devices;
}

/// Read off where the ranks really are, not off what was asked for.
Medium medium_of(const std::vector<Device>& devices) {
  if (!devices.front().uuid) return Medium::host_memory;
  std::set<std::string> gpus;
  std::set<std::tuple<std::string, std::string, int>> contexts;
  for (const Device& device : devices) {
    gpus.insert(device.uuid.value_or(""));
    contexts.emplace(device.uuid.value_or(""), device.host, device.pid.value_or(0));
  }
  if (contexts.size() > gpus.size()) return Medium::time_sliced_gpu;
  return devices.size() > gpus.size() ? Medium::shared_gpu : Medium::gpus;
}

std::string describe_workload(const Workload& workload) {
  const Call& call = workload.call;
  const CollectiveTraits& kind = traits(call.collective);
  return fmt::format("{} of {} ({}{}{}, {}, {})", kind.name, format_size(workload.bytes),
                     name_of(call.datatype), kind.reduces ? fmt::format(" {}", name_of(call.reduction)) : "",
                     kind.is_rooted() ? fmt::format(", root {}", call.root) : "", name_of(workload.launch),
                     in_prose(workload.placement));
}

class SweepRunner {
 public:
  SweepRunner(const SweepPlan& plan, Driver& driver, const RecordSink& sink)
      : plan_(plan),
        driver_(driver),
        sink_(sink),
        devices_(gather_devices(driver, plan.group)),
        sizes_(plan.sizes) {}

  bool run() {
    driver_.post().begin("allocating buffers");
    fit_to_memory();
    driver_.allocate({sizes_.max, plan_.skipped_elements});
    for (const Launch launch : plan_.launches) {
      for (const Call& call : plan_.calls) {
        prepare(call);
        for (std::int64_t cycle = 1; cycle <= plan_.cycles || plan_.cycles == 0; ++cycle) {
          run_one(call, launch, cycle, sizes_, plan_.chain > 0 && !plan_.chain_sizes);
          if (plan_.chain_sizes) run_one(call, launch, cycle, *plan_.chain_sizes, true);
        }
      }
    }
    return all_right_;
  }

 private:
  [[nodiscard]] bool leads() const { return driver_.threads().rank() == 0; }
  [[nodiscard]] int ranks() const { return plan_.common.ranks.value(); }
  [[nodiscard]] const FixedCounts* fixed_counts() const { return std::get_if<FixedCounts>(&plan_.method); }

  void emit(const Record& record) const {
    if (leads()) sink_(record);
  }

  void fit_to_memory() {
    const Device mine = driver_.backend().device(0);
    const std::string host = host_name();
    const auto sharers = std::ranges::count_if(devices_, [&](const Device& other) {
      return mine.uuid ? other.uuid == mine.uuid : other.host == host;
    });
    const Bytes room =
        std::ranges::min(driver_.gather_one(driver_.backend().largest_capacity(static_cast<int>(sharers))));
    if (sizes_.max <= room) return;
    if (sizes_.min > room) {
      throw Unsupported(
          fmt::format("there is room for messages of up to {}, and the smallest asked for is {}.",
                      format_size(room), format_size(sizes_.min)));
    }
    sizes_.max = room;
    sizes_.max = requested_sizes(sizes_).back();
    emit(SizeLimit{plan_.sizes.max, sizes_.max});
  }

  void prepare(const Call& call) {
    driver_.post().begin("filling buffers");
    // Zeros can run faster than real data, and another type's bits slower.
    const Bytes element = size_of(call.datatype);
    for (int member = 0; member < driver_.seat().members; ++member) {
      for (const Buffer buffer : {Buffer::send, Buffer::receive}) {
        const Region all{buffer, plan_.skipped_elements * element, sizes_.max / element * element};
        driver_.backend().fill(member, {all, pattern_for(call, ranks(), salt_)});
      }
    }
    driver_.wait();
    if (fixed_counts() == nullptr) return;
    const SizeRange doubling{
        .min = std::max<Bytes>(sizes_.min, 1), .max = std::max<Bytes>(sizes_.max, 1), .factor = 2};
    for (const Bytes bytes : useful_sizes(doubling, call.collective, ranks(), element)) {
      const Workload workload{call, bytes, Placement::out_of_place, Launch::eager};
      driver_.post().begin("warming up " + describe_workload(workload));
      warm_up(driver_, workload, fixed_counts()->warmups);
    }
  }

  void announce(const Call& call, Launch launch, std::int64_t cycle, bool is_chain) const {
    if (!leads()) return;
    const CollectiveTraits& kind = traits(call.collective);
    Run run = plan_.common;
    run.collective = call.collective;
    run.launch = launch;
    run.medium = medium_of(devices_);
    run.datatype = name_of(call.datatype);
    run.reduction = kind.reduces ? name_of(call.reduction) : "none";
    run.library = driver_.backend().library();
    if (kind.is_rooted()) run.root = call.root;
    if (plan_.cycles != 1) set_label(run, {std::string(kCycleLabel), fmt::format("{}", cycle)});
    if (is_chain) set_label(run, {std::string(kChainLabel), fmt::format("{}", plan_.chain)});
    emit(run);
    for (const Device& device : devices_) emit(device);
    emit(RunBegin{});
  }

  void attribute(const Attribution& attribution, Workload workload, Point& point) {
    // Only a graph shows which kernel a call starts.
    if (attribution.by_kernel_name) workload.launch = Launch::graph;
    if (attribution.by_kernel_name) warm_up(driver_, workload, 1);
    point.time_us = time_lone_operation(driver_, workload).count() * 1e6;
    if (leads()) point.choice = attribution.latest_choice();
    if (attribution.by_kernel_name) point.choice = {driver_.backend().captured_kernel()};
  }

  Verdict time(const Workload& workload, Point& point) {
    if (const auto* attribution = std::get_if<Attribution>(&plan_.method)) {
      attribute(*attribution, workload, point);
      return {};
    }
    if (const FixedCounts* counts = fixed_counts()) {
      warm_up(driver_, workload, 1);
      time_fixed(driver_, workload, *counts, point);
      if (counts->times_iterations)
        emit(time_iterations(driver_, workload, counts->loop, plan_.threads_per_process));
      return verify(driver_, workload, plan_.checks, salt_);
    }
    // NCCL connects on first use, which should not happen during a capture.
    if (workload.launch == Launch::graph) warm_up(driver_, workload, 1);
    Verdict verdict = verify(driver_, workload, plan_.checks, salt_);
    const auto& rule = std::get<stats::StoppingRule>(plan_.method);
    if (workload.is_chain) {
      time_chain(driver_, workload, rule, plan_.chain, point);
      return verdict;
    }
    const Seconds guess = verdict.time ? *verdict.time : time_lone_operation(driver_, workload);
    time_adaptive(driver_, workload, rule, guess, point);
    return verdict;
  }

  Point measure(const Workload& workload) {
    driver_.post().begin("measuring " + describe_workload(workload));
    Point point{.bytes = workload.bytes, .placement = workload.placement};
    const Verdict verdict = time(workload, point);
    point.choice = driver_.backend().choice_for(driver_.operation(workload, 0)).value_or(point.choice);
    point.wrong = verdict.wrong;
    point.first_wrong = verdict.first_wrong;
    derive_bandwidths(point, workload.call.collective, ranks());
    const Extras& extras = plan_.extras;
    if (extras.tail_samples > 0 && workload.bytes <= extras.tail_max_bytes) {
      constexpr double kMinSingles = 10;
      const double affordable =
          std::max(extras.tail_budget.count() * 1e6 / std::max(point.time_us, 1e-3), kMinSingles);
      point.single = time_singles(driver_, workload,
                                  static_cast<int>(std::min<double>(extras.tail_samples, affordable)));
    }
    if (extras.read_counters && workload.bytes >= 16 * kMiB)
      count_traffic(driver_, workload, extras.read_counters, point);
    return point;
  }

  /// The override holds for the whole process, so no thread may still be queuing under the last one.
  void apply_override(const TunerOverride& forced) {
    if (plan_.apply_override == nullptr) return;
    driver_.barrier();
    plan_.apply_override(forced);
  }

  /// If the size after `bytes` would take too long, takes the larger ones from `sizes` on every rank.
  bool ends_for_time(std::vector<Bytes>& sizes, Bytes bytes, Seconds operation_time) {
    const auto next = std::ranges::upper_bound(sizes, bytes);
    if (!plan_.longest_operation || next == sizes.end() || bytes == 0) return false;
    const Seconds next_time = operation_time * static_cast<double>(*next) / static_cast<double>(bytes);
    if (std::ranges::max(driver_.gather_one(next_time)) <= *plan_.longest_operation) return false;
    sizes.erase(next, sizes.end());
    emit(Note{NoteId::sweep_limited, fmt::format("A sweep was ended early, because one operation of the next "
                                                 "size would have taken more than {:g} s.",
                                                 plan_.longest_operation->count())});
    return true;
  }

  void run_one(const Call& call, Launch launch, std::int64_t cycle, SizeRange range, bool is_chain) {
    range.max = std::min(range.max, sizes_.max);
    if (is_chain && range.min > range.max) return;
    announce(call, launch, cycle, is_chain);
    // nccl-tests' method keeps its rows of size 0, for those who parse the table.
    std::vector<Bytes> sizes = (fixed_counts() != nullptr ? message_sizes : useful_sizes)(
        range, call.collective, ranks(), size_of(call.datatype));
    std::vector<Trial> trials = plan_.trials;
    for (const Bytes bytes : plan_.trials.empty() ? sizes : std::vector<Bytes>{})
      trials.push_back({call.collective, bytes});
    for (const Trial& trial : trials) {
      if (trial.collective != call.collective || trial.bytes > range.max) continue;
      apply_override(trial.tuner_override);
      // The faster placement counts, since the first use of an algorithm connects the ranks.
      Seconds fastest = Seconds::max();
      for (const Placement placement : plan_.placements) {
        const Point point = measure({call, trial.bytes, placement, launch, is_chain});
        all_right_ = all_right_ && !point.first_wrong;
        fastest = std::min(fastest, Seconds(point.time_us / 1e6));
        emit(point);
      }
      if (ends_for_time(sizes, trial.bytes, fastest)) break;
    }
    const auto above = std::ranges::upper_bound(sizes, plan_.extras.by_rank_max_bytes.value_or(0));
    if (plan_.extras.by_rank_max_bytes && above != sizes.begin()) {
      const Workload workload{call, *(above - 1), plan_.placements.front(), Launch::eager};
      driver_.post().begin("timing each rank in " + describe_workload(workload));
      for (const RankTime& time : time_by_rank(driver_, workload)) emit(time);
    }
    emit(RunEnd{});
  }

  const SweepPlan& plan_;
  Driver& driver_;
  const RecordSink& sink_;
  std::vector<Device> devices_;
  SizeRange sizes_;
  std::uint32_t salt_ = 0;
  bool all_right_ = true;
};

}  // namespace

bool run_sweep(const SweepPlan& plan, Driver& driver, const RecordSink& sink) {
  const bool all_right = SweepRunner(plan, driver, sink).run();
  driver.post().begin("shutting down");
  driver.barrier();
  driver.backend().close();
  return all_right;
}

}  // namespace commroof::bench
