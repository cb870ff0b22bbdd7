#pragma once

// What one GPU did during a trace, whichever profiler recorded it.

#include <limits>

#include "result/traced_job.hpp"

namespace commroof::timeline {

/// On the clock of one timeline. Those of different timelines have nothing to do with each other.
using Nanos = std::int64_t;
inline constexpr Nanos kMicrosecond = 1000;
inline constexpr Nanos kNever = std::numeric_limits<Nanos>::min();
inline double in_microseconds(Nanos time) { return static_cast<double>(time) / kMicrosecond; }

struct Interval {
  Nanos start = 0;
  Nanos end = 0;

  [[nodiscard]] Nanos length() const { return end - start; }
  [[nodiscard]] bool holds(Nanos time) const { return time >= start && time < end; }
};

/// A kernel, a copy or a memset.
struct Activity {
  enum class Kind : std::uint8_t { compute, communication, copy };

  Interval time{};
  Nanos launched = kNever;  ///< When the CPU began the call that launched it.
  std::uint32_t name = 0;   ///< An index into the timeline's `names`.
  Kind kind = Kind::compute;
  bool in_graph = false;
};

/// A process group, or a communicator.
struct Group {
  std::string name{};
  std::optional<std::string> description{};
  std::optional<int> size{};
  std::optional<int> nodes{};
  std::optional<int> own_rank{};  ///< Within the group.
  std::string members{};          ///< As `pack_ranks` writes them. It is empty if they are unknown.
  std::vector<Nanos> used_at{};   ///< A sample of its calls, also of those between the recorder's windows.
};

struct Message {
  std::size_t group = 0;
  int peer = 0;  ///< Its rank in the job. The recorder's is that in the group, until the job is known.
  bool is_send = false;
  std::optional<std::int64_t> sequence{};  ///< Among those from the same sender to the same receiver.
};

struct CommKernel;

/// One collective, or one batch of sends and receives. It may have several kernels.
struct Call {
  Interval time{};
  const CommKernel* kernel = nullptr;  ///< Null for a kernel that only PyTorch's record marks.
  std::optional<Collective> collective{};
  std::optional<std::size_t> group{};
  std::optional<Bytes> bytes{};
  std::optional<Datatype> datatype{};
  std::optional<std::int64_t> sequence{};
  std::vector<Message> messages{};
  std::int64_t stream = 0;
  bool bytes_are_per_rank = false;  ///< nccl-tests would multiply them by the size of the group.
  bool in_graph = false;
  bool has_range = false;  ///< PyTorch's range around its launch was recorded, which names any all-to-all.
};

/// It lasts until the GPU has done the step's work, which may be long after the CPU has.
struct Step {
  std::int64_t number = 0;
  Interval time{};
};

struct Timeline {
  Profiler profiler = Profiler::pytorch;
  TracedRank identity{};  ///< With the figures that cover the whole file.
  std::optional<int> world_size{};
  std::optional<std::string> gpu{};
  std::optional<int> visible_gpus{};
  std::vector<std::string> names{};
  std::vector<Activity> activities{};  ///< In the order of their starts, as `calls` are.
  std::vector<Call> calls{};
  std::vector<Group> groups{};
  std::vector<Step> steps{};
  std::uint64_t lost_records = 0;
  // The rest is only from commroof's recorder, whose clock is the wall clock.
  std::vector<Interval> recorded{};
  std::optional<std::string> gpu_uuid{};
  bool has_times = true;
  bool has_exited = false;

  /// NCCL Inspector records how long a call took, but only roughly when, and nothing else that the GPU did.
  [[nodiscard]] bool has_clock() const { return profiler != Profiler::inspector && has_times; }
};

/// The timelines of one job.
using Timelines = std::vector<Timeline>;

}  // namespace commroof::timeline
