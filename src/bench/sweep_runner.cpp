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

std::vector<Device> gather_devices(LoopRunner& runner, std::optional<int> group) {
  std::string lines;
  for (int local_id = 0; local_id < runner.local_ranks().count; ++local_id) {
    Device mine = runner.backend().device(local_id);
    mine.rank = (runner.threads().rank() * runner.local_ranks().count) + local_id;
    mine.host = host_name();
    mine.pid = getpid();
    mine.group = group;
    lines += encode_record(mine) + "\n";
  }
  std::vector<Device> devices;
  for (const std::vector<char>& text : runner.gather(std::vector(lines.begin(), lines.end()))) {
    for (const std::string_view line : split(trim({text.data(), text.size()}), '\n'))
      devices.push_back(std::get<Device>(decode_record(line).value()));
  }
  return devices;
}

/// The medium follows from where the ranks really are, not from what was asked for.
Medium medium_of(const std::vector<Device>& devices, bool under_mps) {
  if (!devices.front().uuid) return Medium::host_memory;
  std::set<std::string> gpus;
  std::set<std::tuple<std::string, std::string, int>> contexts;
  for (const Device& device : devices) {
    gpus.insert(device.uuid.value_or(""));
    contexts.emplace(device.uuid.value_or(""), device.host, device.pid.value_or(0));
  }
  if (contexts.size() > gpus.size() && !under_mps) return Medium::time_sliced_gpu;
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
  SweepRunner(const SweepPlan& plan, LoopRunner& runner, const RecordSink& sink)
      : plan_(plan),
        runner_(runner),
        sink_(sink),
        devices_(gather_devices(runner, plan.group)),
        sizes_(plan.sizes) {}

  bool run() {
    runner_.slot().begin("allocating buffers");
    fit_to_memory();
    runner_.allocate({sizes_.max, static_cast<std::uint64_t>(plan_.skipped_elements)});
    if (plan_.hidden_size > 0) {
      runner_.backend().allocate_epilogue(
          sizes_.max, static_cast<Bytes>(plan_.hidden_size) * size_of(plan_.calls.front().datatype));
      runner_.barrier();
    }
    for (const Launch launch : plan_.launches) {
      for (const Call& call : plan_.calls) {
        prepare(call);
        for (std::int64_t cycle = 1; cycle <= plan_.cycles || plan_.cycles == 0; ++cycle) {
          sweep_sizes(call, launch, cycle, sizes_, plan_.chain > 0 && !plan_.chain_sizes);
          if (plan_.chain_sizes) sweep_sizes(call, launch, cycle, *plan_.chain_sizes, true);
        }
      }
    }
    return all_correct_;
  }

 private:
  [[nodiscard]] bool is_leader() const { return runner_.threads().rank() == 0; }
  [[nodiscard]] int ranks() const { return plan_.common.ranks.value(); }
  [[nodiscard]] bool has_fixed_counts() const { return !plan_.adaptive && !plan_.attribution; }

  void emit(const Record& record) const {
    if (is_leader()) sink_(record);
  }

  void fit_to_memory() {
    const Device mine = runner_.backend().device(0);
    const std::string host = host_name();
    const auto sharers = std::ranges::count_if(devices_, [&](const Device& other) {
      return mine.uuid ? other.uuid == mine.uuid : other.host == host;
    });
    // An RMSNorm has two more buffers.
    const int shares = static_cast<int>(sharers) * (plan_.hidden_size > 0 ? 2 : 1);
    const Bytes room = std::ranges::min(runner_.gather_one(runner_.backend().max_capacity(shares)));
    if (sizes_.max <= room) return;
    if (sizes_.min > room) {
      throw Unsupported(fmt::format("the memory holds messages of up to {}, but the smallest size is {}.",
                                    format_size(room), format_size(sizes_.min)));
    }
    sizes_.max = room;
    sizes_.max = requested_sizes(sizes_).back();
    emit(SizeLimit{plan_.sizes.max, sizes_.max});
  }

  void prepare(const Call& call) {
    runner_.slot().begin("filling buffers");
    // Zeros can run faster than real data, and another type's bits slower.
    const Bytes element = size_of(call.datatype);
    for (int local_id = 0; local_id < runner_.local_ranks().count; ++local_id) {
      std::vector buffers{Buffer::send, Buffer::receive};
      if (call.hidden_size > 0) {
        buffers.push_back(Buffer::residual);
        runner_.backend().fill(
            local_id,
            weight_of(call, {Buffer::weight, 0, static_cast<Bytes>(call.hidden_size) * element}, salt_));
      }
      for (const Buffer buffer : buffers) {
        const Region all{buffer, static_cast<Bytes>(plan_.skipped_elements) * element,
                         sizes_.max / element * element};
        runner_.backend().fill(local_id, {all, pattern_for(call, ranks(), salt_)});
      }
    }
    runner_.wait();
    if (!has_fixed_counts()) return;
    const SizeRange doubling{
        .min = std::max<Bytes>(sizes_.min, 1), .max = std::max<Bytes>(sizes_.max, 1), .factor = 2};
    for (const Bytes bytes : in_whole_rows(call, useful_sizes(doubling, call.collective, ranks(), element))) {
      const Workload workload{call, bytes, Placement::out_of_place, Launch::eager};
      runner_.slot().begin("warming up " + describe_workload(workload));
      warm_up(runner_, workload, plan_.counts.warmups);
    }
  }

  void begin_run(const Call& call, Launch launch, std::int64_t cycle, bool is_chain) const {
    if (!is_leader()) return;
    const CollectiveTraits& kind = traits(call.collective);
    Run run = plan_.common;
    run.collective = call.collective;
    run.launch = launch;
    run.medium = medium_of(devices_, plan_.under_mps);
    run.datatype = name_of(call.datatype);
    run.reduction = kind.reduces ? name_of(call.reduction) : "none";
    if (kind.is_rooted()) run.root = call.root;
    if (plan_.cycles != 1) set_label(run, {std::string(kCycleLabel), fmt::format("{}", cycle)});
    if (call.hidden_size > 0) set_label(run, rmsnorm_label(call.hidden_size));
    if (is_chain) set_label(run, {std::string(kChainLabel), fmt::format("{}", plan_.chain)});
    emit(run);
    for (const Device& device : devices_) emit(device);
    emit(RunBegin{});
  }

  void attribute(const Attribution& attribution, Workload workload, Point& point) {
    // Only a graph shows which kernel a call starts.
    if (attribution.by_kernel_name) workload.launch = Launch::graph;
    if (attribution.by_kernel_name) warm_up(runner_, workload, 1);
    point.time_us = time_lone_operation(runner_, workload).count() * 1e6;
    if (is_leader()) point.choice = attribution.latest_choice();
    if (attribution.by_kernel_name) point.choice = {runner_.backend().captured_kernel()};
  }

  Verification time(const Workload& workload, Point& point) {
    if (plan_.attribution) {
      attribute(*plan_.attribution, workload, point);
      return {};
    }
    if (has_fixed_counts()) {
      warm_up(runner_, workload, 1);
      time_fixed(runner_, workload, plan_.counts, point);
      if (plan_.counts.times_iterations)
        emit(time_iterations(runner_, workload, plan_.counts.loop, plan_.threads));
      return verify(runner_, workload, plan_.checks, salt_);
    }
    // NCCL connects on first use, which should not happen during a capture.
    if (workload.launch == Launch::graph) warm_up(runner_, workload, 1);
    Verification checked = verify(runner_, workload, plan_.checks, salt_);
    if (workload.is_chain) {
      time_chain(runner_, workload, plan_.rule, plan_.chain, point);
      return checked;
    }
    const Seconds guess = checked.time ? *checked.time : time_lone_operation(runner_, workload);
    time_adaptive(runner_, workload, plan_.rule, guess, point);
    return checked;
  }

  Point measure(const Workload& workload) {
    runner_.slot().begin("measuring " + describe_workload(workload));
    Point point{.bytes = workload.bytes, .placement = workload.placement};
    const Verification checked = time(workload, point);
    point.choice =
        runner_.backend().choice_for(workload.call, runner_.operation(workload, 0)).value_or(point.choice);
    point.wrong = checked.wrong;
    point.first_wrong = checked.first_wrong;
    derive_bandwidths(point, workload.call.collective, ranks());
    if (plan_.tails && workload.bytes <= plan_.tail_max_bytes) {
      constexpr double kMinSingles = 10;
      const double affordable =
          std::max(plan_.rule.budget_s * 1e6 / std::max(point.time_us, 1e-3), kMinSingles);
      point.single =
          time_singles(runner_, workload, static_cast<int>(std::min<double>(plan_.tail_samples, affordable)));
    }
    if (plan_.read_counters && workload.bytes >= 16 * kMiB)
      count_traffic(runner_, workload, plan_.read_counters, point);
    return point;
  }

  /// The override holds for the whole process, so no thread may still be queuing under the last one.
  void apply_override(const TunerOverride& forced) {
    if (plan_.apply_override == nullptr) return;
    runner_.barrier();
    plan_.apply_override(forced);
  }

  /// If the size after `bytes` would take too long, removes the larger ones from `sizes` on every rank.
  bool stop_if_too_slow(std::vector<Bytes>& sizes, Bytes bytes, Seconds operation_time) {
    const auto next = std::ranges::upper_bound(sizes, bytes);
    if (!plan_.max_operation_s || next == sizes.end() || bytes == 0) return false;
    const Seconds next_time = operation_time * static_cast<double>(*next) / static_cast<double>(bytes);
    if (std::ranges::max(runner_.gather_one(next_time)).count() <= *plan_.max_operation_s) return false;
    sizes.erase(next, sizes.end());
    emit(Note{NoteId::sweep_limited, fmt::format("A sweep was ended early, because one operation of the next "
                                                 "size would have taken more than {:g} s.",
                                                 *plan_.max_operation_s)});
    return true;
  }

  void sweep_sizes(const Call& call, Launch launch, std::int64_t cycle, SizeRange range, bool is_chain) {
    range.max = std::min(range.max, sizes_.max);
    if (is_chain && range.min > range.max) return;
    begin_run(call, launch, cycle, is_chain);
    // nccl-tests' method keeps its rows of size 0, for those who parse the table.
    std::vector<Bytes> sizes =
        in_whole_rows(call, (has_fixed_counts() ? message_sizes : useful_sizes)(
                                range, call.collective, ranks(), size_of(call.datatype)));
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
        all_correct_ = all_correct_ && !point.first_wrong;
        fastest = std::min(fastest, Seconds(point.time_us / 1e6));
        emit(point);
      }
      if (stop_if_too_slow(sizes, trial.bytes, fastest)) break;
    }
    const auto above = std::ranges::upper_bound(sizes, plan_.per_rank_max_bytes);
    if (plan_.per_rank && above != sizes.begin()) {
      const Workload workload{call, *(above - 1), plan_.placements.front(), Launch::eager};
      runner_.slot().begin("timing each rank in " + describe_workload(workload));
      for (const RankTime& time : time_by_rank(runner_, workload)) emit(time);
    }
    emit(RunEnd{});
  }

  const SweepPlan& plan_;
  LoopRunner& runner_;
  const RecordSink& sink_;
  std::vector<Device> devices_;
  SizeRange sizes_;
  std::uint32_t salt_ = 0;
  bool all_correct_ = true;
};

}  // namespace

bool run_sweep(const SweepPlan& plan, LoopRunner& runner, const RecordSink& sink) {
  const bool all_correct = SweepRunner(plan, runner, sink).run();
  runner.slot().begin("shutting down");
  runner.barrier();
  runner.backend().close();
  return all_correct;
}

}  // namespace commroof::bench
