#pragma once

#include <optional>
#include <string>

#include "plugins/tuner/override.hpp"

namespace commroof {

/// What the library chose for an operation, spelt as in its log.
struct Choice {
  std::optional<std::string> algorithm{};
  std::optional<std::string> protocol{};
  std::optional<int> channels{};
  /// The bytes sent for each byte of data, where the library states that and the protocol's name does not.
  std::optional<double> wire_factor{};
  bool operator==(const Choice&) const = default;
};

/// Every kind of algorithm that a log can name. `TunerAlgorithm` has only those that a tuner can force.
enum class AlgorithmKind : std::uint8_t {
  unknown,
  tree,
  ring,
  collnet,
  nvls,
  nvls_tree,
  pat,
  symmetric,  ///< One of NCCL's kernels for symmetric memory.
  copy_engine,
  msccl,
  one_shot,  ///< This and the next are those of commroof's own all-reduce.
  two_shot,
};

AlgorithmKind algorithm_of(const Choice& choice);
std::optional<Protocol> protocol_of(const Choice& choice);

/// "RING LL128", or empty.
std::string describe_choice(const Choice& choice);

}  // namespace commroof
