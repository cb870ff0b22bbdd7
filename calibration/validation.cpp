#include "validation.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "fit.hpp"
#include "stats/quantiles.hpp"
#include "util/error.hpp"

namespace commroof::calibration {

LeftOutPairs leave_out_each_pair(const Observations& observations) {
  std::set<std::pair<std::string, std::string_view>> names;
  for (const Observation& one : observations) names.emplace(one.model, one.system->name);
  if (names.size() < 2) throw InputError("leaving a pair of model and system out takes at least two pairs.");
  LeftOutPairs pairs;
  for (const auto& name : names) {
    Observations left_out;
    Observations others;
    for (const Observation& one : observations)
      (one.model == name.first && one.system->name == name.second ? left_out : others).push_back(one);
    pairs.push_back({name.first, name.second, guesses_of(left_out, fit(others))});
  }
  return pairs;
}

Guesses guesses_of(const Observations& observations, const decode::Constants& constants) {
  Guesses guesses;
  for (const Observation& one : observations) guesses.push_back({one.tpot_ms, one.predicted_ms(constants)});
  return guesses;
}

Guesses guesses_of(const LeftOutPairs& pairs, const LeftOutPair* except) {
  Guesses guesses;
  for (const LeftOutPair& pair : pairs) {
    if (&pair != except) guesses.insert(guesses.end(), pair.guesses.begin(), pair.guesses.end());
  }
  return guesses;
}

Errors errors_of(const Guesses& guesses) {
  std::vector<double> errors;
  std::vector<double> sizes;
  for (const Guess& guess : guesses) {
    errors.push_back((guess.predicted_ms / guess.measured_ms) - 1);
    sizes.push_back(std::abs(errors.back()));
  }
  return {std::accumulate(sizes.begin(), sizes.end(), 0.0) / static_cast<double>(sizes.size()),
          stats::median(sizes), stats::median(errors)};
}

decode::Band band_of(const Guesses& guesses) {
  constexpr double kCoverage = 0.9;
  std::vector<double> ratios;
  for (const Guess& guess : guesses) ratios.push_back(guess.measured_ms / guess.predicted_ms);
  return {kCoverage, stats::quantile(ratios, (1 - kCoverage) / 2),
          stats::quantile(ratios, (1 + kCoverage) / 2)};
}

std::size_t covered_points(const LeftOutPairs& pairs, const LeftOutPair& pair) {
  const decode::Band band = band_of(guesses_of(pairs, &pair));
  return static_cast<std::size_t>(std::ranges::count_if(pair.guesses, [&](const Guess& guess) {
    return guess.measured_ms >= band.low * guess.predicted_ms &&
           guess.measured_ms <= band.high * guess.predicted_ms;
  }));
}

}  // namespace commroof::calibration
