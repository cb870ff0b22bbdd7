#pragma once

#include <functional>

#include "support/reading.hpp"

namespace commroof::test {

/// The recorder's files of a made-up job. Each layer computes for about 200 µs, and then has an all-reduce of
/// 8 KiB whose transfer takes 10 µs. Times are in µs.
struct SimulatedRecordings {
  int ranks = 4;
  int layers = 8;
  int steps = 60;
  bool in_graph = true;
  unsigned seed = 1;
  /// On each rank's own clock. The job's first step begins at 0 on a clock that is right.
  std::vector<std::pair<double, double>> windows{{-1e6, 5e6}};
  std::function<double(int rank)> clock_error_us = [](int) { return 0; };
  std::function<double(int rank, int step)> late_us = [](int, int) { return 0; };
  /// Every so many steps, all ranks run one more kernel of this length.
  std::pair<int, double> rare_kernel{0, 0};
  std::uint64_t communicator = 7;

  [[nodiscard]] Strings files() const;
};

/// An empty text stands for a rank that left no file.
Result read_recordings(const Strings& files);

}  // namespace commroof::test
