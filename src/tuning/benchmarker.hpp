#pragma once

// The search measures only through a Benchmarker, so that tests can replace NCCL with a simulation.

#include "protocol/trial.hpp"
#include "result/datatype.hpp"
#include "result/result.hpp"
#include "tuning/safety_conditions.hpp"
#include "util/clock.hpp"
#include "util/text.hpp"

namespace commroof::tuning {

/// These settings cannot change within a process, unlike a tuner override.
struct ProcessConfig {
  std::vector<Variable> environment{};
  Launch launch = Launch::eager;
  Registration registration = Registration::none;

  [[nodiscard]] ProcessConfig with(const std::vector<Variable>& variables) const {
    ProcessConfig config = *this;
    config.environment.insert(config.environment.end(), variables.begin(), variables.end());
    return config;
  }
};

/// A trace runs each trial once, untimed, to read from NCCL's log which algorithm it uses.
enum class MeasureMode : std::uint8_t { trace, coarse, precise };

struct CandidateFailure {
  CandidateStatus kind;
  std::string message;
  Failure cause{};  ///< This is the workers' own report, if they made one.

  [[nodiscard]] Failure with_context(const std::string& context) const {
    Failure failure = cause;
    failure.message = context + message;
    return failure;
  }
};

struct TrialResults {
  /// The points are in the order of the trials. After a failure, the first missing one is to blame.
  std::vector<Point> points{};
  std::optional<CandidateFailure> failure{};
  std::vector<Run> runs{};  ///< There is one for each collective, without its points.
  Run logged{};             ///< It holds the settings and transports that a trace showed.
};

class Benchmarker {
 public:
  Benchmarker() = default;
  Benchmarker(const Benchmarker&) = delete;
  Benchmarker& operator=(const Benchmarker&) = delete;
  virtual ~Benchmarker() = default;

  /// Runs the trials, grouped by collective, in fresh processes. Throws only if nothing more can be measured.
  virtual TrialResults measure(const ProcessConfig& config, const std::vector<Trial>& trials,
                               MeasureMode mode, const std::string& name) = 0;
  virtual void begin_stage(const std::string& stage) = 0;
  [[nodiscard]] virtual Seconds elapsed() const = 0;
};

/// The target is the workload to speed up, the machine that it runs on, and the limits of the search.
struct TuneTarget {
  std::vector<Trial> sizes{};  ///< They have no overrides, and ascend within each collective.
  ProcessConfig config{};
  Seconds budget{};
  std::vector<TuneStage> stages{kTuneStages.begin(), kTuneStages.end()};
  Medium medium = Medium::gpus;
  int ranks = 0;
  int nodes = 1;
  bool has_nvlink = false;  ///< It must join all the GPUs that are used on a node.
  std::vector<Condition> assumed{};
  std::vector<TunedCall> mix{};  ///< A job's use of each of the sizes. Without it, all weigh the same.
};

}  // namespace commroof::tuning
