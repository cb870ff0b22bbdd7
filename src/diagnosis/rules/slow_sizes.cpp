#include "diagnosis/rules/slow_sizes.hpp"

#include <algorithm>

#include "util/text.hpp"

namespace commroof::diagnosis::rules {

SlowSizes worst_slow_range(const SlowSizes& sizes, const std::function<bool(const SlowSize&)>& is_slow,
                           const std::function<bool(const SlowSizes&)>& counts) {
  const auto worst_of = [](const SlowSizes& range) {
    return range.empty() ? 0 : std::ranges::max(range, {}, &SlowSize::factor).factor;
  };
  SlowSizes worst;
  double worst_factor = 0;
  for (auto first = std::ranges::find_if(sizes, is_slow); first != sizes.end();) {
    const auto end = std::find_if_not(first, sizes.end(), is_slow);
    if (SlowSizes range(first, end); worst_of(range) > worst_factor && counts(range)) {
      worst_factor = worst_of(range);
      worst = std::move(range);
    }
    first = std::find_if(end, sizes.end(), is_slow);
  }
  return worst;
}

std::string describe_range(const SlowSizes& range) {
  const Bytes first = range.front().point->bytes;
  const Bytes last = range.back().point->bytes;
  return first == last ? "at " + format_size(first)
                       : fmt::format("from {} to {}", format_size(first), format_size(last));
}

AffectedRun affected_sizes(const Subject& subject, const SlowSizes& range) {
  AffectedRun affected{subject.index()};
  for (const SlowSize& size : range) affected.sizes.push_back(size.point->bytes);
  return affected;
}

Quote quote_slowest(const Subject& subject, const SlowSizes& range, std::string_view reference) {
  const SlowSize slowest = std::ranges::max(range, {}, &SlowSize::factor);
  return {subject.source_of(*slowest.point),
          fmt::format("{} of {} takes {}, {:.1f} times as long as {}", subject.collective_name(),
                      format_size(slowest.point->bytes), format_time(slowest.point->time_us), slowest.factor,
                      reference)};
}

}  // namespace commroof::diagnosis::rules
