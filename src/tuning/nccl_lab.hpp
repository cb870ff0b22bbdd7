#pragma once

#include "supervisor/arm.hpp"
#include "tuning/lab.hpp"

namespace commroof::tuning {

/// Throws MeasurementError if it is not installed.
std::string plugin_path();

/// Measures with `bench` workers, as a study does.
class NcclLab final : public Lab {
 public:
  NcclLab(supervisor::Session session, Datatype datatype, Seconds budget)
      : session_(std::move(session)), datatype_(datatype), budget_(budget) {}

  Reading measure(const Setup& setup, const std::vector<Trial>& trials, Pass pass,
                  const std::string& name) override;
  void begin_stage(const std::string& stage) override { stage_ = stage; }
  [[nodiscard]] Seconds elapsed() const override { return clock_.elapsed(); }

 private:
  supervisor::Session session_;
  Datatype datatype_;
  Seconds budget_;
  Stopwatch clock_;
  std::string stage_;
  int processes_ = 0;
};

}  // namespace commroof::tuning
