#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "plugins/tuner/override.hpp"

namespace commroof::tuner_plugin {

struct PluginRule {
  int function;  ///< As NCCL numbers its collectives.
  std::uint64_t ranks;
  std::uint64_t nodes;
  std::uint64_t from_bytes;
  std::uint64_t to_bytes;
  TunerOverride tuner_override;
};

/// All of a file's rules, or none: throws std::runtime_error with the file, the line and the cause.
std::vector<PluginRule> read_rules(const std::string& path);
std::vector<PluginRule> parse_rules(std::string_view text, const std::string& path);

}  // namespace commroof::tuner_plugin
