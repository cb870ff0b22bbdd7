// An all-reduce, a residual add and an RMSNorm in one launch, as a tensor-parallel layer needs twice.
// It needs C++17, the CUDA 12 runtime and sm_80 or later.
//
//   commroof::kernel::Communicator communicator({rank, ranks, all_gather});  // With the rank's GPU current.
//   commroof::kernel::AllReduceRmsNorm fused(communicator);
//   fused.run<__nv_bfloat16>({input, residual, weight, output, new_residual, tokens, hidden, 1e-5F}, stream);
//
// all_reduce_rmsnorm/host_api.hpp and communicator/host_api.hpp describe each call.
#pragma once

#include "commroof/all_reduce_rmsnorm/host_api.hpp"
#include "commroof/all_reduce_rmsnorm/kernels.cuh"
#include "commroof/communicator.cuh"

namespace commroof::kernel {

class AllReduceRmsNorm : public detail::AllReduceRmsNormBase {
 public:
  explicit AllReduceRmsNorm(Communicator& communicator, const std::optional<Crossovers>& crossovers = {})
      : AllReduceRmsNormBase(detail::find_rmsnorm_kernel, communicator, crossovers) {}

  using AllReduceRmsNormBase::run;

  /// T is __half or __nv_bfloat16.
  template <class T>
  void run(const RmsNormOperands<T>& operands, cudaStream_t stream) const {
    static_assert(sizeof(T) == detail::kNormElementBytes, "the fused RMSNorm takes only half and bfloat16");
    run(detail::ElementTraits<T>::kElement,
        {operands.input, operands.residual, operands.weight, operands.output, operands.new_residual,
         operands.tokens, operands.hidden, operands.epsilon, operands.weight_offset},
        stream);
  }
};

}  // namespace commroof::kernel
