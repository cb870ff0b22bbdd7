#pragma once

// The events of one process as a profiler lists them, in any order, and how they become timelines.

#include <map>
#include <unordered_map>

#include "timeline/timeline.hpp"

namespace commroof::timeline {

/// What a profiler knows about a call from the CPU's side.
struct CallFacts {
  std::optional<Collective> collective{};
  std::string group{};
  std::optional<Bytes> bytes{};
  std::optional<Datatype> datatype{};
  bool bytes_are_per_rank = false;
  std::optional<std::int64_t> sequence{};
  std::optional<bool> is_send{};  ///< It is set for a single send or receive.
  std::optional<int> peer_in_job{};
  std::optional<int> peer_in_group{};
  std::vector<Message> messages{};   ///< For a whole batch. Their group is that of the call.
  std::optional<std::int64_t> id{};  ///< Kernels with the same id are one call.
};

struct HostCall {
  std::int64_t thread = 0;
  Interval time{};
  CallFacts facts{};
};

struct LaunchCall {
  std::int64_t thread = 0;
  Nanos start = 0;
  bool is_graph = false;
};

struct GpuEvent {
  Interval time{};
  std::int64_t correlation = -1;  ///< That of its launch.
  std::int64_t stream = 0;
  std::uint32_t name = 0;
  bool is_copy = false;
  bool in_graph = false;
};

struct GpuEvents {
  std::vector<GpuEvent> events{};
  std::unordered_map<std::size_t, CallFacts> facts{};  ///< By the index of the event.
  std::optional<std::string> gpu{};
};

struct StepMark {
  std::optional<std::int64_t> number{};  ///< Only torch.profiler's own marks have one.
  Interval time{};
};

/// Whether a range of the CPU with this name is a step.
bool marks_a_step(std::string_view name);

/// Sets the count and the times of communication in the identity.
void add_figures_of_file(Timeline& timeline);

class Recording {
 public:
  std::uint32_t index_of_name(const std::string& name);
  /// Adds the group if it is new.
  Group& group_named(const std::string& name);
  void add_step(std::string_view name, Interval time);

  /// Gives a timeline for each GPU that ran kernels, and at least one.
  Timelines take_timelines();

  Timeline common;                ///< What all of its timelines share. Its calls are those on the CPU.
  std::map<int, GpuEvents> gpus;  ///< By device.
  std::unordered_map<std::int64_t, LaunchCall> launches;  ///< By correlation.
  std::vector<HostCall> enclosing_calls;                  ///< A kernel is launched during these.
  std::vector<HostCall> queued_calls;  ///< These belong to the next kernel of communication on their thread.
  // What `take_timelines` left out.
  std::uint64_t misdated_events = 0;
  std::vector<int> gpus_left_out;

 private:
  Timeline timeline_of(GpuEvents& gpu);

  std::unordered_map<std::string, std::uint32_t> names_;
  std::map<std::string, std::size_t> groups_;
  std::vector<StepMark> marks_;
};

}  // namespace commroof::timeline
