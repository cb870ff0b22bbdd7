#pragma once

// Made-up sweeps for the tests of `compare`.

#include <cmath>
#include <functional>
#include <nlohmann/json.hpp>
#include <random>

#include "result/result_json.hpp"
#include "support/process.hpp"

namespace commroof::test {

/// A side of several processes, each with a sweep in both placements.
struct MadeUpSide {
  int processes = 5;
  int hosts = 1;  ///< The processes take turns on them.
  int sizes = 11;
  Bytes step = 4;
  double drift = 0.005;   ///< Whole processes have this relative standard deviation.
  double jitter = 0.002;  ///< Single times have this one as well.
  double factor = 1;
  std::function<void(Run&)> change = [](Run&) {};

  [[nodiscard]] Result measure(std::mt19937& random) const {
    std::normal_distribution<double> normal;
    Result result;
    for (int process = 0; process < processes; ++process) {
      Run run{.collective = Collective::all_reduce,
              .ranks = 4,
              .nodes = 1,
              .medium = Medium::gpus,
              .library = {"NCCL", "2.28.9"},
              .complete = true,
              .devices = {{.host = fmt::format("node{}", process % hosts),
                           .pid = static_cast<int>(random() % 4'000'000),
                           .name = "NVIDIA H100"}}};
      const double level = factor * std::exp(drift * normal(random));
      Bytes bytes = kKiB;
      for (int size = 0; size < sizes; ++size, bytes *= step) {
        for (const Placement placement : kPlacements)
          run.points.push_back({.bytes = bytes,
                                .placement = placement,
                                .time_us = (10 + (static_cast<double>(bytes) / 1e5)) * level *
                                           std::exp(jitter * normal(random))});
      }
      change(run);
      result.runs.push_back(std::move(run));
    }
    return result;
  }
};

/// Multiplies the times at the points that `applies` picks.
inline void slow_down(Run& run, double factor, const std::function<bool(const Point&)>& applies = {}) {
  for (Point& point : run.points) point.time_us *= !applies || applies(point) ? factor : 1;
}

class ComparingSides : public InFolder {
 protected:
  /// Adds a file of these runs to the side's folder.
  void add(const std::string& folder, const MadeUpSide& side) {
    write(fmt::format("{}/{:02}.json", folder, ++files_), result_to_json(side.measure(random_)));
  }

  /// Returns the JSON of a comparison with a gate of 5%, and checks that the exit code agrees with it.
  nlohmann::json gated(const std::string& sides) {
    const Outcome outcome = shell("commroof compare --json --fail-over 5% " + sides);
    auto json = nlohmann::json::parse(outcome.out);
    EXPECT_EQ(outcome.code, json.at("gate").at("passed") == true ? 0 : 1);
    return json;
  }

  std::string text_of(const std::string& sides) {
    return unwrapped(shell("commroof compare --fail-over 5% " + sides).out);
  }

 private:
  std::mt19937 random_{1};
  int files_ = 0;
};

}  // namespace commroof::test
