#pragma once

#include <cuda_runtime_api.h>

#include <optional>
#include <string>

namespace commroof::backends::cuda {

/// Returns the name without namespaces and arguments. Drivers before CUDA 12.3 do not provide it.
std::optional<std::string> first_kernel_name(cudaGraph_t graph);

}  // namespace commroof::backends::cuda
