#pragma once

#include "kernel/emulated/ranks.hpp"
// The header above comes first, because it replaces the kernel's inline PTX.
#include <gtest/gtest.h>

#include "commroof/all_reduce/algorithms.cuh"

namespace commroof::test {

inline constexpr char kUntouched = 0x5a;
inline constexpr std::size_t kMargin = 32;

/// One all-reduce, with every rank's buffers.
struct EmulatedCall {
  struct RankBuffers {
    std::vector<char> original;
    std::vector<char> memory;
    char* input;
    char* output;
  };

  EmulatedCall(int ranks, Scheme how, Element type, std::size_t count, std::mt19937& random)
      : scheme(how),
        element(type),
        bytes(count * detail::bytes_of(type)),
        of(static_cast<std::size_t>(ranks)) {
    const std::size_t lane = (bytes / 16 * 16) + (4 * kMargin);
    const bool has_negative_zeros = random() % 8 == 0;
    const auto misalignment = [&] {
      return how != Scheme::direct && random() % 2 == 0 ? random() % 8 * detail::bytes_of(type) : 0;
    };
    for (RankBuffers& own : of) {
      own.memory.assign(2 * lane, kUntouched);
      own.input = own.memory.data() + kMargin + misalignment();
      own.output = random() % 2 == 0 ? own.input : own.memory.data() + lane + kMargin + misalignment();
      for (std::size_t at = 0; at < bytes; ++at) {
        const bool is_sign = (at + 1) % detail::bytes_of(type) == 0;
        own.input[at] =
            static_cast<char>(has_negative_zeros ? static_cast<unsigned>(is_sign) << 7 : random());
      }
      own.original = own.memory;
    }
  }

  template <class Variant>
  void run(const detail::DeviceComm& comm) const {
    const RankBuffers& own = of[static_cast<std::size_t>(comm.rank)];
    if constexpr (Variant::kScheme == Scheme::direct) {
      detail::DirectMessage shared{{}, {}, bytes, static_cast<std::uint32_t>(bytes)};
      for (std::size_t rank = 0; rank < of.size(); ++rank) {
        shared.input[rank] = of[rank].input;
        shared.output[rank] = of[rank].output;
      }
      detail::sum_directly<typename Variant::Type, Variant::kMaxRanks>(comm, shared);
    } else {
      detail::sum_by_packets<typename Variant::Type, Variant::kMaxRanks, Variant::kScheme>(
          comm, detail::make_message(element, own.input, own.output, bytes));
    }
  }

  [[nodiscard]] EmulatedLaunch launch(const detail::DeviceComm& comm, unsigned blocks = 2,
                                      unsigned threads = 64) const {
    return {blocks, threads, [this, &comm] {
              detail::with_variant(element, scheme, comm.ranks,
                                   [&](auto variant) { run<decltype(variant)>(comm); });
            }};
  }

  [[nodiscard]] bool is_all_nan_on(std::size_t rank) const {
    for (std::size_t at = 0; at < bytes; at += detail::bytes_of(element)) {
      if (!std::isnan(widened(element, of[rank].output + at))) return false;
    }
    return true;
  }

  [[nodiscard]] float expected(std::size_t at) const {
    float sum = -0.0F;
    for (const RankBuffers& own : of)
      sum += widened(element, own.original.data() + (own.input - own.memory.data()) + at);
    return rounded(element, sum);
  }

  /// Checks that the rank has the right sum with the same bits as rank 0, and that nothing else changed.
  [[nodiscard]] testing::AssertionResult is_right_on(std::size_t rank) const {
    const RankBuffers& own = of[rank];
    for (std::size_t at = 0; at < bytes; at += detail::bytes_of(element)) {
      const float found = widened(element, own.output + at);
      const float wanted = expected(at);
      if (std::isnan(wanted) ? std::isnan(found) : std::bit_cast<int>(found) == std::bit_cast<int>(wanted))
        continue;
      return testing::AssertionFailure()
             << found << " for " << wanted << " at byte " << at << " of " << bytes;
    }
    std::vector<char> memory = own.original;
    std::copy_n(of[0].output, bytes, memory.begin() + (own.output - own.memory.data()));
    if (memory == own.memory) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "other bits than rank 0's, or a write outside of the output";
  }

  Scheme scheme;
  Element element;
  std::size_t bytes;
  std::vector<RankBuffers> of;
};

}  // namespace commroof::test
