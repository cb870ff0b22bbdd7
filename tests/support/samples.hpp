#pragma once

#include "result/result.hpp"

namespace commroof::test {

/// Makes up a host of H100s with 18 NVLinks each to a switch.
Host switched_host(int gpus);

/// Makes up a Ring all-reduce on the host's first GPUs, from 8 B to 8 GiB, with exactly T = alpha + M / B.
Run ideal_run(const Host& host, int ranks, double alpha_us, double algbw_gbs);

/// Makes up such a host of four GPUs and such a run, at 20 µs and 240 GB/s.
Result ideal_result();

}  // namespace commroof::test
