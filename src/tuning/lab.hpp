#pragma once

// What a search measures with. Tests put a simulation in its place.

#include "protocol/call.hpp"
#include "protocol/trial.hpp"
#include "result/result.hpp"
#include "tuning/conditions.hpp"
#include "util/clock.hpp"
#include "util/environment.hpp"
#include "util/text.hpp"

namespace commroof::tuning {

/// What holds for a whole process.
struct Setup {
  std::vector<Variable> environment{};
  Launch launch = Launch::eager;
  Registration registration = Registration::none;
};

enum class Pass : std::uint8_t { trace, rough, careful };

struct Rejection {
  TuneCandidate::Fate kind;
  std::string message;
  Failure cause{};  ///< As the workers reported it, if they did.

  /// The failure of a whole measurement, whose message starts with `context`.
  [[nodiscard]] Failure in(const std::string& context) const {
    Failure failure = cause;
    failure.message = context + message;
    return failure;
  }
};

/// What one fresh set of workers measured.
struct Reading {
  /// In the order of the trials. After a failure, the first one that is missing was under way.
  std::vector<Point> points{};
  std::optional<Rejection> failure{};
  std::vector<Run> runs{};  ///< Without points; one for each collective.
  Run logged{};             ///< What a trace showed of settings and transports.
};

class Lab {
 public:
  Lab() = default;
  Lab(const Lab&) = delete;
  Lab& operator=(const Lab&) = delete;
  virtual ~Lab() = default;

  /// The trials of a collective stand together. Throws Error only if nothing more can be measured.
  virtual Reading measure(const Setup& setup, const std::vector<Trial>& trials, Pass pass,
                          const std::string& name) = 0;
  virtual void begin_stage(const std::string& stage) = 0;
  [[nodiscard]] virtual Seconds elapsed() const = 0;
};

/// What is to be made faster, and where.
struct Goal {
  std::vector<Trial> sizes{};  ///< Unpinned; ascending within each collective.
  Setup setup{};
  Seconds budget{};
  std::vector<Lever> levers{kLevers.begin(), kLevers.end()};
  Medium medium = Medium::gpus;
  int ranks = 0;
  int nodes = 1;
  bool has_nvlink = false;  ///< Between all the GPUs of a node that are used.
  std::vector<Condition> assumed{};
};

}  // namespace commroof::tuning
