#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "result/result.hpp"

namespace commroof {

/// A GPU as CUDA shows it to a worker.
struct VisibleGpu {
  int index = 0;
  std::string name{};
  std::string uuid{};
  std::optional<Bytes> free_bytes{};  ///< Set once the GPU has proved usable.
};

/// What a probe worker found. The GPUs are those of rank 0; there are none for MPI in host memory.
struct Inventory {
  std::vector<VisibleGpu> gpus{};
  Library library{};
  bool can_capture_graphs = true;
  bool ranks_can_share_gpu = false;  ///< Ranks can be threads whose kernels run at the same time.
  int processes = 1;                 ///< The number of processes in the probe.
  int nodes = 1;
  bool gpus_are_shared = false;  ///< A host has more processes than GPUs.
  bool under_mps = false;        ///< Ranks can be processes whose kernels run on one GPU at the same time.
};

/// A process has started, and is about to join the others.
struct ProcessStarted {
  int process = 0;
  int processes = 1;
};

struct Heartbeat {
  std::string activity{};  ///< What rank 0 is doing, such as "measuring all_reduce of 16 MiB".
};

/// The sweep ends early, for lack of memory.
struct SizeLimit {
  Bytes asked = 0;
  Bytes fitted = 0;
};

/// The iterations of the next point, in microseconds, for each process.
struct IterationTimes {
  std::vector<std::vector<double>> by_process{};
};

/// For each rank of the job, the nodes that NCCL counts in its communicator; 0 if NCCL did not log that.
struct NodeCounts {
  std::vector<int> by_rank{};
};

/// The run is described, and its points follow.
struct RunBegin {};
struct RunEnd {};

/// What a thread is doing, from the likeliest cause of a stall to its likeliest victim.
enum class Phase : std::uint8_t { blocked, polling, at_barrier };
constexpr std::array<std::string_view, 3> names_of(Phase /*tag*/) {
  return {"blocked", "polling", "at_barrier"};
}

/// Where a thread is and what it is doing. It is sent when the thread makes no progress within the timeout.
struct Stall {
  int first_rank = 0;
  int ranks = 1;
  std::string host{};
  std::string activity{};
  Phase phase = Phase::blocked;
  int job_ranks = 1;
};

/// What a worker tells its supervisor. A Run opens a run, and what follows belongs to it.
/// Only ProcessStarted, Stall and Failure also come from ranks other than 0.
using Record =
    std::variant<Inventory, Heartbeat, Note, SizeLimit, Host, Run, Device, RunBegin, IterationTimes, Point,
                 RankTime, RunEnd, Stall, ProcessStarted, Failure, NodeCounts>;

/// Returns text such as "rank 1 on node7" or "ranks 4 to 7 on node7".
std::string describe_ranks_on(int first_rank, int ranks, std::string_view host);
/// Returns text such as "blocked in a call".
std::string_view describe_phase(Phase phase);

inline constexpr std::string_view kRecordTag = "@commroof ";

/// Returns one tagged and checksummed line, without a newline.
std::string encode_record(const Record& record);

/// Returns nothing for an ordinary line. Throws MeasurementError for a record that was damaged on its way.
std::optional<Record> decode_record(std::string_view line);
[[noreturn]] void refuse_damaged_record();

void apply_record(const Record& record, Result& result);

/// The supervisor passes its rank and the world size to each worker in these variables.
inline constexpr const char* kRankVariable = "COMMROOF_RANK";
inline constexpr const char* kSizeVariable = "COMMROOF_SIZE";

}  // namespace commroof
