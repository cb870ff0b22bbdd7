#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "plugins/tuner/override.hpp"

namespace commroof::tuner_plugin {

struct PluginRule {
  int function;  ///< This is NCCL's ncclFunc_t.
  std::uint64_t ranks;
  std::uint64_t nodes;
  std::uint64_t from_bytes;
  std::uint64_t to_bytes;
  TunerOverride tuner_override;
};

/// One bad line rejects the whole file: these throw std::runtime_error with the file, line and cause.
std::vector<PluginRule> read_rules(const std::string& path);
std::vector<PluginRule> parse_rules(std::string_view text, const std::string& path);

}  // namespace commroof::tuner_plugin
