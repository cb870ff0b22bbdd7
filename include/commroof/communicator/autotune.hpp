// Times the algorithms on the machine at hand, to find where one overtakes the other.
#pragma once

#include <limits>

#include "commroof/communicator/peers.hpp"

// NOLINTBEGIN(modernize-use-ranges): this is C++17.
namespace commroof::kernel::detail {

inline constexpr std::size_t kMinAutotuneBytes = std::size_t{4} << 10;
inline constexpr std::size_t kMaxAutotuneBytes = std::size_t{4} << 20;
inline constexpr std::size_t kAutotuneRowBytes = std::size_t{8} << 10;
/// The fused operation needs the most: a message, a residual and a weight.
inline constexpr std::size_t kAutotuneBufferBytes = (2 * kMaxAutotuneBytes) + kAutotuneRowBytes;

/// Collective. Returns the best time of a graph of calls on the slowest rank, which is equal on all ranks.
/// Building or destroying a graph may wait for the whole GPU, so no rank runs one meanwhile.
inline double time_calls(const Peers& peers, cudaStream_t stream, const std::function<void()>& call) {
  constexpr int kCalls = 16;
  constexpr std::size_t kReplays = 4;
  GraphExec replayable;
  std::array<Event, kReplays> ends;
  peers.run_step([&] {
    replayable = capture(stream, [&] {
      for (int i = 0; i < kCalls; ++i) call();
    });
    for (Event& end : ends) end = make_event();
  });
  float best = std::numeric_limits<float>::max();
  peers.run_step([&] {
    for (const auto& end : ends) {
      check(cudaGraphLaunch(replayable.get(), stream), "replaying a graph");
      check(cudaEventRecord(end.get(), stream), "recording an event");
    }
    check(cudaStreamSynchronize(stream), "timing the all-reduce");
    // The first replay absorbs the skew with which the ranks arrive.
    for (std::size_t i = 1; i < kReplays; ++i) {
      float milliseconds = 0;
      check(cudaEventElapsedTime(&milliseconds, ends[i - 1].get(), ends[i].get()), "reading an event");
      best = std::min(best, milliseconds);
    }
  });
  const std::vector<float> times = peers.gather(best);
  return *std::max_element(times.begin(), times.end());
}

/// Collective. `call` queues one operation on the stream. `largest` is the last algorithm that it can run.
inline Crossovers autotune(const Peers& peers, cudaStream_t stream, Algorithm largest,
                           const std::function<void(Algorithm, std::size_t bytes)>& call) {
  std::vector<AlgorithmTimes> by_size;
  for (std::size_t bytes = kMinAutotuneBytes; bytes <= kMaxAutotuneBytes; bytes *= 2) {
    const auto time = [&](Algorithm algorithm) {
      if (algorithm > largest) return std::numeric_limits<double>::infinity();
      return time_calls(peers, stream, [&] { call(algorithm, bytes); });
    };
    by_size.push_back({bytes, time(Algorithm::one_shot), time(Algorithm::two_shot), time(Algorithm::direct)});
  }
  return crossovers_of(by_size);
}

}  // namespace commroof::kernel::detail
// NOLINTEND(modernize-use-ranges)
