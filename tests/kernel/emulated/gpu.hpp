#pragma once

// Runs the all-reduce's device code on the CPU. Each GPU thread is a fibre, and a seeded scheduler switches
// between them at every access to shared memory, even between a packet's word and its tag. So it shows faults
// of the protocol and of indexing, though not those of memory ordering.

#include <cuda_runtime_api.h>
#include <ucontext.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <random>
#include <utility>
#include <vector>

inline uint3 threadIdx;
inline uint3 blockIdx;
inline uint3 blockDim{1, 1, 1};
inline uint3 gridDim{1, 1, 1};

namespace commroof::test {

struct EmulatedLaunch {
  unsigned blocks;
  unsigned threads;
  std::function<void()> kernel;
  std::int64_t not_before_ns = 0;
};

class EmulatedGpus {
 public:
  explicit EmulatedGpus(unsigned seed) : random_(seed) { current = this; }
  EmulatedGpus(const EmulatedGpus&) = delete;
  EmulatedGpus& operator=(const EmulatedGpus&) = delete;
  ~EmulatedGpus() { current = nullptr; }

  /// Runs each rank's launches in order, and interleaves the ranks at random.
  void run(std::vector<std::deque<EmulatedLaunch>> launches) {
    std::vector<EmulatedStream> streams(launches.size());
    for (std::size_t rank = 0; rank < streams.size(); ++rank) streams[rank].queue = std::move(launches[rank]);
    while (std::ranges::any_of(streams, [](const EmulatedStream& stream) { return !stream.queue.empty(); })) {
      EmulatedStream& stream = streams[random_() % streams.size()];
      for (auto steps = random_() % 2048; steps > 0; --steps) step(stream);
    }
  }

  /// Each step of the scheduler takes a microsecond.
  [[nodiscard]] std::int64_t now_ns() const { return now_ns_; }

  void maybe_pause() {
    if (fibre_ != nullptr && random_() % 4 == 0) pause();
  }

  bool barrier(bool vote) {
    EmulatedBlock& block = *fibre_->block;
    const unsigned round = block.arrivals++ / blockDim.x;
    block.dissent = vote ? block.dissent : round;
    while (block.arrivals / blockDim.x == round) pause();
    return block.dissent != round;
  }

  float* shared_floats(unsigned count) {
    fibre_->block->shared.resize(count, NAN);
    return fibre_->block->shared.data();
  }

  /// Waits for the other lane, and takes its value.
  float shuffle_xor(float value, unsigned mask) {
    Fibre& own = *fibre_;
    const Fibre& other = *own.stream->fibres[own.number ^ mask];
    const unsigned round = own.shuffles++;
    own.shuffled[round % own.shuffled.size()] = value;
    while (other.shuffles <= round) pause();
    return other.shuffled[round % other.shuffled.size()];
  }

  static inline EmulatedGpus* current = nullptr;

 private:
  static constexpr std::size_t kStackBytes = std::size_t{64} << 10;

  struct EmulatedBlock {
    unsigned arrivals = 0;
    std::vector<float> shared;
    unsigned dissent = ~0U;  ///< The last round with a vote against.
  };

  struct EmulatedStream;

  struct Fibre {
    ucontext_t context;
    const EmulatedLaunch* launch;
    EmulatedBlock* block;
    const EmulatedStream* stream;
    unsigned number;
    unsigned shuffles;
    std::array<float, 16> shuffled;  ///< No lane gets that far ahead of another.
    bool is_done;
    std::array<char, kStackBytes> stack;
  };

  struct EmulatedStream {
    std::deque<EmulatedLaunch> queue;
    std::vector<EmulatedBlock> blocks;
    std::vector<std::unique_ptr<Fibre>> fibres;
    std::vector<Fibre*> running;
  };

  void pause() { swapcontext(&fibre_->context, &scheduler_); }

  void prepare(Fibre& fibre) {
    getcontext(&fibre.context);
    fibre.context.uc_stack = {fibre.stack.data(), 0, kStackBytes};
    fibre.context.uc_link = &scheduler_;
    makecontext(
        &fibre.context,
        [] {
          current->fibre_->launch->kernel();
          current->fibre_->is_done = true;
        },
        0);
  }

  void start(EmulatedStream& stream) {
    const EmulatedLaunch& launch = stream.queue.front();
    stream.blocks.assign(launch.blocks, {});
    for (unsigned number = 0; number < launch.blocks * launch.threads; ++number) {
      if (number == stream.fibres.size()) stream.fibres.push_back(std::make_unique_for_overwrite<Fibre>());
      Fibre& fibre = *stream.running.emplace_back(stream.fibres[number].get());
      fibre.launch = &launch;
      fibre.block = &stream.blocks[number / launch.threads];
      fibre.stream = &stream;
      fibre.number = number;
      fibre.shuffles = 0;
      fibre.is_done = false;
      prepare(fibre);
    }
  }

  void step(EmulatedStream& stream) {
    now_ns_ += 1000;
    if (stream.queue.empty() || now_ns_ < stream.queue.front().not_before_ns) return;
    if (stream.running.empty()) start(stream);
    std::swap(stream.running[random_() % stream.running.size()], stream.running.back());
    fibre_ = stream.running.back();
    gridDim.x = fibre_->launch->blocks;
    blockDim.x = fibre_->launch->threads;
    blockIdx.x = fibre_->number / blockDim.x;
    threadIdx.x = fibre_->number % blockDim.x;
    swapcontext(&scheduler_, &fibre_->context);
    if (std::exchange(fibre_, nullptr)->is_done) stream.running.pop_back();
    if (stream.running.empty()) stream.queue.pop_front();
  }

  std::mt19937 random_;
  ucontext_t scheduler_{};
  Fibre* fibre_ = nullptr;
  std::int64_t now_ns_ = 0;
};

}  // namespace commroof::test

#define COMMROOF_COMMUNICATOR_PTX_CUH

namespace commroof::kernel::detail::ptx {

template <class T>
T load_relaxed(const T* from) {
  test::EmulatedGpus::current->maybe_pause();
  return *from;
}

template <class T>
void store_relaxed(T* to, T value) {
  test::EmulatedGpus::current->maybe_pause();
  *to = value;
}

template <class T, class Value>
void load_relaxed_if(bool wanted, const T* from, Value& value) {
  if (wanted) value = load_relaxed(from);
}

template <class T, class Value>
void store_relaxed_if(bool wanted, T* to, Value value) {
  if (wanted) store_relaxed(to, static_cast<T>(value));
}

template <class T>
T* computed_now(T* address) {
  return address;
}

inline float shuffle_xor(float value, unsigned mask) {
  return test::EmulatedGpus::current->shuffle_xor(value, mask);
}
template <unsigned Count>
float* shared_floats() {
  return test::EmulatedGpus::current->shared_floats(Count);
}

inline float reciprocal_root(float value) { return 1 / std::sqrt(value); }
inline std::uint64_t load_acquire(const std::uint64_t* from) { return load_relaxed(from); }
inline void store_release(std::uint64_t* to, std::uint64_t value) { store_relaxed(to, value); }
inline std::uint64_t join(std::uint32_t low, std::uint32_t high) { return (std::uint64_t{high} << 32) | low; }
inline std::uint32_t high_half(std::uint64_t both) { return static_cast<std::uint32_t>(both >> 32); }
inline std::int64_t nanoseconds() { return test::EmulatedGpus::current->now_ns(); }
inline bool syncthreads_and(bool vote) { return test::EmulatedGpus::current->barrier(vote); }
inline void prefetch_to_l2(const void* /*address*/) {}
inline void grid_dependency_wait() {}
inline void launch_dependents() {}

}  // namespace commroof::kernel::detail::ptx
