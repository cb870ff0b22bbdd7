#pragma once

#include <functional>
#include <variant>

#include "bench/meter.hpp"
#include "core/record.hpp"
#include "core/sweep.hpp"

namespace commroof::bench {

/// Runs each workload once, to learn what the library chooses for it.
struct Attribution {
  std::function<Choice()> latest_choice;  ///< Called on rank 0 after each operation.
};

struct SweepPlan {
  std::vector<Launch> launches{};
  std::vector<Collective> collectives{};
  SizeRange sizes{};
  int checks = 1;
  std::variant<FixedCounts, stats::StoppingRule, Attribution> method{};
  std::vector<Setting> settings{};  ///< For the record.
};

using RecordSink = std::function<void(const Record&)>;

/// One rank's part in a sweep over launches x collectives x sizes x placements. Only rank 0 feeds the sink.
/// Returns false, on every rank, if any result was wrong.
bool run_sweep(const SweepPlan& plan, Backend& backend, job::Group& group, Watchdog& watchdog,
               const RecordSink& sink);

}  // namespace commroof::bench
