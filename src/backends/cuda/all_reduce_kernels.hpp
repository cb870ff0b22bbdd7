#pragma once

#include "commroof/all_reduce/layout.hpp"

namespace commroof::backends::cuda {

/// Those of the public header, so that nvcc need compile nothing else.
kernel::detail::Kernels all_reduce_kernels();

}  // namespace commroof::backends::cuda
