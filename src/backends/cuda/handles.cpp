#include "backends/cuda/handles.hpp"

#include "util/error.hpp"
#include "util/text.hpp"

namespace commroof::backends::cuda {

void check(cudaError_t status, std::string_view doing) {
  if (status == cudaSuccess) return;
  throw LibraryError(
      fmt::format("CUDA failed {}: {} ({}).", doing, cudaGetErrorString(status), cudaGetErrorName(status)));
}

Stream make_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream");
  return Stream(stream);
}

Event make_event() {
  cudaEvent_t event = nullptr;
  check(cudaEventCreate(&event), "creating an event");
  return Event(event);
}

}  // namespace commroof::backends::cuda
