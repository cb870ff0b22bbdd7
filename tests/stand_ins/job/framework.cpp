// Stands in for PyTorch: a library that is linked to CUPTI, and whose profiler uses it as Kineto does.

#include <array>
#include <cstdio>

#include "plugins/recorder/cupti_api.hpp"

using namespace commroof::recorder::cupti;

extern "C" {
int cuptiSubscribe(void** subscriber, Callback* callback, void* user);
int cuptiActivityRegisterCallbacks(RequestBuffer* request, CompleteBuffer* complete);
int cuptiActivityEnable(int kind);
int cuptiActivityDisable(int kind);
int cuptiActivityFlushAll(std::uint32_t flags);
int cuptiActivityGetNextRecord(std::uint8_t* buffer, std::size_t filled, Record** record);
}

namespace {

alignas(8) std::array<std::uint8_t, 1 << 20> own_buffer;
int kernels = 0;

void lend(std::uint8_t** buffer, std::size_t* size, std::size_t* /*max_records*/) {
  *buffer = own_buffer.data();
  *size = own_buffer.size();
}

void count(void* /*context*/, std::uint32_t /*stream*/, std::uint8_t* buffer, std::size_t /*size*/,
           std::size_t filled) {
  if (buffer != own_buffer.data()) {
    std::puts("the job's profiler got an unknown buffer");
    return;
  }
  for (Record* record = nullptr; cuptiActivityGetNextRecord(buffer, filled, &record) == 0;)
    kernels += record->kind == kKernel ? 1 : 0;
}

}  // namespace

extern "C" void start_profiler(bool subscribes) {
  if (void* subscriber = nullptr; subscribes && cuptiSubscribe(&subscriber, nullptr, nullptr) != 0) return;
  cuptiActivityRegisterCallbacks(lend, count);
  cuptiActivityEnable(kKernel);
}

extern "C" void stop_profiler() {
  cuptiActivityDisable(kKernel);
  cuptiActivityFlushAll(kForcedFlush);
  std::printf("the job's profiler saw %d kernels\n", kernels);
}
