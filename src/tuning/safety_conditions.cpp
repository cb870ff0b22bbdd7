#include "tuning/safety_conditions.hpp"

#include <algorithm>

#include "util/enum_names.hpp"
#include "util/text.hpp"

namespace commroof::tuning {
namespace {

std::string_view explain(Condition condition) {
  constexpr std::array<std::string_view, names_of(Condition{}).size()> kExplanations{
      "A communicator's graphs must never run at the same time, and no eager call on it may start while one "
      "of its graphs runs.",
      "The application must itself order all of NCCL's captured kernels on a GPU, and must not mix graphs.",
      "PCIe peer-to-peer transfers must be reliable on every machine of the job. On some machines they hang "
      "or lose data across CPUs, or without NCCL's flush.",
      "The application must call only the collectives that were measured, since others may be left without "
      "an algorithm.",
      "The application must tolerate a device synchronization whenever a buffer is registered, or it can "
      "hang."};
  return kExplanations.at(static_cast<std::size_t>(condition));
}

/// By default NCCL stays below the CPU's host bridge on some machines. The numbers are the levels' old names.
bool crosses_a_cpu(const std::string& level) {
  constexpr std::array<std::string_view, 8> kNear{"LOC", "NVL", "NVB", "PIX", "PXB", "0", "1", "2"};
  return std::ranges::find(kNear, uppercase(level)) == kNear.end();
}

/// Ring is the one algorithm that every collective has.
bool keeps_ring(const std::string& algorithms) {
  const std::string value = uppercase(algorithms);
  return std::ranges::all_of(split(value, ';'), [](std::string_view entry) {
    // An entry such as "allreduce:tree" concerns one collective, whose own algorithms it names.
    return contains(entry, ":") || contains(entry, "RING") != contains(entry, "^");
  });
}

/// Returns nothing for a setting that is always safe.
std::optional<Condition> condition_of(const Variable& setting) {
  const std::string& name = setting.name;
  // A value that is no plain number may still be one to NCCL, such as 0x0.
  const std::optional<std::int64_t> number = parse_integer(setting.value);
  if (name == "NCCL_GRAPH_MIXING_SUPPORT" && number != 1) return Condition::no_graph_mixing;
  if (name == "NCCL_GRAPH_STREAM_ORDERING" && number != 1) return Condition::ordered_graphs;
  if ((name == "NCCL_P2P_LEVEL" || name == "NCCL_NET_GDR_LEVEL") && crosses_a_cpu(setting.value))
    return Condition::reliable_pcie;
  if (name == "NCCL_GDR_FLUSH_DISABLE" && number != 0) return Condition::reliable_pcie;
  if (name == "NCCL_ALGO" && !keeps_ring(setting.value)) return Condition::same_collectives;
  if (name == "NCCL_LEGACY_CUDA_REGISTER" && number != 0) return Condition::registration_may_block;
  return std::nullopt;
}

}  // namespace

bool needs_unstated_condition(const Variable& setting, std::span<const Condition> assumed) {
  const std::optional<Condition> condition = condition_of(setting);
  return condition && std::ranges::find(assumed, *condition) == assumed.end();
}

std::string caution_for(const Variable& setting) {
  if (const std::optional<Condition> condition = condition_of(setting))
    return std::string(explain(*condition));
  if (setting.name == "NCCL_MIN_CTAS" || setting.name == "NCCL_MIN_NCHANNELS")
    return "This uses more memory for each communicator, and takes more SMs from overlapping kernels.";
  if (setting.name == "NCCL_BUFFSIZE") return "Each channel takes this much GPU memory for each peer.";
  return "";
}

ConditionalGain conditional_gain_of(std::span<const Variable> settings) {
  ConditionalGain gain;
  Strings explanations;
  for (const Variable& setting : settings) {
    const Condition condition = condition_of(setting).value();
    gain.settings.push_back(setting.assignment());
    add_unique(gain.conditions, name_of(condition));
    add_unique(explanations, explain(condition));
  }
  gain.explanation = join(explanations, " ");
  return gain;
}

}  // namespace commroof::tuning
