// The recorder as NCCL's profiler plugin. It asks only for the events of the calling thread. NCCL's own
// kernel times would add a host node to every collective in a graph, for good.

#include <memory>

#include "plugins/recorder/communicator.hpp"
#include "plugins/recorder/nccl_abi.hpp"

namespace commroof::recorder {
namespace {

/// A group can end after one of its communicators was destroyed.
using SharedCommunicator = std::shared_ptr<Communicator>;
thread_local std::vector<SharedCommunicator> communicators_in_group;

/// The handle of a group. That of a launch or a plan is the context.
char group_handle = 0;

/// Any other status would fail the job's call.
int guarded(const auto& function) noexcept {
  try {
    if (Recorder::running() != nullptr) function();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): without memory, no note can be made.
  }
  return 0;
}

SharedCommunicator& communicator_of(void* context) { return *static_cast<SharedCommunicator*>(context); }

int init_communicator(void** context, int* mask, int wanted, const auto&... facts) noexcept {
  *context = nullptr;
  try {
    Recorder::start(Recorder::LoadedBy::nccl);
    if (Recorder* const recorder = Recorder::running()) {
      *context = new SharedCommunicator(std::make_shared<Communicator>(*recorder, facts...));
      std::atomic_ref(*mask).store(wanted);
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): this communicator goes unrecorded.
  }
  return 0;
}

int init_profiler_v4(void** context, int* mask, const char* name, std::uint64_t id, int nodes, int ranks,
                     int rank, void* /*log*/) {
  return init_communicator(context, mask, nccl::kPlan | nccl::kCollectiveTask | nccl::kMessageTask, id, name,
                           nodes, ranks, rank);
}

int init_profiler_v5(void** context, std::uint64_t id, int* mask, const char* name, int nodes, int ranks,
                     int rank, void* /*log*/) {
  // Only the task of a send or a receive names its peer.
  constexpr int kWanted =
      nccl::kGroup | nccl::kCollectiveCall | nccl::kMessageCall | nccl::kKernelLaunch | nccl::kMessageTask;
  return init_communicator(context, mask, kWanted, id, name, nodes, ranks, rank);
}

/// NCCL reports the tasks of a kernel right after it has launched it.
int start_event_v4(void* context, void** handle, nccl::EventV4* event) {
  *handle = nullptr;
  return guarded([&] {
    if (context == nullptr) return;
    Communicator& communicator = *communicator_of(context);
    if (event->type == nccl::kPlan) {
      *handle = context;
    } else if (event->type == nccl::kCollectiveTask) {
      const nccl::CollectiveTask& task = event->collective_task;
      communicator.add({.function = task.function,
                        .count = task.count,
                        .datatype = task.datatype,
                        .is_launched = true,
                        .sequence = task.sequence});
    } else if (event->type == nccl::kMessageTask) {
      const nccl::MessageTask& task = event->message_task;
      communicator.add(
          {.function = task.function, .count = task.count, .datatype = task.datatype, .is_launched = true});
      communicator.add_peer(std::string_view(task.function) == "Send", task.peer);
    }
  });
}

void add_to_group(const SharedCommunicator& communicator, const auto& call) {
  communicator->add({call.function, call.count, call.datatype, call.stream, call.is_captured});
  if (std::ranges::find(communicators_in_group, communicator) == communicators_in_group.end())
    communicators_in_group.push_back(communicator);
}

int start_event_v5(void* context, void** handle, nccl::EventV5* event) {
  *handle = event->type == nccl::kGroup ? &group_handle : nullptr;
  return guarded([&] {
    if (context == nullptr) return;
    const SharedCommunicator& communicator = communicator_of(context);
    if (event->type == nccl::kCollectiveCall) {
      add_to_group(communicator, event->collective_call);
    } else if (event->type == nccl::kMessageCall) {
      add_to_group(communicator, event->message_call);
    } else if (event->type == nccl::kKernelLaunch) {
      communicator->begin_launch();
      *handle = context;
    } else if (event->type == nccl::kMessageTask) {
      communicator->add_peer(std::string_view(event->message_task.function) == "Send",
                             event->message_task.peer);
    }
  });
}

int stop_event(void* handle) {
  return guarded([&] {
    if (handle == &group_handle) {
      for (const SharedCommunicator& communicator : communicators_in_group) communicator->end_group();
      communicators_in_group.clear();
    } else if (handle != nullptr) {
      communicator_of(handle)->end_launch();
    }
  });
}

int record_state(void* /*handle*/, int /*state*/, void* /*arguments*/) { return 0; }

int finalize_communicator(void* context) {
  delete static_cast<SharedCommunicator*>(context);
  return 0;
}

}  // namespace

extern "C" {

nccl::ProfilerInterface<nccl::InitV4, nccl::EventV4> ncclProfiler_v4{
    "commroof", init_profiler_v4, start_event_v4, stop_event, record_state, finalize_communicator};
nccl::ProfilerInterface<nccl::InitV5, nccl::EventV5> ncclProfiler_v5{
    "commroof", init_profiler_v5, start_event_v5, stop_event, record_state, finalize_communicator};
}

}  // namespace commroof::recorder
