#pragma once

// These are the choices that a tuner can force. The plugin shares this header, and links nothing of commroof.

#include <array>
#include <cstdint>
#include <string_view>

namespace commroof {

// These three lists are in the order of NCCL's own numbers.
inline constexpr std::array<std::string_view, 5> kTunableCollectives{"broadcast", "reduce", "all_gather",
                                                                     "reduce_scatter", "all_reduce"};

enum class TunerAlgorithm : std::uint8_t { tree, ring, collnet_direct, collnet_chain, nvls, nvls_tree, pat };
constexpr std::array<std::string_view, 7> names_of(TunerAlgorithm /*tag*/) {
  return {"tree", "ring", "collnet_direct", "collnet_chain", "nvls", "nvls_tree", "pat"};
}

enum class Protocol : std::uint8_t { ll, ll128, simple };
constexpr std::array<std::string_view, 3> names_of(Protocol /*tag*/) { return {"ll", "ll128", "simple"}; }

inline constexpr int kMaxChannels = 64;

struct TunerOverride {
  enum class Kind : std::uint8_t { nccl_decides, forced, rules_decide };

  Kind kind = Kind::nccl_decides;
  TunerAlgorithm algorithm = TunerAlgorithm::ring;
  Protocol protocol = Protocol::simple;
  std::uint8_t channels = 0;  ///< This is an upper limit, and 0 leaves the count to NCCL.

  [[nodiscard]] constexpr bool is_set() const { return kind != Kind::nccl_decides; }
  bool operator==(const TunerOverride&) const = default;
};

constexpr TunerOverride force_algorithm(TunerAlgorithm algorithm, Protocol protocol, int channels) {
  return {TunerOverride::Kind::forced, algorithm, protocol, static_cast<std::uint8_t>(channels)};
}

inline constexpr const char* kPluginVariable = "NCCL_TUNER_PLUGIN";
inline constexpr const char* kRulesVariable = "NCCL_TUNER_CONFIG_FILE";
inline constexpr std::string_view kRulesHeader = "commroof-rules 1";

/// A worker calls this function of the plugin to try one override after another, in place of the rules.
inline constexpr const char* kOverrideSymbol = "commroof_tuner_override";
using OverrideFunction = void(TunerOverride);

}  // namespace commroof
