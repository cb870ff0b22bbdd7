#pragma once

#include <optional>

#include "util/text.hpp"

namespace commroof::bootstrap {

/// How a job's processes form groups that run side by side, each with a communicator of its own.
struct Split {
  enum class Rule : std::uint8_t { bit_and, bit_or, modulo, divide, by_node, node_pairs };
  Rule rule;
  int operand = 0;  ///< For pairs, the round.
};

/// NCCL_TESTS_SPLIT's forms, such as "MOD 8" and "& 0x7", and "NODE" and "PAIRS 0". Throws InputError.
Split parse_split(std::string_view text);
/// From NCCL_TESTS_SPLIT_MASK, or else NCCL_TESTS_SPLIT.
std::optional<Split> split_from_environment();

/// Each process's group, from each process's node. Rounds 0 to N - 1 of pairs bring each of N nodes together
/// with every other, and rounds 0 to N - 2 do if N is even; otherwise one node is alone in each round.
std::vector<int> groups_of(const std::optional<Split>& split, const Strings& nodes);

/// False if there is one group, or if each has a node to itself and so shares no link with another.
bool groups_can_contend(const std::vector<int>& groups, const std::vector<std::string>& nodes);

}  // namespace commroof::bootstrap
