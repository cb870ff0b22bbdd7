#pragma once

#include "result/result.hpp"

namespace commroof::test {

/// Made-up H100s with 18 NVLinks each to a switch.
Host switched_host(int gpus);

/// A made-up Ring all-reduce on the host's first GPUs that follows T = alpha + M / B exactly, from 8 B to 8
/// GiB.
Run ideal_run(const Host& host, int ranks, double alpha_us, double algbw_gbs);

/// The two together, at 20 µs and 240 GB/s on four GPUs.
Result ideal_result();

}  // namespace commroof::test
