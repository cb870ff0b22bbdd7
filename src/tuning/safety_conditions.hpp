#pragma once

// Settings that can break a program or corrupt its data, unless something holds that a benchmark cannot see.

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

/// What must hold for the setting to be safe; nothing if it always is.
std::optional<Condition> condition_of(const Variable& setting);
/// Whether the setting needs a condition that is not among those assumed.
bool needs_unstated_condition(const Variable& setting, std::span<const Condition> assumed);

/// The setting's condition, or what it costs, in a sentence. Empty if it has neither.
std::string caution_for(const Variable& setting);

/// Without a speed-up yet. Every setting must have a condition.
ConditionalGain conditional_gain_of(std::span<const Variable> settings);

}  // namespace commroof::tuning
