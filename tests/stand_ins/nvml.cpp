// A library with NVML's ABI, for tests alone: three GPUs behind switches that a virtual machine cannot see.
// GPU 1 is hot, has a link down, and has another user. Other functions are missing, as in an old driver.

#include <cstdio>
#include <span>
#include <string>

#include "system/nvml_api.hpp"

struct nvmlDevice_st {
  unsigned index;
};

namespace {

using namespace commroof::system::nvml;

constexpr Status kNotSupported = 3;
std::array<nvmlDevice_st, 3> gpus{{{0}, {1}, {2}}};

template <class T>
Status answer(T* target, T value) {
  *target = value;
  return kSuccess;
}

Status fill(const nvmlDevice_st& gpu, Field& field) {
  constexpr int kTypeUnsignedLongLong = 3;
  switch (field.id) {
    case kFieldLinkState: return answer(&field.value, gpu.index == 1 && field.scope == 5 ? 0U : kLinkEnabled);
    case kFieldCommonLinkSpeed: return answer(&field.value, 26562U);
    case kFieldNvLinkKibSent:
    case kFieldPcieBytesSent:
      // Behind a narrow value, the rest of the union is undefined.
      field.type = field.id == kFieldPcieBytesSent ? kTypeUnsigned : kTypeUnsignedLongLong;
      field.value_high = 1;
      return answer(&field.value, field.scope == kAllLinks ? 18 * gpu.index : gpu.index);
    default: return kNotSupported;
  }
}

}  // namespace

extern "C" {

Status nvmlInit_v2() { return kSuccess; }
Status nvmlShutdown() { return kSuccess; }
Status nvmlDeviceGetCount_v2(unsigned* count) { return answer(count, 3U); }
Status nvmlDeviceGetHandleByIndex_v2(unsigned index, Handle* gpu) { return answer(gpu, &gpus.at(index)); }

Status nvmlDeviceGetHandleByUUID(const char* uuid, Handle* found) {
  constexpr Status kNotFound = 6;
  for (nvmlDevice_st& gpu : gpus)
    if (uuid == "GPU-" + std::to_string(gpu.index)) return answer(found, &gpu);
  return kNotFound;
}

Status nvmlDeviceGetUUID(Handle gpu, char* text, unsigned length) {
  (void)std::snprintf(text, length, "GPU-%u", gpu->index);
  return kSuccess;
}

Status nvmlDeviceGetCurrentClocksThrottleReasons(Handle gpu, std::uint64_t* reasons) {
  return answer(reasons, gpu->index == 1 ? kHardwareThermal : 0);
}

Status nvmlDeviceGetComputeRunningProcesses_v3(Handle gpu, unsigned* count, Process* processes) {
  processes[0] = {4117, kNotAvailable, 0, 0};
  return answer(count, gpu->index == 1 ? 1U : 0U);
}

Status nvmlDeviceGetNvLinkRemotePciInfo_v2(Handle /*gpu*/, unsigned /*link*/, PciInfo* pci) {
  return answer(pci, {{}, 0xFFFFFFFF, 0xFF, 0xFF, 0, 0, {}});
}

Status nvmlDeviceGetFieldValues(Handle gpu, int count, Field* fields) {
  for (Field& field : std::span(fields, static_cast<std::size_t>(count))) field.status = fill(*gpu, field);
  return kSuccess;
}
}
