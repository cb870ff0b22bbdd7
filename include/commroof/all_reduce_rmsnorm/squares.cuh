// How the warps that share a row add up its squares. Both ways add the segments' sums in an order that
// depends only on the row's length. So a token's result does not depend on the algorithm, the grid or the
// other tokens.
#pragma once

#include "commroof/communicator/elements.cuh"
#include "commroof/communicator/timeout.cuh"

// NOLINTBEGIN(modernize-avoid-c-arrays): see layout.hpp.
namespace commroof::kernel::detail {

/// Sums each of the values over the warp, and gives lane i the sum of value i % Count. Lanes first split the
/// values among them, which saves most shuffles. The terms meet in the same order for any Count.
template <int Count>
__device__ __forceinline__ float sum_over_warp(float (&values)[Count]) {
  unsigned mask = 1;
#pragma unroll
  for (int count = Count / 2; count > 0; count /= 2, mask *= 2) {
    const bool keeps_odd = (threadIdx.x & mask) != 0;
#pragma unroll
    for (int i = 0, even = 0; i < Count / 2; ++i, even += 2) {
      if (i < count)
        values[i] = (keeps_odd ? values[even + 1] : values[even]) +
                    ptx::shuffle_xor(keeps_odd ? values[even] : values[even + 1], mask);
    }
  }
#pragma unroll
  for (mask = Count; mask < kWarp; mask *= 2) values[0] += ptx::shuffle_xor(values[0], mask);
  return values[0];
}

/// A lane adds this many segments' sums to each other, before it adds them to its total.
inline constexpr unsigned kSegmentsAtOnce = 4;

/// For a block that has one row to itself.
class SquaresInBlock {
 public:
  __device__ __forceinline__ explicit SquaresInBlock(std::uint32_t segments) : segments_(segments) {}

  __device__ __forceinline__ void post(std::uint32_t /*row*/, std::uint32_t segment, float sum) const {
    sums_[segment] = sum;
  }

  /// All threads of the block call it.
  __device__ __forceinline__ float sum_of_row(std::uint32_t /*row*/) const {
    ptx::syncthreads_and(true);
    float sum[1] = {};
#pragma unroll
    for (unsigned i = 0, at = threadIdx.x % kWarp; i < kSegmentsAtOnce; ++i, at += kWarp)
      sum[0] += at < segments_ ? sums_[at] : 0;
    return sum_over_warp(sum);
  }

 private:
  /// A row in one block has no more segments than this.
  static constexpr unsigned kMaxSegments = 2 * kMaxThreads / kWarp * kPairParts;
  static_assert(kMaxSegments <= kSegmentsAtOnce * kWarp);

  std::uint32_t segments_;
  float* sums_ = ptx::shared_floats<kMaxSegments>();
};

/// For rows that are spread over blocks. A warp posts each of its segments' sums in its own GPU's mailbox, in
/// one word with the number of the launch, and any warp then polls the words of a row. As with packets, no
/// fence is needed.
class SquaresInMailbox {
 public:
  __device__ __forceinline__ SquaresInMailbox(const DeviceComm& comm, unsigned thread,
                                              std::uint32_t segments_per_row)
      : comm_(comm), squares_(comm.own->squares), thread_(thread), segments_(segments_per_row) {}

  __device__ __forceinline__ void prefetch(std::uint32_t row, std::uint32_t segment) const {
    ptx::prefetch_to_l2(&squares_.launches[thread_ / kWarp]);
    ptx::prefetch_to_l2(&squares_.of_segment[(row * segments_) + segment]);
  }

  /// Call it only after the previous kernel has ended.
  __device__ __forceinline__ void open() { launch_ = squares_.launches[thread_ / kWarp]; }

  __device__ __forceinline__ void post(std::uint32_t row, std::uint32_t segment, float sum) const {
    ptx::store_relaxed_if(true, &squares_.of_segment[(row * segments_) + segment],
                          ptx::join(bits_as<std::uint32_t>(sum), launch_));
  }

  /// All lanes call it. It returns NaN if the rank gives up.
  __device__ __forceinline__ float sum_of_row(std::uint32_t row) const {
    float sum[1] = {};
    for (std::uint32_t at = thread_ % kWarp; at < segments_; at += kSegmentsAtOnce * kWarp)
      sum[0] += await(&squares_.of_segment[(row * segments_) + at], segments_ - at);
    return sum_over_warp(sum);
  }

  /// Counts the launch. Each of the `warps` that have work calls it once, after it has posted.
  __device__ __forceinline__ void close(std::uint32_t warps, std::uint32_t rows) const {
    if (thread_ % kWarp == 0) squares_.launches[thread_ / kWarp] = launch_ + 1;
    for (std::uint32_t idle = warps + thread_; idle < kMaxWarps; idle += warps * kWarp)
      squares_.launches[idle] = launch_ + 1;
    // Unused words are renewed in turn, so that none is old enough to look new when the count wraps around.
    if (thread_ == 0 && launch_ % kMaxNormSegments >= rows * segments_)
      post(0, launch_ % kMaxNormSegments, 0);
  }

 private:
  /// Adds this lane's next few words, of those among the `left` that remain in the row.
  __device__ __forceinline__ float await(const std::uint64_t* from, std::uint32_t left) const {
    std::uint64_t words[kSegmentsAtOnce];
#pragma unroll
    for (std::uint64_t& word : words) word = ptx::join(0, launch_);
    for (SpinTimeout timeout; !poll(from, left, words);) {
      if (timeout.has_expired(comm_, [&] { return Awaited{comm_.rank}; }))
        return bits_as<float>(std::uint32_t{kNotANumber});
    }
    float sum = 0;
#pragma unroll
    for (const std::uint64_t word : words) sum += bits_as<float>(static_cast<std::uint32_t>(word));
    return sum;
  }

  __device__ __forceinline__ bool poll(const std::uint64_t* from, std::uint32_t left,
                                       std::uint64_t (&words)[kSegmentsAtOnce]) const {
#pragma unroll
    for (unsigned i = 0, at = 0; i < kSegmentsAtOnce; ++i, at += kWarp)
      ptx::load_relaxed_if(at < left, from + at, words[i]);
    std::uint32_t stale = 0;
#pragma unroll
    for (const std::uint64_t word : words) stale |= ptx::high_half(word) ^ launch_;
    return stale == 0;
  }

  const DeviceComm& comm_;
  Mailbox::Squares& squares_;
  unsigned thread_;
  std::uint32_t segments_;  ///< In each row.
  std::uint32_t launch_ = 0;
};

}  // namespace commroof::kernel::detail
// NOLINTEND(modernize-avoid-c-arrays)
