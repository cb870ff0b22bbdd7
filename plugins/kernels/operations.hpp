#pragma once

#include "commroof/all_reduce/host_api.hpp"
#include "commroof/all_reduce_rmsnorm/host_api.hpp"
#include "plugins/kernels/compiled.hpp"

namespace commroof::kernel::compiled {

/// One rank's communicator with both operations, for code that nvcc does not compile.
struct Operations {
  /// Collective.
  Operations(Ranks ranks, const CommunicatorOptions& options,
             const std::optional<Crossovers>& crossovers = {}, std::uint32_t first_flag = 0)
      : communicator(setup(), std::move(ranks), options, first_flag),
        plain(all_reduce, communicator, crossovers),
        fused(all_reduce_rmsnorm, communicator, crossovers) {}

  detail::CommunicatorBase communicator;
  detail::AllReduceBase plain;
  detail::AllReduceRmsNormBase fused;
};

}  // namespace commroof::kernel::compiled
