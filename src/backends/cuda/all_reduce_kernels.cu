#include "backends/cuda/all_reduce_kernels.hpp"
#include "commroof/all_reduce/kernels.cuh"

namespace commroof::backends::cuda {

kernel::detail::Kernels all_reduce_kernels() { return kernel::detail::all_kernels(); }

}  // namespace commroof::backends::cuda
