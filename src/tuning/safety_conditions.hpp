#pragma once

// Some settings break a program or corrupt its data, unless a condition holds that no benchmark can check.

#include <array>
#include <cstdint>
#include <span>

#include "result/tune.hpp"
#include "util/environment.hpp"

namespace commroof::tuning {

enum class Condition : std::uint8_t {
  no_graph_mixing,
  ordered_graphs,
  reliable_pcie,
  same_collectives,
  registration_may_block
};
constexpr std::array<std::string_view, 5> names_of(Condition /*tag*/) {
  return {"no-graph-mixing", "ordered-graphs", "reliable-pcie", "same-collectives", "registration-may-block"};
}

bool needs_unstated_condition(const Variable& setting, std::span<const Condition> assumed);

/// Returns a sentence with the setting's condition or its cost, or an empty string if it has neither.
std::string caution_for(const Variable& setting);

/// Leaves the speedup unset. Every setting must have a condition.
ConditionalGain conditional_gain_of(std::span<const Variable> settings);

}  // namespace commroof::tuning
