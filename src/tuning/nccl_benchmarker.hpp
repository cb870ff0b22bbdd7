#pragma once

#include "supervisor/bench_job.hpp"
#include "tuning/benchmarker.hpp"

namespace commroof::tuning {

/// Measures with `bench` workers, as a study does.
class NcclBenchmarker final : public Benchmarker {
 public:
  NcclBenchmarker(supervisor::JobContext context, Datatype datatype, Seconds budget)
      : context_(std::move(context)), datatype_(datatype), budget_(budget) {}

  TrialResults measure(const ProcessConfig& config, const std::vector<Trial>& trials, MeasureMode mode,
                       const std::string& name) override;
  void begin_stage(const std::string& stage) override { stage_ = stage; }
  [[nodiscard]] Seconds elapsed() const override { return clock_.elapsed(); }

 private:
  supervisor::JobContext context_;
  Datatype datatype_;
  Seconds budget_;
  Stopwatch clock_;
  std::string stage_;
  int processes_ = 0;
};

}  // namespace commroof::tuning
