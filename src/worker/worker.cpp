#include "worker/worker.hpp"

#include <algorithm>
#include <atomic>
#include <set>

#include "backends/gpu.hpp"
#include "backends/gpu_sharing.hpp"
#include "backends/mpi_backend.hpp"
#include "bench/transfers.hpp"
#include "bootstrap/agreement.hpp"
#include "bootstrap/threads.hpp"
#include "system/host_state.hpp"
#include "system/link_counters.hpp"
#include "system/settings.hpp"
#include "util/files.hpp"
#include "util/shared_library.hpp"
#include "worker/debug_log_tap.hpp"
#include "worker/gpu_choice.hpp"
#include "worker/host_records.hpp"

namespace commroof::worker {
namespace {

BackendKind backend_of(const BenchOptions& options) {
  const bool asks_for_gpus = options.share_gpu || options.ranks_each() > 1 ||
                             options.registration != Registration::none ||
                             options.launches != std::vector{Launch::eager};
  const BackendKind backend =
      options.hardware.choose_backend([&] { return options.share_gpu || system::has_nvidia_gpu(); });
  if (backend == BackendKind::mpi && asks_for_gpus) {
    throw InputError(
        fmt::format("graphs, -t, -g, -R and --share-gpu need GPUs, and {}.",
                    options.hardware.backend ? "--backend mpi uses none" : "no NVIDIA GPU was found"));
  }
  return backend;
}

class Worker {
 public:
  Worker(const BenchOptions& options, Output& output)
      : options_(options),
        backend_(backend_of(options)),
        output_(output),
        tap_(options.attribute || options.counts_nodes ? std::make_unique<DebugLogTap>(options.attribute)
                                                       : nullptr),
        member_(options.job, options.ranks_each(),
                {.sink = sink_,
                 .on_tick = [this] { forward_log(false); },
                 .on_failure =
                     [this](const Failure& failure) {
                       forward_log(true);
                       output_.finish(failure);
                     }}) {}

  ExitCode run() {
    if (tap_) member_.apply(tap_->settings());
    if (options_.share_gpu) member_.apply(backends::cuda_settings_for_sharing(options_.ranks_each()));
    member_.take_part(uses_mpi_, [&] {
      member_.together("opening the output", [&] {
        if (member_.leads()) output_.open();
      });
      if (options_.json) report_hosts(member_, sink_);
      prepare();
      if (library_) connect_gpus();
      bootstrap::run_threads(*member_.job().processes, options_.threads,
                             [&](bootstrap::Group& threads, int thread) { run_thread(threads, thread); });
    });
    forward_log(false);
    const bool is_fast_enough = output_.finish(std::nullopt);
    // A supervisor learns of wrong results from the records; a failing exit would make mpirun kill the job.
    return (all_right_ && is_fast_enough) || options_.job.records ? ExitCode::fine : ExitCode::problem_found;
  }

 private:
  /// Thousands of ranks' logs would say the same at great length, so only a few pass theirs on.
  void forward_log(bool has_failed) {
    constexpr int kMaxLoggingProcesses = 16;
    if (tap_ && (has_failed || member_.launcher().rank < kMaxLoggingProcesses)) tap_->forward();
  }

  [[nodiscard]] int ranks_in(int group) const {
    return static_cast<int>(std::ranges::count(groups_, group)) * options_.ranks_each();
  }

  [[nodiscard]] bench::Seat seat_of(int thread, int members) {
    const auto own = groups_.begin() + member_.job().processes->rank();
    const auto processes_before = static_cast<int>(std::count(groups_.begin(), own, *own));
    return {(processes_before * options_.ranks_each()) + (thread * options_.gpus), members, ranks_in(*own)};
  }

  void prepare() {
    bootstrap::Job& job = member_.job();
    groups_ = bootstrap::groups_of(options_.split, job.nodes);
    Strings left_out;
    member_.together("loading the library", [&] {
      if (backend_ == BackendKind::nccl) load_library();
      if (std::ranges::any_of(options_.trials,
                              [](const Trial& trial) { return trial.tuner_override.is_set(); }))
        load_tuner();
      if (backend_ == BackendKind::kernel) require_kernel_shape();
      choose_calls(left_out);
      if (uses_mpi_) return;
      // Only now, so that an unfit library is named even where CUDA does not work.
      choose_gpus();
      choose_calls(left_out);
    });
    plan_.common.settings = system::environment_settings(member_.set_by_us());
    if (library_) system::add_nccl_file_settings(plan_.common.settings);
    member_.together("comparing the ranks' settings", [&] { require_one_job(); });
    complete_plan();
    if (member_.leads() && !left_out.empty())
      sink_(Note{NoteId::left_out, fmt::format("Left out: {}.", join(left_out, "; "))});
  }

  void load_library() {
    // Before it loads, and whatever library it is: only MSCCL++ reads this.
    const bool had_fallback = environment_value(kMscclppFallback).has_value();
    unsetenv(kMscclppFallback);
    library_.emplace(options_.hardware.nccl_lib);
    if (family_of(library_->description()) != LibraryFamily::mscclpp) return;
    if (options_.ranks_each() > 1)
      throw Unsupported("MSCCL++ needs one process for each rank: use a launcher, not -t or -g.");
    if (had_fallback && member_.leads())
      sink_(Note{
          NoteId::no_fallback,
          fmt::format("{} was ignored, so that NCCL's times cannot pass for MSCCL++'s.", kMscclppFallback)});
  }

  /// The same copy that NCCL will load.
  void load_tuner() {
    const SharedLibrary plugin(environment_value(kPluginVariable).value_or("libnccl-tuner-commroof.so"));
    if (!plugin || !plugin.find(kOverrideSymbol, plan_.apply_override))
      throw MeasurementError(fmt::format("{} must name commroof's tuner plugin, on every host. {}",
                                         kPluginVariable, plugin.error()));
    plan_.apply_override({});
  }

  void require_kernel_shape() {
    const bootstrap::Job& job = member_.job();
    for (std::size_t process = 0; process < groups_.size(); ++process) {
      const int ranks = ranks_in(groups_[process]);
      if (ranks < 2 || ranks > kernel::kMaxRanks)
        throw Unsupported(
            fmt::format("the kernel backend needs 2 to {} ranks, not {}.", kernel::kMaxRanks, ranks));
      const auto first =
          static_cast<std::size_t>(std::ranges::find(groups_, groups_[process]) - groups_.begin());
      if (job.hosts[process] != job.hosts[first])
        throw Unsupported(
            "the kernel backend needs its ranks on one host. --split NODE makes a group of each.");
    }
  }

  [[nodiscard]] Library library() const {
    if (library_) return library_->description();
    return uses_mpi_ ? bootstrap::mpi_library() : own_kernel_library();
  }

  [[nodiscard]] std::optional<std::string> why_not(const Call& call) const {
    if (uses_mpi_) return backends::why_mpi_cannot(call);
    if (backend_ == BackendKind::kernel) return backends::why_kernel_cannot(call);
    constexpr int kFirstWithFp8 = 90;
    const bool reduces_fp8 = call.datatype >= Datatype::f8e4m3 && traits(call.collective).reduces;
    if (reduces_fp8 && !gpus_.empty() && backends::compute_capability(gpus_.front().index) < kFirstWithFp8)
      return fmt::format("reducing {} needs a GPU of compute capability 9.0 or later",
                         name_of(call.datatype));
    return library_->why_not(call);
  }

  void choose_calls(Strings& left_out) {
    int fewest_ranks = ranks_in(groups_.front());
    for (const int group : std::set(groups_.begin(), groups_.end()))
      fewest_ranks = std::min(fewest_ranks, ranks_in(group));
    plan_.calls =
        calls_of(options_, fewest_ranks, [this](const Call& call) { return why_not(call); }, left_out);
    if (!library_) return;
    auto reason = library_->why_not(options_.registration);
    for (const Launch launch : options_.launches) reason = reason ? reason : library_->why_not(launch);
    if (reason) throw Unsupported(*reason + ".");
  }

  void choose_gpus() {
    const std::vector<VisibleGpu> visible = options_.hardware.select(backends::list_gpus());
    if (!options_.share_gpu) {
      gpus_ = gpus_by_local_rank(visible, member_.job(), options_.ranks_each());
      return;
    }
    gpus_.assign(static_cast<std::size_t>(options_.ranks_each()), visible.front());
    if (!library_) return;
    member_.apply(backends::nccl_settings_for_sharing(*library_, member_.job(), options_.ranks_each(),
                                                      backends::multiprocessor_count(visible.front().index)));
  }

  void require_one_job() {
    std::vector<Variable> facts{{"the command", describe_request(options_)},
                                {"the library", describe_library(library())},
                                {"the number of calls that can run", fmt::format("{}", plan_.calls.size())},
                                {"the version", std::string(product_version())}};
    for (const Setting& setting : plan_.common.settings) {
      if (bootstrap::must_agree(setting.name)) facts.push_back({setting.name, setting.value});
    }
    bootstrap::require_agreement(member_.job(), facts);
    if (!options_.share_gpu && find_overlap(gpus_, member_.job()).within_a_node)
      throw MeasurementError("a host has more ranks than GPUs. Use fewer, or pass --share-gpu.");
  }

  void complete_plan() {
    bootstrap::Job& job = member_.job();
    // Processes that share a GPU have come to pose as nodes since they joined.
    const Strings nodes = job.processes->all_gather(bootstrap::node_identity());
    std::set<std::string_view> nodes_of_first_group;
    for (std::size_t process = 0; process < nodes.size(); ++process) {
      if (groups_[process] == groups_.front()) nodes_of_first_group.insert(nodes[process]);
    }
    Run& common = plan_.common;
    common.ranks = ranks_in(groups_.front());
    common.nodes = static_cast<int>(nodes_of_first_group.size());
    if (options_.registration != Registration::none)
      set_label(common, {std::string(kRegistrationLabel),
                         fmt::format("{}", static_cast<int>(options_.registration))});
    if (options_.split) plan_.group = groups_.at(static_cast<std::size_t>(job.processes->rank()));
    plan_.launches = options_.launches;
    plan_.sizes = options_.sizes;
    plan_.trials = options_.trials;
    plan_.placements = options_.placements;
    plan_.skipped_elements = static_cast<std::uint64_t>(options_.skipped_elements);
    plan_.cycles = options_.cycles;
    plan_.checks = options_.checks;
    plan_.chain = options_.chain;
    if (options_.chain > 0 && !options_.chain_sizes.empty()) {
      plan_.chain_sizes = list_of_sizes(options_.chain_sizes);
      plan_.chain_sizes->exact = true;
    }
    plan_.threads_per_process = options_.threads;
    if (options_.tails)
      plan_.extras = {options_.tail_samples, options_.tail_max_bytes, Seconds(options_.rule.budget_s)};
    if (options_.per_rank) plan_.extras.by_rank_max_bytes = options_.per_rank_max_bytes;
    if (options_.count_traffic && !uses_mpi_) plan_.extras.read_counters = system::read_link_counters;
    plan_.method = options_.counts;
    if (options_.adaptive) plan_.method = options_.rule;
    if (options_.longest_operation_s) plan_.longest_operation = Seconds(*options_.longest_operation_s);
    if (options_.attribute)
      plan_.method =
          bench::Attribution{[this] { return tap_->take_choice(); }, library_ && !library_->is_nccl()};
  }

  [[nodiscard]] std::vector<int> gpu_indices(int thread, int members) const {
    const int first = thread * options_.gpus;
    std::vector<int> indices;
    indices.reserve(static_cast<std::size_t>(members));
    for (int gpu = first; gpu < first + members; ++gpu)
      indices.push_back(gpus_.at(static_cast<std::size_t>(gpu)).index);
    return indices;
  }

  std::vector<backends::Connection> connect(int thread, int members) {
    return backends::connect(*library_, id_, seat_of(thread, members), gpu_indices(thread, members));
  }

  /// Groups that share a node or the network must start together to contend for it, and a barrier through a
  /// folder is milliseconds off.
  [[nodiscard]] bool joins_all_groups() {
    const bootstrap::Job& job = member_.job();
    return options_.split && !options_.attribute && library_->is_nccl() &&
           !job.processes->has_sharp_barrier() && bootstrap::groups_can_contend(groups_, job.nodes);
  }

  backends::LineUp line_up_of(const bench::Seat& seat, const bootstrap::Group& threads, int thread) {
    // Sends and receives need connections of their own, which a network of separate rails may not have.
    const Setting* const algorithms = find_setting(plan_.common, "NCCL_ALGO");
    backends::LineUp line_up{.by_transfers = algorithms != nullptr &&
                                             !bench::keeps_all_reduce(algorithms->value) &&
                                             library_->is_nccl() && library_->api().send != nullptr,
                             .seat = seat};
    if (!joins_all_groups()) return line_up;
    line_up.seat = {threads.rank() * seat.members, seat.members, threads.size() * seat.members};
    line_up.whole_job =
        backends::connect(*library_, job_id_, line_up.seat, gpu_indices(thread, seat.members));
    return line_up;
  }

  void report_nodes(bench::Driver& driver) {
    NodeCounts counts;
    for (const int nodes : driver.gather_one(tap_->logged_nodes().value_or(0)))
      counts.by_rank.insert(counts.by_rank.end(), static_cast<std::size_t>(options_.gpus), nodes);
    if (driver.threads().rank() == 0) sink_(counts);
  }

  /// Without -p 1 the main thread connects all ranks of the process, as in nccl-tests.
  void connect_gpus() {
    member_.together("connecting the ranks", [&] {
      constexpr backends::Purpose kDoing{"creating the job's id"};
      if (seat_of(0, 1).first_rank == 0) library_->check(library_->api().get_unique_id(&id_), kDoing);
      if (member_.leads() && joins_all_groups())
        library_->check(library_->api().get_unique_id(&job_id_), kDoing);
    });
    const auto first_of_group = std::ranges::find(groups_, plan_.group.value_or(0)) - groups_.begin();
    id_ = bootstrap::all_gather_values(*member_.job().processes, id_)
              .at(static_cast<std::size_t>(first_of_group));
    if (joins_all_groups()) job_id_ = bootstrap::all_gather_values(*member_.job().processes, job_id_).front();
    if (!options_.parallel_init) connections_ = connect(0, options_.ranks_each());
  }

  std::unique_ptr<bench::Backend> open_kernel(const bench::Seat& seat, bootstrap::Group& threads,
                                              int thread) {
    backends::KernelSeat own{seat, gpu_indices(thread, options_.gpus), &threads, {}};
    for (int rank = 0; rank < threads.size() * options_.gpus; ++rank) {
      if (groups_.at(static_cast<std::size_t>(rank / options_.ranks_each())) == plan_.group.value_or(0))
        own.job_ranks.push_back(rank);
    }
    backends::KernelSettings settings = options_.kernel;
    // Processes that take turns measure none, and the groups of a split must all do alike.
    if (options_.share_gpu && groups_.size() > 1)
      settings.crossovers = settings.crossovers.value_or(kernel::Crossovers{});
    return backends::open_kernel_backend(own, settings);
  }

  std::unique_ptr<bench::Backend> open_backend(const bench::Seat& seat, bootstrap::Group& threads,
                                               int thread) {
    if (backend_ == BackendKind::kernel) return open_kernel(seat, threads, thread);
    if (uses_mpi_)
      return backends::open_mpi_backend(seat, plan_.group.value_or(0),
                                        system::available_memory().value_or(~Bytes{0}));
    std::vector<backends::Connection> own;
    if (options_.parallel_init) {
      own = connect(thread, options_.gpus);
    } else {
      std::copy_n(std::move_iterator(connections_.begin() + (std::ptrdiff_t{thread} * options_.gpus)),
                  options_.gpus, std::back_inserter(own));
    }
    return backends::open_nccl_backend(*library_, seat, std::move(own), options_.registration,
                                       line_up_of(seat, threads, thread));
  }

  void run_thread(bootstrap::Group& threads, int thread) {
    bench::Watchdog::Post& post = thread == 0 ? member_.post() : member_.watchdog().add_post();
    post.set_ranks(threads.rank() * options_.gpus, options_.gpus);
    // Outside the try, so that a failure does not destroy it: that would wait for the other ranks.
    std::unique_ptr<bench::Backend> backend;
    try {
      post.begin("connecting the ranks", Phase::meeting);
      const bench::Seat seat = seat_of(thread, options_.gpus);
      backend = open_backend(seat, threads, thread);
      // A supervisor has each point's choice, and its processes' notes would differ.
      if (const auto note = backend->set_up_note(); note && threads.rank() == 0 && !options_.job.records)
        sink_(*note);
      bench::Driver driver(*backend, seat, threads, post);
      if (options_.counts_nodes) report_nodes(driver);
      if (!bench::run_sweep(plan_, driver, sink_)) all_right_ = false;
    } catch (const std::exception& error) {
      member_.fail(post, error);
    }
  }

  const BenchOptions& options_;
  BackendKind backend_;
  bool uses_mpi_ = backend_ == BackendKind::mpi;
  Output& output_;
  bench::RecordSink sink_ = [this](const Record& record) { output_.write(record); };
  std::unique_ptr<DebugLogTap> tap_;
  JobMember member_;
  std::vector<int> groups_;  ///< Of each process.
  bench::SweepPlan plan_;
  std::optional<backends::NcclLibrary> library_;
  std::vector<VisibleGpu> gpus_;  ///< Of each rank of this process.
  backends::nccl::UniqueId id_{};
  backends::nccl::UniqueId job_id_{};  ///< Of the communicator over all groups.
  std::vector<backends::Connection> connections_;
  std::atomic<bool> all_right_ = true;
};

}  // namespace

ExitCode run_worker(const BenchOptions& options, Output& output) { return Worker(options, output).run(); }

}  // namespace commroof::worker
