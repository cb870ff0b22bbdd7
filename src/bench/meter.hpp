#pragma once

#include <functional>

#include "bench/backend.hpp"
#include "bench/watchdog.hpp"
#include "job/group.hpp"
#include "stats/stopping_rule.hpp"

namespace commroof::bench {

/// nccl-tests' method: the mean of a fixed number of operations on the host's clock, averaged over ranks.
struct FixedCounts {
  int warmups = 1;
  int iterations = 20;
  int graph_launches = 1;
};

/// Times and verifies workloads. Every rank makes the same calls and gets the same answers.
class Meter {
 public:
  Meter(Backend& backend, job::Group& group, Watchdog& watchdog, Bytes capacity);

  /// Untimed, and never under a graph.
  void warm_up(Workload workload, int operations);
  /// One operation on the host's clock: a rough figure.
  Point time_once(const Workload& workload);
  Point time_fixed(const Workload& workload, const FixedCounts& counts, int checks);
  /// The median over batches, each as long as its slowest rank took.
  Point time_adaptive(const Workload& workload, const stats::StoppingRule& rule, int checks);

 private:
  struct Verdict {
    std::optional<std::uint64_t> wrong{};
    std::optional<Mismatch> first_wrong{};
    std::optional<Seconds> time{};  ///< Of the last checked operation.
  };

  template <class Body>
  auto with_batch(const Workload& workload, int operations, Body body);
  Seconds time_launches(int launches);
  Seconds slowest_single_operation(const Workload& workload);
  std::vector<double> sample_round(int operations);
  Verdict verify(const Workload& workload, int checks);
  void compare_on_all_ranks(const Operation& operation, Verdict& verdict);
  [[nodiscard]] Point make_point(const Workload& workload, Seconds time, const Verdict& verdict) const;

  Backend& backend_;
  job::Group& group_;
  Watchdog& watchdog_;
  Seat seat_;
  std::uint32_t salt_ = 0;
};

}  // namespace commroof::bench
