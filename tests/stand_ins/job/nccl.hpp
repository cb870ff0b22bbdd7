#pragma once

// Stands in for NCCL: it tells the profiler plugin of each call in the order in which NCCL does.

#include <dlfcn.h>

#include <cstdlib>
#include <functional>
#include <string_view>
#include <vector>

#include "plugins/recorder/nccl_abi.hpp"

namespace stand_in {

namespace abi = commroof::recorder::nccl;

struct Operation {
  const char* function;
  std::size_t count;
  int peer = 0;
};

class Nccl {
 public:
  /// A version of the interface below 4 is one that the recorder does not offer.
  Nccl(int version, std::uint64_t id, int ranks, int rank) {
    const char* const path = std::getenv("NCCL_PROFILER_PLUGIN");
    void* const library = path == nullptr ? nullptr : dlopen(path, RTLD_NOW);
    if (library == nullptr) return;
    if (version == 4) v4_ = static_cast<decltype(v4_)>(dlsym(library, "ncclProfiler_v4"));
    if (version == 5) v5_ = static_cast<decltype(v5_)>(dlsym(library, "ncclProfiler_v5"));
    if (v4_ != nullptr) v4_->init(&context_, &mask_, nullptr, id, 1, ranks, rank, nullptr);
    if (v5_ != nullptr) v5_->init(&context_, id, &mask_, "world", 1, ranks, rank, nullptr);
  }
  Nccl(const Nccl&) = delete;
  Nccl& operator=(const Nccl&) = delete;
  ~Nccl() {
    if (context_ != nullptr) (v4_ != nullptr ? v4_->finalize : v5_->finalize)(context_);
  }

  void run_group(const std::vector<Operation>& operations, bool is_captured,
                 const std::function<void()>& launch) {
    void* const group = start(v5_, abi::kGroup, [](auto&) {});
    for (const Operation& one : operations) {
      stop(start(v5_, is_message(one) ? abi::kMessageCall : abi::kCollectiveCall, [&](abi::EventV5& event) {
        if (is_message(one)) event.message_call = {one.function, one.count, kDatatype, nullptr, is_captured};
        if (!is_message(one))
          event.collective_call = {one.function, one.count, kDatatype, 0, nullptr, is_captured};
      }));
    }
    // NCCL 2.30 announces no launch for a broadcast.
    const bool is_announced = std::string_view(operations.front().function) != "Broadcast";
    void* const kernel = is_announced ? start(v5_, abi::kKernelLaunch, [](auto&) {}) : nullptr;
    launch();
    stop(kernel);
    report_tasks(v4_, operations);
    report_tasks(v5_, operations);
    if (!is_captured) ++sequence_;
    stop(group);
  }

 private:
  static constexpr const char* kDatatype = "ncclBfloat16";
  static bool is_message(const Operation& one) {
    return std::string_view(one.function) == "Send" || std::string_view(one.function) == "Recv";
  }

  template <class Init, class Event>
  void* start(abi::ProfilerInterface<Init, Event>* plugin, int type, const auto& fill) {
    if (plugin == nullptr || (mask_ & type) == 0) return nullptr;
    Event event{};
    event.type = static_cast<decltype(event.type)>(type);
    fill(event);
    void* handle = nullptr;
    plugin->start_event(context_, &handle, &event);
    return handle;
  }

  void stop(void* handle) const {
    if (handle != nullptr) (v4_ != nullptr ? v4_->stop_event : v5_->stop_event)(handle);
  }

  void report_tasks(auto* plugin, const std::vector<Operation>& operations) {
    void* const plan = start(plugin, abi::kPlan, [](auto&) {});
    for (const Operation& one : operations) {
      stop(start(plugin, is_message(one) ? abi::kMessageTask : abi::kCollectiveTask, [&](auto& event) {
        if (is_message(one)) event.message_task = {one.function, nullptr, kDatatype, one.count, one.peer};
        if (!is_message(one))
          event.collective_task = {sequence_, one.function, nullptr, nullptr, one.count, 0, kDatatype};
      }));
    }
    stop(plan);
  }

  abi::ProfilerInterface<abi::InitV4, abi::EventV4>* v4_ = nullptr;
  abi::ProfilerInterface<abi::InitV5, abi::EventV5>* v5_ = nullptr;
  void* context_ = nullptr;
  int mask_ = 0;
  std::uint64_t sequence_ = 0;
};

}  // namespace stand_in
