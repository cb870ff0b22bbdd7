#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace commroof {

inline constexpr int kMaxRanks = 1'000'000;

/// Sorts the values and removes repeats.
void sort_unique(std::vector<int>& values);
void sort_unique(std::vector<std::uint64_t>& values);
void sort_unique(std::vector<std::string>& values);
/// The ranks from 0 to `count` - 1, and at most kMaxRanks of them.
std::vector<int> ranks_below(int count);
/// The ranks of the first ascending list that are not in the second.
std::vector<int> ranks_without(const std::vector<int>& ranks, const std::vector<int>& removed);

/// Accepts 0 to kMaxRanks - 1.
std::optional<int> parse_rank_number(std::string_view text);
/// Every whole number in a text such as "[0, 1, 5]" that can be a rank, in its order.
std::vector<int> ranks_in(std::string_view text);

/// Writes ranks in their order, with even steps folded: "0-7,16-64:8" is 0 to 7, and then 16 to 64 in steps
/// of 8.
std::string pack_ranks(const std::vector<int>& ranks);
/// The reverse. It stops at anything that `pack_ranks` would not write.
std::vector<int> unpack_ranks(std::string_view text);

}  // namespace commroof
