#pragma once

#include "commroof/all_reduce/layout.hpp"

namespace commroof::backends::cuda {

/// Returns the kernels of the public header, so that nvcc has to compile nothing else.
kernel::detail::Kernels all_reduce_kernels();

}  // namespace commroof::backends::cuda
