#include "commroof/all_reduce/kernels.cuh"
#include "commroof/all_reduce_rmsnorm/kernels.cuh"
#include "plugins/kernels/compiled.hpp"

namespace commroof::kernel::compiled {

detail::SetupKernels setup() { return detail::setup_kernels(); }

const void* all_reduce(Element element, detail::Scheme scheme, int ranks) {
  return detail::find_all_reduce_kernel(element, scheme, ranks);
}

const void* all_reduce_rmsnorm(Element element, detail::Scheme scheme, int ranks) {
  return detail::find_rmsnorm_kernel(element, scheme, ranks);
}

}  // namespace commroof::kernel::compiled
