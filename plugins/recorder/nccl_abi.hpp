#pragma once

// NCCL's profiler interface in version 4 (NCCL 2.27) and 5 (2.28), which later releases still load.

#include <cstddef>
#include <cstdint>

namespace commroof::recorder::nccl {

enum EventType : std::uint16_t {
  kPlan = 1U << 0U,
  kCollectiveTask = 1U << 1U,
  kMessageTask = 1U << 2U,
  kGroup = 1U << 8U,
  kCollectiveCall = 1U << 9U,
  kMessageCall = 1U << 10U,
  kKernelLaunch = 1U << 11U
};

struct CollectiveTask {
  std::uint64_t sequence;
  const char* function;
  const void* send_buffer;
  void* receive_buffer;
  std::size_t count;
  int root;
  const char* datatype;
};

struct MessageTask {
  const char* function;
  void* buffer;
  const char* datatype;
  std::size_t count;
  int peer;
};

struct CollectiveCall {
  const char* function;
  std::size_t count;
  const char* datatype;
  int root;
  void* stream;
  bool is_captured;
};

struct MessageCall {
  const char* function;
  std::size_t count;
  const char* datatype;
  void* stream;
  bool is_captured;
};

/// Version 4 has a type of one byte, and only the tasks.
template <class Type>
struct Event {
  Type type;
  void* parent;
  int rank;
  union {
    CollectiveTask collective_task;
    MessageTask message_task;
    CollectiveCall collective_call;
    MessageCall message_call;
    void* launch_stream;
  };
};
using EventV4 = Event<std::uint8_t>;
using EventV5 = Event<std::uint64_t>;

using InitV4 = int(void** context, int* mask, const char* name, std::uint64_t id, int nodes, int ranks,
                   int rank, void* log);
using InitV5 = int(void** context, std::uint64_t id, int* mask, const char* name, int nodes, int ranks,
                   int rank, void* log);

template <class Init, class Description>
struct ProfilerInterface {
  const char* name;
  Init* init;
  int (*start_event)(void* context, void** handle, Description* event);
  int (*stop_event)(void* handle);
  int (*record_state)(void* handle, int state, void* arguments);
  int (*finalize)(void* context);
};

}  // namespace commroof::recorder::nccl
