#pragma once

#include "decode/prediction.hpp"
#include "decode/published.hpp"

namespace commroof::calibration {

/// A measured time per token, with all that the prediction needs beside its constants.
struct Observation {
  std::string model;
  const decode::System* system;
  decode::Engine engine;
  decode::Load load;
  decode::Work work;
  decode::Communication communication;
  double tpot_ms;

  [[nodiscard]] double predicted_ms(const decode::Constants& constants) const {
    return decode::predict(work, *system, engine, load, communication, constants).total_ms();
  }
};
using Observations = std::vector<Observation>;

/// From points.tsv. A row's model is NAME.json in `models`.
Observations read_observations(const std::string& path, const std::string& models,
                               std::span<const decode::PublishedTimes> table);

}  // namespace commroof::calibration
