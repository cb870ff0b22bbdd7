#include "readers/traces/recorded_calls.hpp"

#include <algorithm>
#include <set>

#include "readers/traces/recorded_file.hpp"
#include "timeline/comm_kernels.hpp"

namespace commroof::readers {
namespace {

/// Before NCCL had an all-to-all, it was a group of sends and receives with every rank.
bool is_alltoall(const RecordedCall& call, const std::vector<timeline::Message>& messages, int ranks) {
  if (messages.empty()) return call.sends == ranks && call.receives == ranks;
  std::set<int> receivers;
  for (const timeline::Message& message : messages) {
    if (message.is_send) receivers.insert(message.peer);
  }
  // The middle one of three stages also sends to all others.
  return std::ssize(receivers) >= (ranks > 3 ? ranks - 1 : ranks) && call.receives >= ranks - 1;
}

timeline::CallFacts facts_of_call(const RecordedCall& call, const RecordedCalls& all) {
  const RecordedCommunicator& communicator = all.communicators.at(call.communicator);
  timeline::CallFacts facts{.collective = call.collective,
                            .group = communicator.name,
                            .bytes = call.bytes,
                            .datatype = call.datatype,
                            .sequence = call.sequence};
  if (call.collective != Collective::sendrecv) {
    if (counts_one_share(call.collective)) *facts.bytes *= static_cast<Bytes>(communicator.ranks);
    return facts;
  }
  if (const auto peers = all.peers.find({call.communicator, call.number}); peers != all.peers.end())
    facts.messages = peers->second;
  if (is_alltoall(call, facts.messages, communicator.ranks)) {
    facts.collective = Collective::alltoall;
    facts.messages.clear();
  } else {
    facts.bytes = std::max(call.bytes, call.received);
  }
  return facts;
}

/// A call's kernel is the last that its thread launched before the call ended.
std::unordered_map<std::int64_t, const RecordedCall*> calls_by_launch(const RecordedCalls& all,
                                                                      const timeline::Recording& recording) {
  std::vector<std::tuple<std::int64_t, timeline::Nanos, std::int64_t>> launches;
  launches.reserve(recording.launches.size());
  for (const auto& [correlation, launch] : recording.launches)
    launches.emplace_back(launch.thread, launch.start, correlation);
  std::ranges::sort(launches);
  std::unordered_map<std::int64_t, const RecordedCall*> calls;
  for (const RecordedCalls::Eager& one : all.eager) {
    const auto next = std::ranges::upper_bound(launches, std::tuple(one.thread, one.time.end, INT64_MAX));
    if (next == launches.begin()) continue;
    const auto [thread, start, correlation] = *std::prev(next);
    if (thread == one.thread && start >= one.time.start) calls.try_emplace(correlation, &one.call);
  }
  return calls;
}

/// Instantiating a graph copies it. The copy keeps the numbers of its nodes, but is numbered as the next
/// graph.
class CapturedGraphs {
 public:
  explicit CapturedGraphs(const std::multimap<GraphNode, RecordedCall>& captured) {
    for (const auto& [place, call] : captured) {
      if (place.graph != 0) graphs_[place.graph].try_emplace(place.node, &call);
    }
  }

  using CallsByNode = std::map<std::int64_t, const RecordedCall*>;

  /// `nodes` are those with a kernel of NCCL. Gives null if graphs with other calls fit as well.
  [[nodiscard]] const CallsByNode* original_of(std::int64_t copy, const std::set<std::int64_t>& nodes) const {
    const CallsByNode* found = nullptr;
    std::int64_t found_number = 0;
    for (auto graph = std::reverse_iterator(graphs_.lower_bound(copy)); graph != graphs_.rend(); ++graph) {
      const auto& [number, calls] = *graph;
      if (!std::ranges::all_of(nodes, [&](std::int64_t node) { return calls.contains(node); })) continue;
      // With a number between them, the earlier one was instantiated before the later one was captured.
      if (found != nullptr && number + 1 < found_number) break;
      if (found != nullptr && !are_alike(*found, calls, nodes)) return nullptr;
      std::tie(found, found_number) = std::pair(&calls, number);
    }
    return found;
  }

 private:
  static bool are_alike(const CallsByNode& a, const CallsByNode& b, const std::set<std::int64_t>& nodes) {
    const auto facts = [](const RecordedCall* call) {
      return std::tie(call->communicator, call->collective, call->bytes, call->received);
    };
    return std::ranges::all_of(nodes,
                               [&](std::int64_t node) { return facts(a.at(node)) == facts(b.at(node)); });
  }

  std::map<std::int64_t, CallsByNode> graphs_;
};

}  // namespace

void RecordedCalls::attach_to_kernels(timeline::Recording& recording) const {
  std::vector<bool> is_nccl;
  std::ranges::transform(recording.common.names, std::back_inserter(is_nccl), timeline::is_nccl_kernel);
  const auto by_launch = calls_by_launch(*this, recording);
  const CapturedGraphs graphs(captured);
  for (auto& [device, gpu] : recording.gpus) {
    const std::vector<GraphNode>& nodes = nodes_of_events.at(device);
    std::map<std::int64_t, std::pair<std::set<std::int64_t>, std::vector<std::size_t>>> replayed;
    for (std::size_t index = 0; index < gpu.events.size(); ++index) {
      const timeline::GpuEvent& event = gpu.events[index];
      if (event.is_copy || !is_nccl[event.name]) continue;
      if (event.in_graph) {
        replayed[nodes[index].graph].first.insert(nodes[index].node);
        replayed[nodes[index].graph].second.push_back(index);
      } else if (const auto found = by_launch.find(event.correlation); found != by_launch.end()) {
        const RecordedCall& call = *found->second;
        (gpu.facts[index] = facts_of_call(call, *this)).id = (call.communicator << 40) + call.number;
      }
    }
    for (const auto& [copy, kernels] : replayed) {
      const CapturedGraphs::CallsByNode* const calls = graphs.original_of(copy, kernels.first);
      if (calls == nullptr) continue;
      for (const std::size_t index : kernels.second)
        gpu.facts[index] = facts_of_call(*calls->at(nodes[index].node), *this);
    }
  }
}

void RecordedCalls::add_without_times(timeline::Timeline& timeline) const {
  std::map<std::string_view, std::size_t> groups;
  for (const timeline::Group& group : timeline.groups) groups.emplace(group.name, groups.size());
  std::set<std::pair<std::int64_t, std::int64_t>> added;
  const auto add = [&](const RecordedCall& call, timeline::Nanos time, bool in_graph) {
    const int device = communicators.at(call.communicator).device;
    if ((timeline.identity.device && device != timeline.identity.device) ||
        !added.emplace(call.communicator, call.number).second)
      return;
    const timeline::CallFacts facts = facts_of_call(call, *this);
    timeline.calls.push_back({.time = {time, time},
                              .collective = facts.collective,
                              .group = groups.at(facts.group),
                              .bytes = facts.bytes,
                              .datatype = facts.datatype,
                              .in_graph = in_graph});
    ++timeline.identity.comm_kernels;
    timeline.identity.bytes = timeline.identity.bytes.value_or(0) + facts.bytes.value_or(0);
  };
  for (const Eager& one : eager) add(one.call, one.time.end, false);
  for (const auto& [place, call] : captured)
    add(call, timeline.calls.empty() ? 0 : timeline.calls.back().time.end, true);
  std::ranges::stable_sort(timeline.calls, {}, [](const timeline::Call& call) { return call.time.start; });
}

}  // namespace commroof::readers
