// Stands in for libcuda.so.1, with one GPU.

#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "stand_ins/job/gpu.hpp"

stand_in::Gpu& stand_in_gpu() {
  static stand_in::Gpu gpu;
  return gpu;
}

std::int64_t& stand_in_clock_of_thread() {
  thread_local std::int64_t time = 0;
  return time;
}

extern "C" {

int cuInit(unsigned /*flags*/) {
  const char* const path = std::getenv("CUDA_INJECTION64_PATH");
  void* const library = path == nullptr ? nullptr : dlopen(path, RTLD_NOW);
  void* const start = library == nullptr ? nullptr : dlsym(library, "InitializeInjection");
  if (start != nullptr) reinterpret_cast<int (*)()>(start)();
  return 0;
}

int cuDriverGetVersion(int* version) {
  *version = 13000;
  return 0;
}

int cuDeviceGetCount(int* count) {
  *count = 1;
  return 0;
}

int cuDeviceGetName(char* name, int size, int /*device*/) {
  (void)std::snprintf(name, static_cast<std::size_t>(size), "NVIDIA H100 80GB HBM3");
  return 0;
}

int cuDeviceGetUuid_v2(char* uuid, int /*device*/) {
  std::memset(uuid, stand_in_gpu().number, 16);
  return 0;
}

int cuCtxGetDevice(int* device) {
  *device = 0;
  return 0;
}

int cuStreamGetCaptureInfo_v2(void* /*stream*/, int* status, std::uint64_t* /*id*/, void** /*graph*/,
                              void*** nodes, std::size_t* count) {
  static void* node = &stand_in_gpu().captured_node;
  *status = stand_in_gpu().captured_node == 0 ? 0 : 1;
  *nodes = &node;
  *count = 1;
  return 0;
}

int cuGraphNodeGetType(void* /*node*/, int* type) {
  *type = 0;
  return 0;
}
}
