#pragma once

#include <numeric>
#include <vector>

#include "util/clock.hpp"

namespace commroof::study {

/// Estimates the time left from each step's expected time, scaled by how long the finished steps really took.
class EtaEstimator {
 public:
  explicit EtaEstimator(std::vector<Seconds> expected_steps) : steps_(std::move(expected_steps)) {}

  void finish_step(Seconds total_elapsed) {
    if (finished_ < steps_.size()) done_ += steps_[finished_++];
    elapsed_ = total_elapsed;
  }

  [[nodiscard]] double fraction_done() const { return finished_ == steps_.size() ? 1 : done_ / total_; }

  [[nodiscard]] Seconds time_left() const {
    // Assuming that a fifth of the job has gone to plan keeps the first steps from swinging the estimate.
    const Seconds prior = total_ / 5;
    return prior > Seconds::zero() ? (total_ - done_) * ((elapsed_ + prior) / (done_ + prior)) : Seconds{};
  }

 private:
  std::vector<Seconds> steps_;
  Seconds total_ = std::accumulate(steps_.begin(), steps_.end(), Seconds{});
  Seconds done_{};  ///< This is the expected time of the finished steps.
  std::size_t finished_ = 0;
  Seconds elapsed_{};
};

}  // namespace commroof::study
