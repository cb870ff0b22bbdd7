#pragma once

// What a search measures with. Tests put a simulation in its place.

#include "protocol/call.hpp"
#include "protocol/trial.hpp"
#include "result/result.hpp"
#include "tuning/safety_conditions.hpp"
#include "util/clock.hpp"
#include "util/environment.hpp"
#include "util/text.hpp"

namespace commroof::tuning {

/// What holds for a whole process.
struct ProcessConfig {
  std::vector<Variable> environment{};
  Launch launch = Launch::eager;
  Registration registration = Registration::none;
};

enum class MeasureMode : std::uint8_t { trace, coarse, precise };

struct CandidateFailure {
  CandidateStatus kind;
  std::string message;
  Failure cause{};  ///< As the workers reported it, if they did.

  /// The failure of a whole measurement, whose message starts with `context`.
  [[nodiscard]] Failure with_context(const std::string& context) const {
    Failure failure = cause;
    failure.message = context + message;
    return failure;
  }
};

/// What one fresh set of workers measured.
struct TrialResults {
  /// In the order of the trials. After a failure, the first one that is missing was under way.
  std::vector<Point> points{};
  std::optional<CandidateFailure> failure{};
  std::vector<Run> runs{};  ///< Without points; one for each collective.
  Run logged{};             ///< What a trace showed of settings and transports.
};

class Benchmarker {
 public:
  Benchmarker() = default;
  Benchmarker(const Benchmarker&) = delete;
  Benchmarker& operator=(const Benchmarker&) = delete;
  virtual ~Benchmarker() = default;

  /// The trials of a collective stand together. Throws Error only if nothing more can be measured.
  virtual TrialResults measure(const ProcessConfig& config, const std::vector<Trial>& trials, MeasureMode mode,
                          const std::string& name) = 0;
  virtual void begin_stage(const std::string& stage) = 0;
  [[nodiscard]] virtual Seconds elapsed() const = 0;
};

/// What is to be made faster, and where.
struct TuneTarget {
  std::vector<Trial> sizes{};  ///< Unpinned; ascending within each collective.
  ProcessConfig config{};
  Seconds budget{};
  std::vector<TuneStage> stages{kTuneStages.begin(), kTuneStages.end()};
  Medium medium = Medium::gpus;
  int ranks = 0;
  int nodes = 1;
  bool has_nvlink = false;  ///< Between all the GPUs of a node that are used.
  std::vector<Condition> assumed{};
};

}  // namespace commroof::tuning
