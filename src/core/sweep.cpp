#include "core/sweep.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/text.hpp"

namespace commroof {

std::vector<Bytes> requested_sizes(const SizeRange& range) {
  if (range.min > range.max) {
    throw InputError(textf("the smallest size, {}, is above the largest, {}.", format_size(range.min),
                           format_size(range.max)));
  }
  std::vector<Bytes> sizes{range.min};
  while (sizes.back() < range.max) {
    const Bytes size = sizes.back();
    if (range.factor > 1 ? size > range.max / range.factor : range.step > range.max - size) break;
    const Bytes next = range.factor > 1 ? size * range.factor : size + range.step;
    if (next == size)
      throw InputError(textf("the sweep never grows past {}: raise -b or -i.", format_size(size)));
    if (sizes.size() == kMaxSweepSizes) {
      throw InputError(textf("a sweep has at most {} sizes: raise -i, or use -f.", kMaxSweepSizes));
    }
    sizes.push_back(next);
  }
  return sizes;
}

std::vector<Bytes> message_sizes(const SizeRange& range, Collective collective, int ranks,
                                 Bytes element_size) {
  constexpr Bytes kShareAlignment = 16;
  const Bytes share = range.exact ? element_size : kShareAlignment;
  const Bytes granule = is_shared_out(collective) ? share * static_cast<Bytes>(ranks) : element_size;
  std::vector<Bytes> sizes = requested_sizes(range);
  for (Bytes& size : sizes) size -= size % granule;
  return sizes;
}

std::vector<Bytes> useful_sizes(const SizeRange& range, Collective collective, int ranks,
                                Bytes element_size) {
  std::vector<Bytes> sizes = message_sizes(range, collective, ranks, element_size);
  sizes.erase(std::ranges::unique(sizes).begin(), sizes.end());
  std::erase(sizes, 0);
  return sizes;
}

}  // namespace commroof
