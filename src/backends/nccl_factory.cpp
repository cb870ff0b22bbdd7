#include <algorithm>

#include "backends/gpu.hpp"
#include "bench/transfers.hpp"
#include "bootstrap/split.hpp"

namespace commroof::backends {
namespace {

void add_default(std::vector<Variable>& settings, Variable variable) {
  if (!environment_value(variable.name)) settings.push_back(std::move(variable));
}

/// Each rank's kernel spins until its peers' run too, so all of them must fit on the GPU together.
void limit_ctas(std::vector<Variable>& settings, const RankLayout& layout) {
  constexpr int kUsualCtas = 8;
  const int processes = layout.under_mps ? layout.world.local_size : 1;
  const int multiprocessors = multiprocessor_count(layout.gpus.front().index);
  const auto percentage = parse_real(environment_value("CUDA_MPS_ACTIVE_THREAD_PERCENTAGE").value_or(""));
  const int max_ctas = multiprocessors_of_process(multiprocessors, processes, percentage) / layout.ranks_each;
  for (const char* name : {"NCCL_MAX_CTAS", "NCCL_MIN_CTAS"}) {
    if (const auto asked = parse_integer(environment_value(name).value_or("")); asked > max_ctas) {
      throw Unsupported(fmt::format(
          "{}={} would deadlock {} ranks on a GPU that shows {} SMs. Unset it, or use at most {}.", name,
          *asked, processes * layout.ranks_each, multiprocessors, max_ctas));
    }
  }
  add_default(settings, {"NCCL_MAX_CTAS", fmt::format("{}", std::clamp(max_ctas, 1, kUsualCtas))});
}

/// Sets up NCCL, or MSCCL or MSCCL++, which have its ABI.
class NcclFactory final : public BackendFactory {
 public:
  NcclFactory(BackendOptions options, bool had_fallback)
      : options_(std::move(options)), library_(options_.nccl_lib), had_fallback_(had_fallback) {}

  [[nodiscard]] LibraryInfo info() const override {
    LibraryInfo info{library_.description(), !library_.why_not(Launch::graph), library_.ranks_can_share_gpu(),
                     !library_.is_nccl()};
    if (had_fallback_ && is_mscclpp())
      info.note = {
          NoteId::no_fallback,
          fmt::format("{} was ignored, so that NCCL's times cannot pass for MSCCL++'s.", kMscclppFallback)};
    return info;
  }

  void check_layout(const RankLayout& layout) const override {
    if (is_mscclpp() && layout.ranks_each > 1)
      throw Unsupported("MSCCL++ needs one process for each rank. Use a launcher instead of -t or -g.");
  }

  [[nodiscard]] std::optional<std::string> why_not(const Call& call,
                                                   const RankLayout& layout) const override {
    constexpr int kFirstWithFp8 = 90;
    const bool reduces_fp8 = call.datatype >= Datatype::f8e4m3 && traits(call.collective).reduces;
    if (reduces_fp8 && !layout.gpus.empty() && compute_capability(layout.gpus.front().index) < kFirstWithFp8)
      return fmt::format("reducing {} needs a GPU of compute capability 9.0 or later",
                         name_of(call.datatype));
    auto reason = library_.why_not(call);
    if (!reason) reason = library_.why_not(options_.registration);
    for (const Launch launch : options_.launches) reason = reason ? reason : library_.why_not(launch);
    return reason;
  }

  /// Threads of one process run at the same time, and so do processes under MPS. Other processes pose as
  /// separate nodes and time-slice the GPU. A user's own setting stays if it is safe, and is refused if not.
  [[nodiscard]] std::vector<Variable> settings_for_sharing(const RankLayout& layout) const override {
    const bootstrap::World& world = layout.world;
    std::vector<Variable> settings;
    if (std::ranges::count(world.hosts, host_name()) == world.processes->size()) {
      add_default(settings, {"NCCL_SOCKET_IFNAME", "lo"});
      add_default(settings, {"NCCL_IB_DISABLE", "1"});
      add_default(settings, {"NCCL_RAS_ENABLE", "0"});
    }
    if (world.local_size > 1 && !layout.under_mps)
      add_default(settings, {"NCCL_HOSTID", fmt::format("{}-{}", host_name(), world.local_rank)});
    if (layout.ranks_each == 1 && (!layout.under_mps || world.local_size == 1)) return settings;
    if (!library_.ranks_can_share_gpu()) {
      throw Unsupported(
          fmt::format("threads can share a GPU from NCCL 2.30.3 on, and {} is {}. Name a newer one with "
                      "--nccl-lib, or start one process per rank.",
                      library_.description().path.value_or(""), library_.description().version.value_or("")));
    }
    settings.push_back({"NCCL_MULTI_RANK_GPU_ENABLE", "1"});
    // Connecting on first use allocates memory, which can wait for a peer's kernel that waits for this rank.
    if (layout.ranks_each > 1) add_default(settings, {"NCCL_RUNTIME_CONNECT", "0"});
    limit_ctas(settings, layout);
    return settings;
  }

  void prepare(const RankLayout& layout, const Run& run, const RunStep& run_step) override {
    bootstrap::RankGroup& processes = *layout.world.processes;
    // Groups that share a node or the network must start together to contend for it, and a barrier through
    // files has milliseconds of skew.
    barrier_spans_groups_ = options_.is_timed && library_.is_nccl() && !processes.has_low_skew_barrier() &&
                            bootstrap::groups_can_contend(layout.groups, layout.world.nodes);
    // Sends and receives are the last resort: they need connections that separate rails may not provide.
    const Setting* const algorithms = find_setting(run, "NCCL_ALGO");
    barrier_uses_send_recv_ = algorithms != nullptr && !bench::keeps_all_reduce(algorithms->value) &&
                              library_.is_nccl() && library_.api().send != nullptr;

    run_step("connecting the ranks", [&] {
      constexpr CallPurpose kDoing{"creating a unique id"};
      if (layout.local_ranks(0, 1).first_rank == 0)
        library_.check(library_.api().get_unique_id(&group_id_), kDoing);
      if (processes.rank() == 0 && barrier_spans_groups_)
        library_.check(library_.api().get_unique_id(&world_id_), kDoing);
    });
    group_id_ = all_gather_values(processes, group_id_).at(layout.first_process_of(layout.own_group()));
    if (barrier_spans_groups_) world_id_ = all_gather_values(processes, world_id_).front();
    // Without -p 1 the main thread connects all ranks of the process, as in nccl-tests.
    if (!options_.parallel_init)
      comms_ = init_comms(layout, 0, group_id_, layout.local_ranks(0, layout.ranks_each));
  }

  std::unique_ptr<bench::Backend> open(const RankLayout& layout, bootstrap::RankGroup& threads,
                                       int thread) override {
    const int count = layout.gpus_per_thread;
    const bench::LocalRanks ranks = layout.local_ranks(thread, count);
    NcclSetup setup{library_, options_.registration, barrier_uses_send_recv_, ranks};
    if (options_.parallel_init) {
      setup.comms = init_comms(layout, thread, group_id_, ranks);
    } else {
      const auto first = comms_.begin() + (std::ptrdiff_t{thread} * count);
      std::move(first, first + count, std::back_inserter(setup.comms));
    }
    if (barrier_spans_groups_) {
      setup.barrier_ranks = {threads.rank() * count, count, threads.size() * count};
      setup.world_comms = init_comms(layout, thread, world_id_, setup.barrier_ranks);
    }
    return open_nccl_backend(layout, thread, std::move(setup));
  }

 private:
  [[nodiscard]] bool is_mscclpp() const {
    return family_of(library_.description()) == LibraryFamily::mscclpp;
  }

  /// Collective over the new communicator.
  [[nodiscard]] std::vector<NcclComm> init_comms(const RankLayout& layout, int thread,
                                                 const nccl::UniqueId& id,
                                                 const bench::LocalRanks& ranks) const {
    constexpr CallPurpose kDoing{"connecting the ranks"};
    const std::vector<int> gpus = layout.gpu_indices(thread, ranks.count);
    std::vector<nccl::Comm> handles(gpus.size());
    library_.in_group(gpus.size() > 1, kDoing, [&] {
      for (std::size_t i = 0; i < gpus.size(); ++i) {
        use_gpu(gpus[i]);
        const int rank = ranks.first_rank + static_cast<int>(i);
        library_.check(library_.api().comm_init_rank(&handles[i], ranks.comm_size, id, rank), kDoing);
      }
    });
    std::vector<NcclComm> comms;
    comms.reserve(gpus.size());
    for (nccl::Comm handle : handles) comms.emplace_back(handle, library_.api().comm_destroy);
    return comms;
  }

  BackendOptions options_;
  NcclLibrary library_;
  bool had_fallback_;
  bool barrier_spans_groups_ = false;
  bool barrier_uses_send_recv_ = false;
  nccl::UniqueId group_id_{};
  nccl::UniqueId world_id_{};
  std::vector<NcclComm> comms_;
};

}  // namespace

std::unique_ptr<BackendFactory> make_nccl_factory(const BackendOptions& options) {
  // Only MSCCL++ reads this variable, but it must be gone before any library loads and shows what it is.
  const bool had_fallback = environment_value(kMscclppFallback).has_value();
  unsetenv(kMscclppFallback);
  return std::make_unique<NcclFactory>(options, had_fallback);
}

}  // namespace commroof::backends
