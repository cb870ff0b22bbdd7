#pragma once

#include <vector>

#include "plugins/tuner/override.hpp"
#include "result/collective.hpp"
#include "util/units.hpp"

namespace commroof {

/// One size under one pin, among many that a worker measures in turn.
struct Trial {
  Collective collective = Collective::all_reduce;
  Bytes bytes = 0;
  TunerOverride tuner_override{};

  bool operator==(const Trial&) const = default;
};

/// "ring:ll:4", "nccl" or "rules".
std::string describe_override(const TunerOverride& forced);

/// As `bench --trials` takes them: "all_reduce:16384:ring:ll:4,all_reduce:16384:nccl".
std::string encode_trials(const std::vector<Trial>& trials);
/// Throws InputError.
std::vector<Trial> parse_trials(const std::string& text);

}  // namespace commroof
