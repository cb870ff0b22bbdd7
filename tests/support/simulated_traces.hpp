#pragma once

// Plays a job with tensor, pipeline and data parallelism, and writes the traces that torch.profiler would.

#include <functional>
#include <map>

#include "util/text.hpp"
#include "util/units.hpp"

namespace commroof::test {

struct SimulatedTraces {
  /// What the kernels of communication carry.
  enum class Style : std::uint8_t {
    named_groups,   ///< Groups and sizes, as in PyTorch 2.4 and later.
    batched_sends,  ///< The same, except for sends and receives.
    shapes_only,    ///< Nothing. The ranges on the CPU have shapes, as in PyTorch 2.0.
    graphs,         ///< Nothing, and each step is one launch.
  };

  // Ranks count through the tensor-parallel group first, and through the pipeline last.
  int tp = 1;
  int dp = 4;
  int pp = 1;
  int steps = 4;
  int layers = 3;
  int layers_of_last_stage = 0;  ///< 0 means as many as the others have.
  int micro_batches = 2;
  Style style = Style::named_groups;
  bool marks_steps = true;
  double kernel_us = 1000;
  double jitter = 0.01;  ///< Every kernel's time varies by this share.
  Bytes bytes = 16 * kMiB;
  double transfer_us = 100;
  std::string gpu = "NVIDIA H100 80GB HBM3";
  int visible_gpus = 8;
  unsigned seed = 1;

  // Faults, by rank.
  std::map<int, double> kernel_factor{};
  std::map<int, double> transfer_factor{};  ///< It applies to every call that the rank takes part in.
  std::function<double(int rank, int step)> host_delay_us{};
  std::function<double(int step)> transfer_factor_in_step{};
  std::map<int, int> calls_not_recorded{};  ///< The rank's trace begins after that many.

  [[nodiscard]] int ranks() const { return tp * dp * pp; }
  /// Each rank has a clock of its own, which is off by seconds and drifts.
  [[nodiscard]] Strings traces() const;
};

}  // namespace commroof::test
