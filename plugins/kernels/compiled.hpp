#pragma once

// The kernels of the public headers, compiled once, so that nvcc has to compile nothing else that uses them.

#include "commroof/communicator/layout.hpp"

namespace commroof::kernel::compiled {

detail::SetupKernels setup();
const void* all_reduce(Element element, detail::Scheme scheme, int ranks);
const void* all_reduce_rmsnorm(Element element, detail::Scheme scheme, int ranks);

}  // namespace commroof::kernel::compiled
