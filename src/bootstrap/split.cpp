#include "bootstrap/split.hpp"

#include <algorithm>
#include <charconv>
#include <climits>
#include <map>
#include <set>
#include <utility>

#include "util/environment.hpp"
#include "util/error.hpp"

namespace commroof::bootstrap {
namespace {

/// The circle method of round-robin tournaments. With an even count, the last node pairs with the odd one
/// out.
int partner_of(int node, int nodes, int round) {
  const int circle = nodes % 2 == 0 ? nodes - 1 : nodes;
  if (node == circle) return round % circle;
  const int partner = ((2 * (round % circle)) - node + circle) % circle;
  return partner == node && circle < nodes ? circle : partner;
}

int group_of(const Split& split, int process, int node, int nodes) {
  const auto bits = [](int number) { return static_cast<unsigned>(number); };
  switch (split.kind) {
    case Split::Kind::bit_and: return static_cast<int>(bits(process) & bits(split.operand));
    case Split::Kind::bit_or: return static_cast<int>(bits(process) | bits(split.operand));
    case Split::Kind::modulo: return process % split.operand;
    case Split::Kind::divide: return process / split.operand;
    case Split::Kind::by_node: return node;
    case Split::Kind::node_pairs: break;
  }
  return std::min(node, partner_of(node, nodes, split.operand));
}

}  // namespace

Split parse_split(std::string_view text) {
  using enum Split::Kind;
  const std::map<std::string_view, Split::Kind> operators{
      {"AND", bit_and}, {"&", bit_and},  {"OR", bit_or}, {"|", bit_or},        {"MOD", modulo},
      {"%", modulo},    {"DIV", divide}, {"/", divide},  {"PAIRS", node_pairs}};
  const std::string words = uppercase(trim(text));
  if (words == "NODE") return {by_node};
  for (const auto& [word, kind] : operators) {
    const auto operand =
        words.starts_with(word) ? parse_c_count(trim(words.substr(word.size()))) : std::nullopt;
    if (operand && (*operand > 0 || (kind != modulo && kind != divide))) return {kind, *operand};
  }
  throw InputError(
      fmt::format("'{}' is not a split such as 'AND 0x7', 'OR 7', 'MOD 8', 'DIV 8' or 'NODE'.", text));
}

std::optional<Split> split_from_environment() {
  const std::string mask = lowercase(environment_value("NCCL_TESTS_SPLIT_MASK").value_or(""));
  if (!mask.empty()) {
    const char* const end = mask.data() + mask.size();
    std::uint64_t bits = 0;
    const auto [stop, error] = std::from_chars(mask.data() + (mask.starts_with("0x") ? 2 : 0), end, bits, 16);
    if (error != std::errc{} || stop != end)
      throw InputError(fmt::format("NCCL_TESTS_SPLIT_MASK: '{}' is not a hexadecimal number.", mask));
    return Split{Split::Kind::bit_and, static_cast<int>(bits & unsigned{INT_MAX})};
  }
  const std::string text = environment_value("NCCL_TESTS_SPLIT").value_or("");
  try {
    return text.empty() ? std::nullopt : std::optional(parse_split(text));
  } catch (const InputError& error) {
    throw InputError(fmt::format("NCCL_TESTS_SPLIT: {}", error.what()));
  }
}

std::vector<int> groups_of(const std::optional<Split>& split, const Strings& nodes) {
  std::map<std::string_view, int> numbers;
  for (const std::string& node : nodes) numbers.try_emplace(node, static_cast<int>(numbers.size()));
  std::vector<int> groups(nodes.size());
  for (std::size_t i = 0; split && i < nodes.size(); ++i)
    groups[i] = group_of(*split, static_cast<int>(i), numbers[nodes[i]], static_cast<int>(numbers.size()));
  return groups;
}

bool groups_can_contend(const std::vector<int>& groups, const Strings& nodes) {
  std::set<std::pair<int, std::string_view>> places;
  for (std::size_t process = 0; process < groups.size(); ++process)
    places.emplace(groups[process], nodes[process]);
  const std::size_t group_count = std::set(groups.begin(), groups.end()).size();
  const std::size_t node_count = std::set(nodes.begin(), nodes.end()).size();
  return group_count > 1 && (places.size() != group_count || places.size() != node_count);
}

}  // namespace commroof::bootstrap
