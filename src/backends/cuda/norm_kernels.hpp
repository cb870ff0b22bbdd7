#pragma once

#include "backends/cuda/pattern_kernels.hpp"
#include "commroof/all_reduce_rmsnorm/message.hpp"

namespace commroof::backends::cuda {

/// Call it before any rank's collective spins, for the reason given in pattern_kernels.hpp.
void load_norm_kernels();

/// The residual add and RMSNorm that engines launch after an all-reduce. It takes the sum from the output,
/// and overwrites it. The buffers and the rows must be aligned to 16 bytes.
void launch_add_and_norm(kernel::Element element, const kernel::RmsNormOperands<void>& operands,
                         cudaStream_t stream);

/// Counts the outputs that are more than one rounding away from the RMSNorm of the new residual.
void launch_norm_check(const bench::NumberFormat& format, const kernel::RmsNormOperands<void>& operands,
                       MismatchCounters* counters, cudaStream_t stream);

}  // namespace commroof::backends::cuda
