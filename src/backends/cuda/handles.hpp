#pragma once

#include <cuda_runtime_api.h>

#include <memory>
#include <string_view>

#include "commroof/all_reduce/runtime.hpp"

namespace commroof::backends::cuda {

/// Throws LibraryError unless the status means success.
void check(cudaError_t status, std::string_view doing);

using kernel::detail::GraphExec;
using kernel::detail::Owned;
using kernel::detail::Stream;

using Event = Owned<cudaEvent_t, cudaEventDestroy>;
using Graph = Owned<cudaGraph_t, cudaGraphDestroy>;
template <class T>
using DeviceMemory = Owned<T*, cudaFree>;
template <class T>
using PinnedMemory = Owned<T*, cudaFreeHost>;

/// Non-blocking, so that it never waits for another rank through the default stream.
Stream make_stream();
Event make_event();

template <class T>
DeviceMemory<T> make_device_object() {
  void* memory = nullptr;
  check(cudaMalloc(&memory, sizeof(T)), "allocating device memory");
  return DeviceMemory<T>(static_cast<T*>(memory));
}

template <class T>
PinnedMemory<T> make_pinned_object() {
  void* memory = nullptr;
  check(cudaMallocHost(&memory, sizeof(T)), "allocating pinned memory");
  return PinnedMemory<T>(static_cast<T*>(memory));
}

}  // namespace commroof::backends::cuda
