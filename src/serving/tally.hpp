#pragma once

#include "serving/reply.hpp"

namespace commroof::serving {

/// Sums up the replies of one measurement. A failed one is counted, and adds to no figure.
class Tally {
 public:
  /// `now` is the time since the measurement began.
  void add(const StreamedReply& reply, Seconds now);
  [[nodiscard]] ServingPoint point(int concurrency) const;

 private:
  std::vector<double> latency_ms_;
  std::vector<double> ttft_ms_;
  std::vector<double> tpot_ms_;
  std::optional<std::uint64_t> input_tokens_ = 0;  ///< Unknown once a reply has no count.
  std::optional<std::uint64_t> output_tokens_ = 0;
  Seconds last_success_{};
  std::vector<RequestFault> faults_;
};

}  // namespace commroof::serving
