// Stands in for libcupti.so.13. Like the real one, it has one subscriber and one pair of buffer callbacks,
// and hands a buffer to whoever registered last.

#include <chrono>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <set>
#include <utility>

#include "plugins/recorder/cupti_api.hpp"
#include "stand_ins/job/gpu.hpp"

namespace {

using namespace commroof::recorder::cupti;

constexpr std::uint32_t kLaunchKernel = 307;
constexpr std::uint32_t kGraphLaunch = 514;
constexpr std::size_t kRecordBytes = sizeof(KernelRecord);

struct State {
  std::recursive_mutex mutex;
  std::set<int> kinds;
  bool has_subscriber = false;
  Callback* callback = nullptr;
  void* user = nullptr;
  std::set<std::uint32_t> functions;
  RequestBuffer* request = nullptr;
  CompleteBuffer* complete = nullptr;
  std::uint8_t* buffer = nullptr;
  std::size_t size = 0;
  std::size_t filled = 0;
};

/// It is never destroyed, because the recorder flushes while the process exits.
State& state() {
  static auto* const kState = new State;
  return *kState;
}

void hand_over() {
  if (state().buffer != nullptr)
    state().complete(nullptr, 0, std::exchange(state().buffer, nullptr), state().size,
                     std::exchange(state().filled, 0));
}

void add(const auto& record) {
  if (state().filled + kRecordBytes > state().size) hand_over();
  if (std::size_t max_records = 0; state().buffer == nullptr)
    state().request(&state().buffer, &state().size, &max_records);
  std::memcpy(state().buffer + state().filled, &record, sizeof(record));
  state().filled += kRecordBytes;
}

void record_kernel(const stand_in::Kernel& kernel) {
  const std::scoped_lock lock(state().mutex);
  KernelRecord record{};
  record.kind = kKernel;
  record.start = static_cast<std::uint64_t>(kernel.start);
  record.end = static_cast<std::uint64_t>(kernel.end);
  record.correlation = kernel.correlation;
  record.name = kernel.name;
  record.graph_node = kernel.graph_node;
  if (state().kinds.contains(kKernel)) add(record);
}

void record_launch(const stand_in::Launch& launch) {
  const std::scoped_lock lock(state().mutex);
  const std::uint32_t function = launch.is_graph ? kGraphLaunch : kLaunchKernel;
  const DriverCall call{kEntry, {}, 0, nullptr, launch.correlation};
  if (state().functions.contains(function)) state().callback(state().user, kDriverDomain, function, &call);
}

[[gnu::constructor]] void attach() {
  stand_in_gpu().on_kernel = record_kernel;
  stand_in_gpu().on_launch = record_launch;
}

int locked(const auto& function) {
  const std::scoped_lock lock(state().mutex);
  function();
  return 0;
}

}  // namespace

extern "C" {

int cuptiGetVersion(std::uint32_t* version) {
  const char* const given = std::getenv("STAND_IN_CUPTI_VERSION");
  *version = given == nullptr ? 130'001 : static_cast<std::uint32_t>(std::strtoul(given, nullptr, 10));
  return 0;
}

int cuptiSubscribe(void** subscriber, Callback* callback, void* user) {
  const std::scoped_lock lock(state().mutex);
  if (std::exchange(state().has_subscriber, true)) return kHasSubscriber;
  *subscriber = &state();
  state().callback = callback;
  state().user = user;
  return 0;
}

int cuptiUnsubscribe(void* /*subscriber*/) {
  return locked([] {
    state().has_subscriber = false;
    state().functions.clear();
  });
}

int cuptiEnableCallback(std::uint32_t /*is_on*/, void* /*subscriber*/, int /*domain*/,
                        std::uint32_t function) {
  return locked([&] { state().functions.insert(function); });
}

int cuptiGetCallbackName(int domain, std::uint32_t function, const char** name) {
  *name = function == kGraphLaunch ? "cuGraphLaunch" : "cuLaunchKernel";
  return domain == kDriverDomain && (function == kGraphLaunch || function == kLaunchKernel) ? 0 : 1;
}

int cuptiGetTimestamp(std::uint64_t* time) {
  const std::int64_t now = std::chrono::system_clock::now().time_since_epoch() / std::chrono::nanoseconds(1);
  *time = static_cast<std::uint64_t>(stand_in_clock_of_thread() == 0 ? now : stand_in_clock_of_thread());
  return 0;
}

int cuptiGetGraphNodeId(void* node, std::uint64_t* id) {
  *id = *static_cast<std::uint64_t*>(node);
  return 0;
}

int cuptiActivityRegisterCallbacks(RequestBuffer* request, CompleteBuffer* complete) {
  return locked([&] {
    state().request = request;
    state().complete = complete;
  });
}

int cuptiActivityEnable(int kind) {
  return locked([&] { state().kinds.insert(kind); });
}

int cuptiActivityDisable(int kind) {
  return locked([&] { state().kinds.erase(kind); });
}

int cuptiActivityFlushAll(std::uint32_t /*flags*/) { return locked(hand_over); }

int cuptiActivityGetNextRecord(std::uint8_t* buffer, std::size_t filled, Record** record) {
  std::uint8_t* const next =
      *record == nullptr ? buffer : reinterpret_cast<std::uint8_t*>(*record) + kRecordBytes;
  *record = reinterpret_cast<Record*>(next);
  return next < buffer + filled ? 0 : 12;
}

int cuptiActivityGetNumDroppedRecords(void* /*context*/, std::uint32_t /*stream*/, std::size_t* dropped) {
  *dropped = std::getenv("STAND_IN_CUPTI_DROPS") == nullptr ? 0 : 1;
  return 0;
}
}
