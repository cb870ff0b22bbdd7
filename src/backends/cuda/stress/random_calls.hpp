#pragma once

#include <algorithm>
#include <array>
#include <random>

#include "backends/cuda/stress/test_data.hpp"

namespace commroof::stress {

inline constexpr std::size_t kMaxStressBytes = std::size_t{512} << 10;

class RandomCalls {
 public:
  explicit RandomCalls(std::uint32_t seed) : random_(seed) {}

  std::uint32_t below(std::size_t end) { return static_cast<std::uint32_t>(random_() % end); }
  bool one_in(std::size_t times) { return below(times) == 0; }
  /// Each power of two is as likely as the next.
  std::uint32_t size() { return 1 + below(kMaxStressBytes >> below(18)); }
  std::uint32_t flag_near_wrap() { return ~below(std::size_t{1} << below(12)); }

  Sum sum() {
    const auto element = static_cast<kernel::Element>(below(3));
    const auto count =
        static_cast<std::uint32_t>(kernel::detail::ceil_div(size(), kernel::detail::bytes_of(element)));
    return {nullptr, nullptr, count > 256 && one_in(2) ? count / 256 * 256 : count, element, below(~0U),
            false,   0};
  }

  /// Half of the hidden sizes are those of real models.
  Sum fused_sum() {
    constexpr std::array kRealSizes{576U,  896U,  2048U, 2880U,  3584U, 4096U,
                                    5120U, 7168U, 8192U, 16384U, 20480U};
    Sum fused = sum();
    fused.element = one_in(2) ? kernel::Element::float16 : kernel::Element::bfloat16;
    fused.hidden = one_in(2) ? kRealSizes.at(below(kRealSizes.size())) : 4 * (1 + below(4096U >> below(10)));
    const std::uint32_t most_tokens =
        std::min(static_cast<std::uint32_t>(kMaxStressBytes / 2) / fused.hidden, 512U);
    fused.count = fused.hidden * (1 + below(std::max(most_tokens >> below(7), 1U)));
    return fused;
  }

  std::size_t misalignment(const Sum& sum) {
    return one_in(3) ? below(8) * (sum.hidden > 0 ? 8 : kernel::detail::bytes_of(sum.element)) : 0;
  }

 private:
  std::mt19937 random_;
};

}  // namespace commroof::stress
