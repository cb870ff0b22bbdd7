// Checked calls and owning handles for the CUDA runtime.
#pragma once

#include <cuda_runtime_api.h>

#include <array>
#include <memory>
#include <string_view>

#include "commroof/communicator/error.hpp"

namespace commroof::kernel::detail {

inline void check(cudaError_t status, std::string_view doing) {
  if (status == cudaSuccess) return;
  (void)cudaGetLastError();  // Clears it, so that the application does not see the error a second time.
  throw Error("CUDA failed while " + std::string(doing) + ": " + cudaGetErrorString(status) + " (" +
                  cudaGetErrorName(status) + ").",
              Error::Code::cuda_error);
}

template <auto Destroy>
struct Destroyer {
  // The status is dropped: this also runs while an earlier, more useful error unwinds.
  template <class T>
  void operator()(T* handle) const noexcept {
    (void)Destroy(handle);
  }
};

template <class Handle, auto Destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<Destroy>>;

/// Leaks the resource on purpose.
template <class Owner>
void abandon(Owner& owner) {
  [[maybe_unused]] auto* const kept = owner.release();
}

/// Calls a CUDA function that returns a handle through its first argument.
template <class Handle, auto Destroy, class Create, class... Arguments>
Owned<Handle, Destroy> make_owned(const char* doing, Create* create, Arguments... arguments) {
  Handle handle = nullptr;
  check(create(&handle, arguments...), doing);
  return Owned<Handle, Destroy>(handle);
}

template <class T = void>
using DeviceMemory = Owned<T*, cudaFree>;
template <class T>
using PinnedMemory = Owned<T*, cudaFreeHost>;
using Stream = Owned<cudaStream_t, cudaStreamDestroy>;
using Event = Owned<cudaEvent_t, cudaEventDestroy>;
using Graph = Owned<cudaGraph_t, cudaGraphDestroy>;
using GraphExec = Owned<cudaGraphExec_t, cudaGraphExecDestroy>;

template <class T = void>
DeviceMemory<T> allocate(std::size_t bytes) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, bytes), "allocating device memory");
  return DeviceMemory<T>(static_cast<T*>(memory));
}

template <class T>
PinnedMemory<T> allocate_pinned(unsigned flags = cudaHostAllocDefault) {
  void* memory = nullptr;
  check(cudaHostAlloc(&memory, sizeof(T), flags), "allocating pinned memory");
  return PinnedMemory<T>(static_cast<T*>(memory));
}

/// The stream is non-blocking, so that it never waits for another rank through the default stream.
inline Stream make_stream() {
  return make_owned<cudaStream_t, cudaStreamDestroy>("creating a stream", cudaStreamCreateWithFlags,
                                                     unsigned{cudaStreamNonBlocking});
}

inline Event make_event() {
  return make_owned<cudaEvent_t, cudaEventDestroy>("creating an event", cudaEventCreateWithFlags, 0U);
}

template <class Enqueue>
GraphExec capture(cudaStream_t stream, const Enqueue& enqueue) {
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal), "starting a capture");
  cudaGraph_t captured = nullptr;
  try {
    enqueue();
  } catch (...) {
    // While a capture is open, CUDA refuses to free what the unwinding owns.
    if (cudaStreamEndCapture(stream, &captured) == cudaSuccess) (void)cudaGraphDestroy(captured);
    throw;
  }
  check(cudaStreamEndCapture(stream, &captured), "ending a capture");
  const Graph graph(captured);
  GraphExec replayable = make_owned<cudaGraphExec_t, cudaGraphExecDestroy>(
      "instantiating a graph", cudaGraphInstantiateWithFlags, captured, 0U);
  // Otherwise the first launch uploads it, while other ranks' kernels already spin.
  check(cudaGraphUpload(replayable.get(), stream), "uploading a graph");
  check(cudaStreamSynchronize(stream), "uploading a graph");
  return replayable;
}

inline cudaFuncAttributes load_kernel(const void* kernel) {
  cudaFuncAttributes attributes{};
  const cudaError_t status = cudaFuncGetAttributes(&attributes, kernel);
  if (status == cudaErrorNoKernelImageForDevice || status == cudaErrorInvalidDeviceFunction) {
    (void)cudaGetLastError();
    throw Error("the kernels were not compiled for this GPU. They need sm_80 or later.",
                Error::Code::unsupported);
  }
  check(status, "loading the kernels");
  return attributes;
}

/// The PTX version counts, not the GPU: code compiled for an older GPU has no griddepcontrol.wait.
inline bool can_use_pdl(const cudaFuncAttributes& kernel) {
  constexpr int kMinPtxForPdl = 90;
  constexpr int kMinCudaForPdlInGraphs = 12030;
  int driver = 0;
  int runtime = 0;
  check(cudaDriverGetVersion(&driver), "asking for the driver's version");
  check(cudaRuntimeGetVersion(&runtime), "asking for the runtime's version");
  return kernel.ptxVersion >= kMinPtxForPdl && driver >= kMinCudaForPdlInGraphs &&
         runtime >= kMinCudaForPdlInGraphs;
}

struct Grid {
  unsigned blocks;
  unsigned threads;
  bool uses_pdl = false;  ///< Programmatic dependent launch: the kernel itself waits for the previous one.
};

template <class... Arguments>
void launch(const void* kernel, Grid grid, cudaStream_t stream, Arguments... arguments) {
  cudaLaunchAttribute pdl{};
  pdl.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  pdl.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{dim3(grid.blocks),      dim3(grid.threads), 0, stream, &pdl,
                                  grid.uses_pdl ? 1U : 0U};
  std::array<void*, sizeof...(Arguments)> addresses{static_cast<void*>(&arguments)...};
  check(cudaLaunchKernelExC(&config, kernel, addresses.data()), "launching the all-reduce");
}

}  // namespace commroof::kernel::detail
