#pragma once

#include <optional>

#include "util/text.hpp"

namespace commroof::bootstrap {

/// How a job's processes form groups that run side by side, each with a communicator of its own.
struct Split {
  enum class Kind : std::uint8_t { bit_and, bit_or, modulo, divide, by_node, node_pairs };
  Kind kind;
  int operand = 0;  ///< For node_pairs, this is the round.
};

/// Parses the forms of NCCL_TESTS_SPLIT, such as "MOD 8", and also "NODE" and "PAIRS 0". Throws InputError.
Split parse_split(std::string_view text);
/// Reads NCCL_TESTS_SPLIT_MASK, or else NCCL_TESTS_SPLIT.
std::optional<Split> split_from_environment();

/// Maps each process's node to its group. With N nodes, pairs need N - 1 rounds to bring every two nodes
/// together if N is even. If N is odd they need N rounds, and one node is alone in each.
std::vector<int> groups_of(const std::optional<Split>& split, const Strings& nodes);

/// False if there is one group, or if each has a node to itself and so shares no link with another.
bool groups_can_contend(const std::vector<int>& groups, const Strings& nodes);

}  // namespace commroof::bootstrap
