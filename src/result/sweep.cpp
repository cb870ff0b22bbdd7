#include "result/sweep.hpp"

#include <algorithm>

#include "util/error.hpp"
#include "util/rank_list.hpp"
#include "util/text.hpp"

namespace commroof {

SizeRange parse_size_range(std::string_view text) {
  const auto parts = split(text, '/');
  const auto ends = split(parts.front(), '-');
  const auto min = parse_size(trim(ends.front()));
  const auto max = parse_size(trim(ends.back()));
  const auto factor = parts.size() > 1 ? parse_count(trim(parts.back())) : 2;
  if (parts.size() > 2 || ends.size() > 2 || !(min > 0U) || !(max >= min) || !(factor > 1))
    throw InputError(fmt::format("'{}' is not a size or a range such as 16K, 1K-4M or 1K-4M/4.", text));
  return {.min = *min, .max = *max, .factor = static_cast<Bytes>(*factor)};
}

SizeRange list_of_sizes(const std::vector<SizeRange>& ranges) {
  SizeRange all;
  for (const SizeRange& range : ranges)
    std::ranges::copy(requested_sizes(range), std::back_inserter(all.listed));
  sort_unique(all.listed);
  all.min = all.listed.front();
  all.max = all.listed.back();
  return all;
}

std::vector<Bytes> requested_sizes(const SizeRange& range) {
  if (range.min > range.max) {
    throw InputError(fmt::format("the smallest size, {}, is above the largest, {}.", format_size(range.min),
                                 format_size(range.max)));
  }
  if (!range.listed.empty()) return {range.listed.begin(), std::ranges::upper_bound(range.listed, range.max)};
  std::vector<Bytes> sizes{range.min};
  while (sizes.back() < range.max) {
    const Bytes size = sizes.back();
    if (range.factor > 1 ? size > range.max / range.factor : range.step > range.max - size) break;
    const Bytes next = range.factor > 1 ? size * range.factor : size + range.step;
    if (next == size)
      throw InputError(fmt::format("the sweep never grows past {}: raise -b or -i.", format_size(size)));
    if (sizes.size() == kMaxSweepSizes) {
      throw InputError(fmt::format("a sweep has at most {} sizes: raise -i, or use -f.", kMaxSweepSizes));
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
