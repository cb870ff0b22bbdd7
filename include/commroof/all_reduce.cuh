// An all-reduce for 2 to 8 GPUs of one machine, made for the small messages of LLM decoding.
// It needs C++17, the CUDA 12 runtime and sm_80 or later.
//
//   commroof::kernel::AllReduce all_reduce({rank, ranks, all_gather});  // With the rank's GPU current.
//   all_reduce.sum(input, output, count, stream);                       // In graphs too.
//   cudaStreamSynchronize(stream);
//   all_reduce.check();
//   all_reduce.close();
//
// all_reduce/host_api.hpp describes each call.
#pragma once

#include "commroof/all_reduce/host_api.hpp"
#include "commroof/all_reduce/kernels.cuh"

namespace commroof::kernel {

class AllReduce : public detail::AllReduceBase {
 public:
  explicit AllReduce(Ranks ranks, const Options& options = {})
      : AllReduceBase(detail::all_kernels(), std::move(ranks), options) {}

  using AllReduceBase::sum;

  /// T is float, __half or __nv_bfloat16.
  template <class T>
  void sum(const T* input, T* output, std::size_t count, cudaStream_t stream) const {
    sum(detail::ElementTraits<T>::kElement, input, output, count, stream);
  }
};

}  // namespace commroof::kernel
