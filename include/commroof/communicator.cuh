// What the operations among 2 to 8 GPUs of one machine share. Several operations can use one communicator:
//
//   commroof::kernel::Communicator communicator({rank, ranks, all_gather});  // With the rank's GPU current.
//   commroof::kernel::AllReduce all_reduce(communicator);
//   commroof::kernel::AllReduceRmsNorm fused(communicator);
//
// communicator/host_api.hpp describes each call.
#pragma once

#include "commroof/communicator/host_api.hpp"
#include "commroof/communicator/kernels.cuh"

namespace commroof::kernel {

class Communicator : public detail::CommunicatorBase {
 public:
  explicit Communicator(Ranks ranks, const CommunicatorOptions& options = {})
      : CommunicatorBase(detail::setup_kernels(), std::move(ranks), options) {}
};

}  // namespace commroof::kernel
