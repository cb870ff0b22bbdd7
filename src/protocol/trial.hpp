#pragma once

#include <vector>

#include "plugins/tuner/override.hpp"
#include "result/collective.hpp"
#include "util/units.hpp"

namespace commroof {

/// A trial is one message size with one tuner override. A worker measures many of them in turn.
struct Trial {
  Collective collective = Collective::all_reduce;
  Bytes bytes = 0;
  TunerOverride tuner_override{};

  bool operator==(const Trial&) const = default;
};

/// Returns "ring:ll:4", "nccl" or "rules".
std::string describe_override(const TunerOverride& forced);

/// Throws MeasurementError if the plugin is missing.
std::string tuner_plugin_path();

/// Writes the value of `bench --trials`, such as "all_reduce:16384:ring:ll:4,all_reduce:16384:nccl".
std::string encode_trials(const std::vector<Trial>& trials);
std::vector<Trial> parse_trials(const std::string& text);

}  // namespace commroof
