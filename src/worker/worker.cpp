#include "worker/worker.hpp"

#include <algorithm>
#include <set>

#include "backends/gpu.hpp"
#include "bootstrap/agreement.hpp"
#include "bootstrap/threads.hpp"
#include "system/gpu_state.hpp"
#include "system/host_state.hpp"
#include "system/settings.hpp"
#include "util/enum_names.hpp"
#include "util/shared_library.hpp"
#include "worker/debug_log_tap.hpp"
#include "worker/gpu_selection.hpp"

namespace commroof::worker {
namespace {

backends::BackendKind backend_of(const BenchOptions& options) {
  const bool asks_for_gpus = options.share_gpu || options.ranks_each() > 1 || options.hidden_size > 0 ||
                             options.registration != Registration::none ||
                             options.launches != std::vector{Launch::eager};
  const auto backend =
      options.hardware.choose_backend([&] { return options.share_gpu || system::has_nvidia_gpu(); });
  if (!asks_for_gpus || has_flag(backend, backends::kUsesGpus)) return backend;
  throw InputError(fmt::format("graphs, -t, -g, -R, --rmsnorm and --share-gpu need GPUs, but {}.",
                               options.hardware.backend
                                   ? fmt::format("--backend {} uses none", name_of(backend))
                                   : "no NVIDIA GPU was found"));
}

/// Loads the same copy of the tuner plugin that NCCL will load.
OverrideFunction* load_tuner() {
  const SharedLibrary plugin(environment_value(kPluginVariable).value_or("libnccl-tuner-commroof.so"));
  OverrideFunction* set_override = nullptr;
  if (!plugin || !plugin.find(kOverrideSymbol, set_override))
    throw MeasurementError(fmt::format("{} must name commroof's tuner plugin, on every host. {}",
                                       kPluginVariable, plugin.error()));
  set_override({});
  return set_override;
}

/// Takes one process of `bench` through its steps: it loads the library, agrees on a plan with the other
/// processes, and runs the sweep on each of its threads.
class Worker {
 public:
  Worker(const BenchOptions& options, Output& output)
      : options_(options),
        backend_(backend_of(options)),
        output_(output),
        tap_(options.attribute || options.counts_nodes ? std::make_unique<DebugLogTap>(options.attribute)
                                                       : nullptr),
        process_(options.process, options.ranks_each(),
                 {.sink = sink_,
                  .on_tick = [this] { forward_log(false); },
                  .before_exit =
                      [this](const Failure& failure) {
                        forward_log(true);
                        output_.finish(failure);
                      }}) {}

  ExitCode run() {
    if (tap_) process_.set_environment(tap_->settings());
    if (options_.share_gpu) process_.set_environment(cuda_settings_for_sharing(options_.ranks_each()));
    process_.run(has_flag(backend_, backends::kNeedsMpi), [&] {
      process_.run_step("opening the output", [&] {
        if (process_.is_leader()) output_.open();
      });
      if (options_.json) process_.report_hosts();
      layout_.groups = bootstrap::groups_of(options_.split, layout_.world.nodes);
      process_.run_step("loading the library", [&] { load_library(); });
      if (options_.share_gpu) prepare_sharing();
      process_.run_step("comparing the ranks' settings", [&] { compare_settings(); });
      complete_plan();
      factory_->prepare(layout_, plan_.common, std::bind_front(&WorkerProcess::run_step, &process_));
      bootstrap::run_threads(*layout_.world.processes, options_.threads,
                             std::bind_front(&Worker::run_thread, this));
    });
    forward_log(false);
    const bool is_fast_enough = output_.finish(std::nullopt);
    // A supervisor learns of wrong results from the records. A failing exit would make mpirun kill the job.
    const bool is_fine = (all_correct_ && is_fast_enough) || options_.process.records;
    return is_fine ? ExitCode::fine : ExitCode::problem_found;
  }

 private:
  /// The logs of thousands of ranks would all say the same, so only the first processes pass theirs on.
  void forward_log(bool has_failed) {
    constexpr int kMaxLoggingProcesses = 16;
    if (tap_ && (has_failed || process_.launcher().rank < kMaxLoggingProcesses)) tap_->forward();
  }

  void load_library() {
    factory_ = row_of(backend_).make_factory(
        {options_.hardware.nccl_lib, options_.launches, options_.registration, options_.parallel_init,
         !options_.attribute, options_.process.timeout_s, options_.kernel});
    factory_->check_layout(layout_);
    const backends::LibraryInfo info = factory_->info();
    if (info.note && process_.is_leader()) sink_(*info.note);
    plan_.common.library = info.library;
    if (options_.attribute) plan_.attribution = {[this] { return tap_->pop_choice(); }, info.hides_choices};
    if (std::ranges::any_of(options_.trials,
                            [](const Trial& trial) { return trial.tuner_override.is_set(); }))
      plan_.apply_override = load_tuner();
    plan_.calls = calls_of(options_, *factory_, layout_, left_out_);
    if (!has_flag(backend_, backends::kUsesGpus)) return;
    // GPUs come after the library, so that an unsuitable library is reported even where CUDA does not work.
    choose_gpus();
    // Some calls are ruled out only by the GPU.
    plan_.calls = calls_of(options_, *factory_, layout_, left_out_);
    if (options_.count_traffic) plan_.read_counters = system::read_link_counters;
  }

  void choose_gpus() {
    const std::vector<VisibleGpu> visible = options_.hardware.select(backends::list_gpus());
    if (options_.share_gpu) {
      layout_.gpus.assign(static_cast<std::size_t>(layout_.ranks_each), visible.front());
    } else {
      layout_.gpus = gpus_by_local_rank(visible, layout_.world, layout_.ranks_each);
    }
  }

  void prepare_sharing() {
    const bool can_share = factory_->info().ranks_can_share_gpu && !options_.ignores_mps;
    process_.slot().begin("looking for MPS", Phase::at_barrier);
    layout_.under_mps = agree_on_mps(layout_.gpus, can_share, layout_.world);
    plan_.under_mps = layout_.under_mps;
    process_.run_step("preparing to share the GPU",
                      [&] { process_.set_environment(factory_->settings_for_sharing(layout_)); });
  }

  void compare_settings() {
    plan_.common.settings = system::environment_settings(process_.own_variables());
    if (has_flag(backend_, backends::kLoadsNccl)) system::add_nccl_file_settings(plan_.common.settings);
    std::vector<Variable> facts{{"the command", describe_request(options_)},
                                {"the library", describe_library(plan_.common.library)},
                                {"the number of calls that can run", fmt::format("{}", plan_.calls.size())},
                                {"the version", std::string(product_version())}};
    for (const Setting& setting : plan_.common.settings) {
      if (bootstrap::must_agree(setting.name)) facts.push_back({setting.name, setting.value});
    }
    bootstrap::require_agreement(layout_.world, facts);
    if (!options_.share_gpu && find_overlap(layout_.gpus, layout_.world).within_a_node)
      throw MeasurementError("a host has more ranks than GPUs. Use fewer ranks, or pass --share-gpu.");
  }

  void complete_plan() {
    // The nodes are gathered again, because processes that time-slice a GPU pose as separate nodes by now.
    const Strings nodes = layout_.world.processes->all_gather(bootstrap::node_identity());
    std::set<std::string_view> nodes_of_first_group;
    for (std::size_t process = 0; process < nodes.size(); ++process) {
      if (layout_.groups[process] == layout_.groups.front()) nodes_of_first_group.insert(nodes[process]);
    }
    plan_.common.ranks = layout_.ranks_in(layout_.groups.front());
    plan_.common.nodes = static_cast<int>(nodes_of_first_group.size());
    if (const auto registration = static_cast<int>(options_.registration); registration != 0)
      set_label(plan_.common, {std::string(kRegistrationLabel), fmt::format("{}", registration)});
    if (options_.split) plan_.group = layout_.own_group();
    if (process_.is_leader() && !left_out_.empty())
      sink_(Note{NoteId::left_out, fmt::format("Some calls were left out: {}.", join(left_out_, "; "))});
  }

  void report_nodes(bench::LoopRunner& runner) {
    NodeCounts counts;
    for (const int nodes : runner.gather_one(tap_->logged_nodes().value_or(0)))
      counts.by_rank.insert(counts.by_rank.end(), static_cast<std::size_t>(options_.gpus), nodes);
    if (runner.threads().rank() == 0) sink_(counts);
  }

  void run_thread(bootstrap::RankGroup& threads, int thread) {
    bench::Watchdog::Slot& slot = thread == 0 ? process_.slot() : process_.watchdog().add_slot();
    slot.set_ranks(threads.rank() * options_.gpus, options_.gpus);
    // It is declared outside the try, because destroying it after a failure would wait for the other ranks.
    std::unique_ptr<bench::Backend> backend;
    try {
      slot.begin("connecting the ranks", Phase::at_barrier);
      backend = factory_->open(layout_, threads, thread);
      // A supervisor gets the choice with each point, and the notes of its workers would differ.
      if (const auto note = backend->setup_note(plan_.calls.front());
          note && threads.rank() == 0 && !options_.process.records)
        sink_(*note);
      bench::LoopRunner runner(*backend, layout_.local_ranks(thread, options_.gpus), threads, slot);
      if (options_.counts_nodes) report_nodes(runner);
      if (!bench::run_sweep(plan_, runner, sink_)) all_correct_ = false;
    } catch (const std::exception& error) {
      process_.fail(slot, error);
    }
  }

  const BenchOptions& options_;
  backends::BackendKind backend_;
  Output& output_;
  bench::RecordSink sink_ = [this](const Record& record) { output_.write(record); };
  std::unique_ptr<DebugLogTap> tap_;
  WorkerProcess process_;
  backends::RankLayout layout_{process_.world(), options_.ranks_each(), options_.gpus, options_.share_gpu};
  std::unique_ptr<backends::BackendFactory> factory_;
  bench::SweepPlan plan_{options_};
  Strings left_out_;  ///< The reasons why some of the requested calls cannot run.
  std::atomic<bool> all_correct_ = true;
};

}  // namespace

ExitCode run_worker(const BenchOptions& options, Output& output) { return Worker(options, output).run(); }

}  // namespace commroof::worker
