// Errors and owners for the CUDA runtime's calls.
#pragma once

#include <cuda_runtime_api.h>

#include <array>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>

namespace commroof::kernel {

class Error : public std::runtime_error {
 public:
  enum class Code : std::uint8_t {
    invalid_call,  ///< The arguments are wrong, or differ between the ranks.
    unsupported,   ///< These GPUs or ranks cannot run the all-reduce. Nothing is broken.
    cuda_error,
    data_loss,  ///< CUDA grants peer access, but the data does not arrive.
    timeout,    ///< A peer did not make the same call before the deadline.
  };

  explicit Error(const std::string& message, Code code = Code::invalid_call)
      : std::runtime_error(message), code_(code) {}
  [[nodiscard]] Code code() const { return code_; }

 private:
  Code code_;
};

namespace detail {

inline void check(cudaError_t status, const char* doing) {
  if (status == cudaSuccess) return;
  (void)cudaGetLastError();  // Or the application's next look at it would find this one.
  throw Error(std::string("CUDA failed while ") + doing + ": " + cudaGetErrorString(status) + ".",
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

/// Leaves what is owned to the end of the process.
template <class Owner>
void abandon(Owner& owner) {
  [[maybe_unused]] auto* const kept = owner.release();
}

/// For CUDA's functions that return a handle through their first argument.
template <class Handle, auto Destroy, class Create, class... Arguments>
Owned<Handle, Destroy> make_owned(const char* doing, Create* create, Arguments... arguments) {
  Handle handle = nullptr;
  check(create(&handle, arguments...), doing);
  return Owned<Handle, Destroy>(handle);
}

using Memory = Owned<void*, cudaFree>;

inline Memory allocate(std::size_t bytes) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, bytes), "allocating memory");
  return Memory(memory);
}

using Stream = Owned<cudaStream_t, cudaStreamDestroy>;

/// Non-blocking, so that it never waits for another rank through the default stream.
inline Stream make_stream() {
  return make_owned<cudaStream_t, cudaStreamDestroy>("creating a stream", cudaStreamCreateWithFlags,
                                                     unsigned{cudaStreamNonBlocking});
}

using GraphExec = Owned<cudaGraphExec_t, cudaGraphExecDestroy>;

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
  const Owned<cudaGraph_t, cudaGraphDestroy> graph(captured);
  GraphExec replayable = make_owned<cudaGraphExec_t, cudaGraphExecDestroy>(
      "instantiating a graph", cudaGraphInstantiateWithFlags, captured, 0U);
  // Otherwise the first launch uploads it, while other ranks' kernels already spin.
  check(cudaGraphUpload(replayable.get(), stream), "uploading a graph");
  check(cudaStreamSynchronize(stream), "uploading a graph");
  return replayable;
}

struct Grid {
  unsigned blocks;
  unsigned threads;
  bool starts_early = false;  ///< Before the previous kernel has ended. The kernel must wait for that itself.
};

template <class... Arguments>
void launch(const void* kernel, Grid grid, cudaStream_t stream, Arguments... arguments) {
  cudaLaunchAttribute early{};
  early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  early.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{dim3(grid.blocks),          dim3(grid.threads), 0, stream, &early,
                                  grid.starts_early ? 1U : 0U};
  std::array<void*, sizeof...(Arguments)> addresses{static_cast<void*>(&arguments)...};
  check(cudaLaunchKernelExC(&config, kernel, addresses.data()), "launching the all-reduce");
}

}  // namespace detail
}  // namespace commroof::kernel
