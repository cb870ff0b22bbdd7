#pragma once

#include "result/result.hpp"

namespace commroof::backends::cuda {

Device describe_gpu(int index);
/// Makes it the calling thread's GPU, with commroof's kernels loaded.
void use_gpu(int index);
/// Of the calling thread's GPU.
Bytes free_memory();

}  // namespace commroof::backends::cuda
