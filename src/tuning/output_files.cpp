#include "tuning/output_files.hpp"

#include <cmath>

namespace commroof::tuning {

std::vector<TuneRule> rules_of(const std::vector<Trial>& sizes, const std::vector<TunerOverride>& overrides) {
  const auto between = [](Bytes low, Bytes high) {
    return static_cast<Bytes>(std::sqrt(static_cast<double>(low) * static_cast<double>(high)));
  };
  std::vector<TuneRule> rules;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    if (overrides[i].kind != TunerOverride::Kind::forced) continue;
    const auto [collective, bytes, unused] = sizes[i];
    const bool has_smaller = i > 0 && sizes[i - 1].collective == collective;
    const bool has_larger = i + 1 < sizes.size() && sizes[i + 1].collective == collective;
    const Bytes from = has_smaller ? between(std::max(sizes[i - 1].bytes, bytes / 2), bytes) + 1 : bytes;
    const Bytes to = has_larger ? between(bytes, std::min(sizes[i + 1].bytes, 2 * bytes)) : bytes;
    if (has_smaller && overrides[i - 1] == overrides[i] && rules.back().to_bytes + 1 == from) {
      rules.back().to_bytes = to;
    } else {
      rules.push_back(
          {collective, from, to, overrides[i].algorithm, overrides[i].protocol, overrides[i].channels});
    }
  }
  return rules;
}

std::string render_rules(const std::vector<TuneRule>& rules, int ranks, int nodes) {
  constexpr std::string_view kRow = "{:<14} {:>5} {:>5} {:>11} {:>11}  {:<14} {:<8} {:>8}\n";
  std::string text = fmt::format(
      "{}\n# libnccl-tuner-commroof.so applies these rules. Every rank must read the same file.\n",
      kRulesHeader);
  text +=
      fmt::format(kRow, "# collective", "ranks", "nodes", "from", "to", "algorithm", "protocol", "channels");
  for (const TuneRule& rule : rules) {
    text += fmt::format(kRow, name_of(rule.collective), ranks, nodes, rule.from_bytes, rule.to_bytes,
                        name_of(rule.algorithm), name_of(rule.protocol), rule.channels);
  }
  return text;
}

std::string render_environment(const std::vector<RecommendedVariable>& settings,
                               const std::vector<ConditionalGain>& conditional) {
  std::string text =
      settings.empty()
          ? "# Keep NCCL's defaults: commroof tune confirmed no safe speedup.\n"
          : "# commroof tune wrote this file. Source it on every host before the application starts.\n";
  for (const auto& [variable, condition] : settings) {
    if (!condition.empty()) text += fmt::format("# {}\n", condition);
    text += fmt::format("export {}={}\n", variable.name, shell_command({variable.value}));
  }
  for (const ConditionalGain& gain : conditional) {
    if (!gain.speedup || !gain.speedup->is_gain()) continue;
    text += fmt::format(
        "\n# The following is faster, but is disabled because it is not always safe.\n# {}\n# If that holds, "
        "tune again with --assume {}.\n",
        gain.explanation, join(gain.conditions, ","));
    for (const std::string& setting : gain.settings) text += fmt::format("# export {}\n", setting);
  }
  return text;
}

}  // namespace commroof::tuning
