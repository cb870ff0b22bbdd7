#pragma once

#include "commroof/all_reduce_rmsnorm/message.hpp"
#include "commroof/communicator/runtime.hpp"

// NOLINTBEGIN(modernize-avoid-c-arrays): device code reads these.
namespace commroof::stress {

/// One call's buffers on one rank.
struct Sum {
  char* input;
  char* output;
  std::uint32_t count;
  kernel::Element element;
  std::uint32_t salt;
  bool follows;          ///< Its input is the output of the call before.
  std::uint32_t guards;  ///< Elements on each side of the output that must stay as they are.
  // Only a fused call has the rest.
  std::uint32_t hidden = 0;
  char* residual = nullptr;
  char* new_residual = nullptr;
  char* weight = nullptr;

  [[nodiscard]] kernel::RmsNormOperands<void> norm_operands() const {
    return {input,  residual,     weight,
            output, new_residual, count / hidden,
            hidden, kEpsilon,     static_cast<float>(salt % 2)};
  }
  static constexpr float kEpsilon = 1e-5F;
};

/// Calls that are queued back to back.
struct Burst {
  static constexpr int kMaxSums = 3;
  Sum sums[kMaxSums];
  int size;
};

struct StressCounts {
  unsigned long long sums;
  unsigned long long fused;  ///< Among the sums.
  unsigned long long wrong;
  unsigned long long checksum;  ///< Of the normalised outputs, whose last bit the checks leave open.
  std::uint32_t replays;        ///< Changes the data and the delays from one replay of a graph to the next.
};

/// Checks one burst's results, prepares the next one's buffers, and then spins for a random time.
void check_and_prepare(const Burst& done, const Burst& next, int rank, int ranks, StressCounts* counts,
                       cudaStream_t stream);
void count_replay(StressCounts* counts, cudaStream_t stream);
/// Before any rank spins, as CUDA may wait for the GPU when it loads a kernel.
void load_test_kernels();

/// Prints a rank's line, and returns whether it has verified that many calls with no wrong element.
bool report(const StressCounts& counts, int rank, std::uint64_t calls);

}  // namespace commroof::stress
// NOLINTEND(modernize-avoid-c-arrays)
