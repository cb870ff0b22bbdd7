#pragma once

// What the profiler traces of a job show, summed up. The events themselves are never stored.

#include <span>

#include "plugins/recorder/interface.hpp"
#include "result/datatype.hpp"
#include "result/run.hpp"

namespace commroof {

enum class Profiler : std::uint8_t { pytorch, nsight, inspector, recorder };
constexpr std::array<std::string_view, 4> names_of(Profiler /*tag*/) {
  return {"torch.profiler", "Nsight Systems", "NCCL Inspector", "commroof profile"};
}

/// Where a GPU's time goes in an average step, or in the whole trace if that has no steps.
struct TimeSplit {
  double compute_us = 0;  ///< With no communication beside it. Copies count as compute.
  double hidden_us = 0;   ///< Compute and communication at the same time.
  // The next four are the exposed communication.
  double transfer_us = 0;
  double wait_us = 0;
  double pipeline_wait_us = 0;  ///< For other pipeline stages.
  double unsplit_us = 0;        ///< In calls that were not found on all ranks of their group.
  double idle_us = 0;
  // The next two are the part of the idle time in which the CPU had not launched the next kernel.
  double launch_gaps_us = 0;  ///< Short gaps before kernels that are launched one by one.
  double host_gaps_us = 0;

  [[nodiscard]] double exposed_us() const { return transfer_us + wait_us + pipeline_wait_us + unsplit_us; }
  [[nodiscard]] double total_us() const { return compute_us + hidden_us + exposed_us() + idle_us; }
  [[nodiscard]] double all_compute_us() const { return compute_us + hidden_us; }
  [[nodiscard]] double late_launches_us() const { return launch_gaps_us + host_gaps_us; }
  /// The time in which the rank does not depend on any other.
  [[nodiscard]] double own_us() const { return total_us() - exposed_us(); }
};

/// How long a rank waits in a step for another one to arrive, hidden or not.
struct WaitForRank {
  std::size_t index = 0;  ///< Of the late rank in the job's `ranks`.
  double wait_us = 0;
};

struct TracedRank {
  std::optional<int> rank{};
  std::string name{};  ///< "rank 3", or else whatever tells it from the others.
  Source source{};
  std::optional<std::string> host{};
  std::optional<int> device{};
  bool is_cut = false;  ///< Its recording of the GPU ends early.
  std::vector<recorder::Gap> gaps{};
  // The next four cover the whole file, or the part of a recording that is analysed.
  std::uint64_t comm_kernels = 0;
  double comm_us = 0;
  std::optional<double> exposed_us{};
  std::optional<Bytes> bytes{};
  std::optional<TimeSplit> step{};
  std::optional<int> stage{};            ///< Ranks of one pipeline stage have the same number.
  std::vector<WaitForRank> waits_for{};  ///< Only the longest waits.
  /// The example step as equal slices, each a letter of kSliceLetters. Only some ranks have it.
  std::optional<std::string> example_step{};
};

/// Compute, hidden communication, transfer, wait, wait for another stage, unsplit communication, and idle.
inline constexpr std::string_view kSliceLetters = "chtwpu.";

/// The calls of one collective and size in one process group.
struct TracedTransfer {
  std::optional<std::string> group{};  ///< Its name, if the trace has it.
  std::optional<std::string> description{};
  std::optional<std::string> members{};  ///< As `pack_ranks` writes them.
  std::optional<int> ranks{};
  std::optional<int> nodes{};
  int traced_ranks = 0;
  std::optional<Collective> collective{};
  std::optional<Bytes> bytes{};  ///< As nccl-tests counts them. It is the mean if sizes vary.
  bool sizes_vary = false;
  std::optional<Datatype> datatype{};  ///< That of the first call.
  Launch launch = Launch::eager;
  std::string library{};
  bool is_nccl = true;
  // The next three are for one rank in one step.
  double calls = 0;
  double total_us = 0;
  std::optional<double> exposed_transfer_us{};
  double transfer_us = 0;         ///< The median of one call.
  double mean_transfer_us = 0;    ///< Without the longest call.
  bool may_include_wait = false;  ///< Not all ranks of the group were seen in these calls.

  /// Whether some calls take so long that the median hides them.
  [[nodiscard]] bool is_erratic() const { return !may_include_wait && mean_transfer_us > 1.5 * transfer_us; }
  [[nodiscard]] double judged_us() const { return is_erratic() ? mean_transfer_us : transfer_us; }
};

enum class DelayCause : std::uint8_t { host, gpu };
constexpr std::array<std::string_view, 2> names_of(DelayCause /*tag*/) { return {"host", "gpu"}; }

/// A rank that keeps the others of its pipeline stage waiting. Times are for one step, beside a typical rank.
struct Straggler {
  std::size_t index = 0;  ///< In the job's `ranks`.
  double cost_us = 0;
  std::optional<DelayCause> cause{};
  double more_idle_us = 0;
  double more_compute_us = 0;
  std::optional<double> kernel_slowdown{};  ///< The time of its kernels over that of the same ones elsewhere.
  double extra_kernels_us = 0;              ///< In kernels that the others run less often, or never.
  std::optional<std::string> extra_kernel{};  ///< The longest of those.
  double more_copy_us = 0;                    ///< It is a part of `more_compute_us`.
  std::optional<double> alltoall_factor{};  ///< The bytes of its all-to-alls over those of the typical rank.
  double wait_us = 0;                       ///< In collectives, hidden or not.
  double typical_wait_us = 0;
};

struct TracedJob {
  std::string name{};  ///< Its folder, or its only file.
  Profiler profiler = Profiler::pytorch;
  std::optional<int> world_size{};
  std::optional<std::string> gpu{};
  std::optional<int> visible_gpus{};  ///< To one process.
  std::optional<bool> shares_gpu{};   ///< Whether some of its ranks run on the same GPU.
  bool has_times = true;              ///< Without them, it has only the sizes and the number of its calls.
  std::optional<std::string> given_link{};
  std::optional<std::string> given_nics{};
  std::optional<int> given_nodes{};
  std::vector<double>
      steps_us{};      ///< The steps that all ranks recorded whole. It is empty if none is marked.
  double step_us = 0;  ///< Their mean, or else the length of the trace.
  // The next five are for `commroof profile`.
  std::uint64_t windows = 0;
  double pauses_us = 0;             ///< In steps that were left out, because all GPUs stood idle in them.
  double left_out_share = 0;        ///< Of a rank's calls after the start-up, in windows that were not used.
  std::uint64_t missed_groups = 0;  ///< Communicators that the job kept using, but not in these steps.
  double silence_us = 0;            ///< Recorded since the last kernel, unless a process has exited.
  std::optional<double> example_step_us{};
  std::vector<TracedRank> ranks{};
  std::vector<TracedTransfer> transfers{};
  std::vector<Straggler> stragglers{};  ///< The costliest comes first.
  std::uint64_t calls = 0;              ///< With the next two, summed over the ranks.
  std::uint64_t unmatched_calls = 0;
  std::uint64_t calls_without_size = 0;
  std::uint64_t lost_records = 0;  ///< The gaps in the sequence numbers of NCCL Inspector.
};

/// The mean over the ranks that have one.
std::optional<TimeSplit> mean_split(const TracedJob& job);
std::optional<TimeSplit> mean_split(std::span<const TracedRank> ranks);
/// The ranks of the job that have no usable trace, as far as ranks are known.
std::vector<int> missing_ranks(const TracedJob& job);
/// Of the time of the steps and the pauses together.
double share_of_pauses(const TracedJob& job);
/// Beyond this share, pauses change what a job gets done.
inline constexpr double kLongPauses = 0.1;
/// "a step", or "the trace" if it marks no steps.
std::string_view period_of(const TracedJob& job);
/// "all_reduce of 25.0 MiB".
std::string describe_call(const TracedTransfer& transfer);
/// Its description or its name, as in "tp".
std::string name_of_group(const TracedTransfer& transfer);

}  // namespace commroof
