#include "util/rank_list.hpp"

#include <algorithm>
#include <iterator>
#include <numeric>

#include "util/text.hpp"

namespace commroof {

template <class Value>
static void sort_unique_values(std::vector<Value>& values) {
  std::ranges::sort(values);
  values.erase(std::ranges::unique(values).begin(), values.end());
}

void sort_unique(std::vector<int>& values) { sort_unique_values(values); }
void sort_unique(std::vector<std::uint64_t>& values) { sort_unique_values(values); }
void sort_unique(std::vector<std::string>& values) { sort_unique_values(values); }

std::vector<int> ranks_below(int count) {
  std::vector<int> ranks(static_cast<std::size_t>(std::clamp(count, 0, kMaxRanks)));
  std::iota(ranks.begin(), ranks.end(), 0);
  return ranks;
}

std::vector<int> ranks_without(const std::vector<int>& ranks, const std::vector<int>& removed) {
  std::vector<int> rest;
  std::ranges::set_difference(ranks, removed, std::back_inserter(rest));
  return rest;
}

std::optional<int> parse_rank_number(std::string_view text) {
  const auto rank = parse_count(text);
  return rank < kMaxRanks ? rank : std::nullopt;
}

std::vector<int> ranks_in(std::string_view text) {
  std::vector<int> ranks;
  for (std::size_t at = 0; at < text.size() && ranks.size() < kMaxRanks; ++at) {
    if (!is_digit(text[at])) continue;
    int rank = 0;
    for (; at < text.size() && is_digit(text[at]); ++at)
      rank = std::min((rank * 10) + (text[at] - '0'), kMaxRanks);
    if (rank < kMaxRanks) ranks.push_back(rank);
  }
  return ranks;
}

std::string pack_ranks(const std::vector<int>& ranks) {
  Strings parts;
  for (std::size_t first = 0; first < ranks.size();) {
    const int step = first + 1 < ranks.size() ? ranks[first + 1] - ranks[first] : 0;
    std::size_t last = first;
    while (step > 0 && last + 1 < ranks.size() && ranks[last + 1] - ranks[last] == step) ++last;
    if (last - first < 2) last = first;
    std::string& part = parts.emplace_back(fmt::format("{}", ranks[first]));
    if (last > first) part += fmt::format("-{}", ranks[last]);
    if (last > first && step > 1) part += fmt::format(":{}", step);
    first = last + 1;
  }
  return join(parts, ",");
}

std::vector<int> unpack_ranks(std::string_view text) {
  std::vector<int> ranks;
  for (const std::string_view part : split(text, ',')) {
    const std::vector<int> numbers = ranks_in(part);
    const int step = numbers.size() == 3 ? numbers[2] : 1;
    if (numbers.empty() || step == 0) break;
    const int last = numbers[numbers.size() > 1 ? 1 : 0];
    for (int rank = numbers[0]; rank <= last && ranks.size() < kMaxRanks; rank += step) ranks.push_back(rank);
  }
  return ranks;
}

}  // namespace commroof
