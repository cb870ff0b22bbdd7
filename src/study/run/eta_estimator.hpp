#pragma once

#include <vector>

#include "util/clock.hpp"

namespace commroof::study {

/// Estimates the time left from the expected cost of each step, corrected by how the finished steps compared
/// with theirs.
class EtaEstimator {
 public:
  explicit EtaEstimator(std::vector<Seconds> expected_steps) : steps_(std::move(expected_steps)) {}

  void finish_step(Seconds elapsed_in_all);
  [[nodiscard]] double fraction_done() const;
  [[nodiscard]] Seconds time_left() const;

 private:
  [[nodiscard]] Seconds expected(std::size_t from, std::size_t to) const;

  std::vector<Seconds> steps_;
  std::size_t finished_ = 0;
  Seconds elapsed_{};
};

}  // namespace commroof::study
