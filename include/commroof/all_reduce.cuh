// An all-reduce for 2 to 8 GPUs of one machine, made for the small messages of LLM decoding.
// It needs C++17, the CUDA 12 runtime and sm_80 or later.
//
//   commroof::kernel::AllReduce all_reduce({rank, ranks, all_gather});  // With the rank's GPU current.
//   all_reduce.sum(input, output, count, stream);                       // In graphs too.
//   cudaStreamSynchronize(stream);
//   all_reduce.check();
//   all_reduce.close();
//
// all_reduce/host_api.hpp and communicator/host_api.hpp describe each call.
#pragma once

#include "commroof/all_reduce/host_api.hpp"
#include "commroof/all_reduce/kernels.cuh"
#include "commroof/communicator.cuh"

namespace commroof::kernel {

/// For an all-reduce that makes its own communicator. All ranks pass the same, except for the deadline.
struct Options {
  int max_blocks = CommunicatorOptions{}.max_blocks;
  std::chrono::duration<double> deadline = CommunicatorOptions{}.deadline;
  std::optional<Crossovers> crossovers{};
};

class AllReduce {
 public:
  explicit AllReduce(Ranks ranks, const Options& options = {})
      : own_(std::in_place, std::move(ranks), CommunicatorOptions{options.max_blocks, options.deadline}),
        communicator_(*own_),
        operation_(detail::find_all_reduce_kernel, communicator_, options.crossovers) {}

  explicit AllReduce(Communicator& communicator, const std::optional<Crossovers>& crossovers = {})
      : communicator_(communicator), operation_(detail::find_all_reduce_kernel, communicator, crossovers) {}

  /// T is float, __half or __nv_bfloat16.
  template <class T>
  void sum(const T* input, T* output, std::size_t count, cudaStream_t stream) const {
    sum(detail::ElementTraits<T>::kElement, input, output, count, stream);
  }
  void sum(Element element, const void* input, void* output, std::size_t count, cudaStream_t stream) const {
    operation_.sum(element, input, output, count, stream);
  }

  [[nodiscard]] Plan plan(const void* input, const void* output, std::size_t bytes) const {
    return operation_.plan(input, output, bytes);
  }
  [[nodiscard]] const Crossovers& crossovers() const { return operation_.crossovers(); }

  [[nodiscard]] Communicator& communicator() const { return communicator_; }
  void register_buffer(void* buffer, std::size_t bytes) { communicator_.register_buffer(buffer, bytes); }
  void deregister_buffer(void* buffer) { communicator_.deregister_buffer(buffer); }
  void check() const { communicator_.check(); }
  void close() { communicator_.close(); }

 private:
  std::optional<Communicator> own_;
  Communicator& communicator_;
  detail::AllReduceBase operation_;
};

}  // namespace commroof::kernel
