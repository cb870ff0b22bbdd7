#include "core/sweep.hpp"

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

Bytes message_size(Collective collective, Bytes requested, int ranks, Bytes element_size) {
  constexpr Bytes kShareAlignment = 16;
  const Bytes granule =
      is_shared_out(collective) ? kShareAlignment * static_cast<Bytes>(ranks) : element_size;
  return requested / granule * granule;
}

std::vector<Bytes> useful_sizes(const SizeRange& range, Collective collective, int ranks,
                                Bytes element_size) {
  std::vector<Bytes> sizes;
  for (const Bytes requested : requested_sizes(range)) {
    const Bytes size = message_size(collective, requested, ranks, element_size);
    if (size > (sizes.empty() ? 0 : sizes.back())) sizes.push_back(size);
  }
  return sizes;
}

}  // namespace commroof
