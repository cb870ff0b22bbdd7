#pragma once

#include "observations.hpp"

namespace commroof::calibration {

struct Guess {
  double measured_ms;
  double predicted_ms;
};
using Guesses = std::vector<Guess>;

/// The points of one model on one system, predicted by a fit that saw none of them.
struct LeftOutPair {
  std::string model;
  std::string_view system;
  Guesses guesses;
};
using LeftOutPairs = std::vector<LeftOutPair>;

LeftOutPairs leave_out_each_pair(const Observations& observations);

Guesses guesses_of(const Observations& observations, const decode::Constants& constants);
Guesses guesses_of(const LeftOutPairs& pairs, const LeftOutPair* except = nullptr);

/// Relative to the measured times.
struct Errors {
  double mean;
  double median;
  double bias;  ///< The median with its sign: above 0, the prediction is too slow.
};
Errors errors_of(const Guesses& guesses);

decode::Band band_of(const Guesses& guesses);

/// Of the pair's points, those within a band drawn from the other pairs' errors alone.
std::size_t covered_points(const LeftOutPairs& pairs, const LeftOutPair& pair);

}  // namespace commroof::calibration
