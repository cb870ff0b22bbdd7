#pragma once

// NCCL's calls in a file of commroof's recorder, and which kernel each of them became.

#include "timeline/recording.hpp"

namespace commroof::readers {

struct RecordedCommunicator {
  std::string name{};
  int device = -1;
  int rank = 0;
  int ranks = 0;
};

/// What NCCL put into one kernel.
struct RecordedCall {
  std::int64_t communicator = 0;
  std::int64_t number = 0;  ///< Within the communicator.
  std::optional<Collective> collective{};
  std::optional<Datatype> datatype{};
  Bytes bytes = 0;  ///< As NCCL counts them. For sends and receives, those that it sends.
  Bytes received = 0;
  std::int64_t sends = 0;
  std::int64_t receives = 0;
  std::optional<std::int64_t> sequence{};
};

struct GraphNode {
  std::int64_t graph = 0;
  std::int64_t node = 0;

  auto operator<=>(const GraphNode&) const = default;
};

struct RecordedCalls {
  struct Eager {
    std::int64_t thread = 0;
    timeline::Interval time{};
    RecordedCall call{};
  };

  /// Gives the recording's kernels of NCCL the facts of their calls.
  void attach_to_kernels(timeline::Recording& recording) const;
  /// For a file without kernels. A call in a graph counts once.
  void add_without_times(timeline::Timeline& timeline) const;

  std::map<std::int64_t, RecordedCommunicator> communicators;
  std::vector<Eager> eager;
  std::multimap<GraphNode, RecordedCall> captured;  ///< The graph is 0 if CUPTI was not there to name it.
  /// By communicator and call.
  std::map<std::pair<std::int64_t, std::int64_t>, std::vector<timeline::Message>> peers;
  std::map<int, std::vector<GraphNode>> nodes_of_events;  ///< By device, one for each of the GPU's events.
};

}  // namespace commroof::readers
