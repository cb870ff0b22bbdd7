#include <sys/prctl.h>

#include <algorithm>
#include <atomic>
#include <csignal>

#include "backends/gpu.hpp"
#include "backends/gpu_sharing.hpp"
#include "backends/mpi_backend.hpp"
#include "bench/sweep_runner.hpp"
#include "cli/bench_options.hpp"
#include "cli/debug_log_tap.hpp"
#include "cli/worker_output.hpp"
#include "job/job.hpp"
#include "job/threads.hpp"
#include "system/host_state.hpp"
#include "system/settings.hpp"

namespace commroof::cli {
namespace {

class Worker {
 public:
  explicit Worker(const BenchOptions& options)
      : options_(options),
        output_(options),
        uses_mpi_(options.hardware.choose_backend(
                      [&] { return options.share_gpu || system::has_nvidia_gpu(); }) == BackendKind::mpi),
        plan_{.launches = options.launches,
              .collectives = options.collectives,
              .sizes = options.sizes,
              .checks = options.checks} {
    if (plan_.launches.empty()) plan_.launches = {options.graph_launches > 0 ? Launch::graph : Launch::eager};
    choose_method();
    refuse_what_cannot_work();
  }

  ExitCode run() {
    apply(options_.environment);
    if (tap_) apply(tap_->settings());
    if (options_.share_gpu) apply(backends::cuda_settings_for_sharing(options_.threads));
    bench::Watchdog watchdog(Seconds(options_.timeout_s), [this] { keep_in_touch(); });
    job_ = job::join({.rendezvous = options_.rendezvous, .needs_mpi = uses_mpi_});
    leads_ = job_.processes->rank() == 0;
    watchdog.set_identity(identity());
    if (!uses_mpi_) prepare_gpus();
    plan_.settings = system::environment_settings(set_by_us_);
    if (!uses_mpi_) system::add_nccl_file_settings(plan_.settings);

    job::run_threads(*job_.processes, options_.threads,
                     [&](job::Group& ranks, int thread) { run_rank(ranks, thread, watchdog); });
    job_.processes->leave();
    if (tap_) tap_->forward();
    output_.finish();
    // A supervisor learns of wrong results from the records; a failing exit would make mpirun kill the job.
    return all_right_ || options_.records ? ExitCode::fine : ExitCode::problem_found;
  }

 private:
  void choose_method() {
    if (options_.attribute) {
      tap_.emplace();
      plan_.method = bench::Attribution{[this] { return tap_->take_choice(); }};
    } else if (options_.adaptive) {
      plan_.method = options_.rule;
    } else {
      plan_.method =
          bench::FixedCounts{options_.warmups, options_.iterations, std::max(options_.graph_launches, 1)};
    }
  }

  [[nodiscard]] bool wants_graphs() const {
    return std::ranges::find(plan_.launches, Launch::graph) != plan_.launches.end();
  }

  void refuse_what_cannot_work() const {
    requested_sizes(plan_.sizes);
    for (const Collective collective : plan_.collectives) {
      if (collective > Collective::reduce_scatter)
        throw InputError(textf("{} cannot be measured yet.", name_of(collective)));
    }
    if (uses_mpi_ && (wants_graphs() || options_.threads > 1 || options_.share_gpu)) {
      throw InputError("graphs, -t and --share-gpu need GPUs, and this would measure MPI in host memory.");
    }
  }

  void apply(const std::vector<Variable>& variables) {
    for (const Variable& variable : variables) {
      set_environment_value(variable);
      set_by_us_.push_back(variable.name);
    }
  }

  [[nodiscard]] std::string identity() const {
    const int first = job_.processes->rank() * options_.threads;
    return options_.threads == 1
               ? textf("rank {} on {}", first, host_name())
               : textf("ranks {} to {} on {}", first, first + options_.threads - 1, host_name());
  }

  void prepare_gpus() {
    library_.emplace(options_.hardware.nccl_lib);
    if (wants_graphs() && !library_->can_capture_graphs())
      throw MeasurementError("CUDA graphs need NCCL 2.9 or later.");
    gpus_ = options_.hardware.select(backends::list_gpus());
    const int local_ranks = job_.local_size * options_.threads;
    if (options_.share_gpu) {
      const int multiprocessors = backends::multiprocessor_count(gpus_.front().index);
      apply(backends::nccl_settings_for_sharing(*library_, job_, options_.threads, multiprocessors));
    } else if (std::cmp_greater(local_ranks, gpus_.size())) {
      throw MeasurementError(textf("{} has {} ranks but {}. Use fewer, or pass --share-gpu.", host_name(),
                                   local_ranks, counted(gpus_.size(), "GPU")));
    }
  }

  std::unique_ptr<bench::Backend> open_backend(job::Group& ranks, int thread) {
    if (uses_mpi_) return backends::open_mpi_backend();
    const int place = options_.share_gpu ? 0 : (job_.local_rank * options_.threads) + thread;
    return backends::open_nccl_backend(library_.value(), gpus_.at(static_cast<std::size_t>(place)).index,
                                       ranks);
  }

  void run_rank(job::Group& ranks, int thread, bench::Watchdog& watchdog) {
    // Outside the try, so that a failure does not destroy it: that would wait for the other ranks.
    std::unique_ptr<bench::Backend> backend;
    try {
      backend = open_backend(ranks, thread);
      if (!bench::run_sweep(plan_, *backend, ranks, watchdog,
                            [this](const Record& record) { output_.take(record); })) {
        all_right_ = false;
      }
    } catch (const std::exception& error) {
      if (tap_) tap_->forward();
      bench::abort_worker(textf("{}: {}", watchdog.whereabouts(), error.what()));
    }
  }

  void keep_in_touch() {
    if (tap_) tap_->forward();
    if (leads_ && options_.records) output_.take(Heartbeat{});
  }

  const BenchOptions& options_;
  WorkerOutput output_;
  bool uses_mpi_;
  bench::SweepPlan plan_;
  std::optional<DebugLogTap> tap_;
  Strings set_by_us_;
  job::Job job_;
  std::optional<backends::NcclLibrary> library_;
  std::vector<VisibleGpu> gpus_;
  std::atomic<bool> leads_ = false;
  std::atomic<bool> all_right_ = true;
};

}  // namespace

ExitCode run_worker(const BenchOptions& options) {
  // Even if the launcher is killed outright, no worker stays behind on a GPU.
  if (options.records) prctl(PR_SET_PDEATHSIG, SIGKILL);
  return Worker(options).run();
}

}  // namespace commroof::cli
