#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "result/collective.hpp"
#include "util/units.hpp"

namespace commroof {

/// The label with the name of a run's arm. With the collective, it tells a study's arms apart.
inline constexpr std::string_view kArmLabel = "arm";
/// The arm's name without its rank count.
inline constexpr std::string_view kVariantLabel = "variant";

/// Enough processes for `compare` to find a change of 20% under a drift of 8%.
inline constexpr int kUsualRepeats = 10;

/// Which answers a study's report gives, beyond each arm against the first.
enum class StudyKind : std::uint8_t { none, algorithms, scaling, latency, symmetric, stability, libraries };
constexpr std::array<std::string_view, 7> names_of(StudyKind /*tag*/) {
  return {"none", "algorithms", "scaling", "latency", "symmetric", "stability", "libraries"};
}

/// One of the processes that a run pools, with the machine's load just before and after it.
struct Repeat {
  double started_s = 0;  ///< Since 1970.
  std::optional<double> cpu_busy_percent{};
  std::optional<int> gpu_processes{};
};

struct ArmState {
  /// An `ineffective` arm was measured, but the library did not do what it was asked.
  enum class Status : std::uint8_t { measured, ineffective, unsupported, failed, pending };

  std::string name{};
  Collective collective = Collective::all_reduce;
  Status status = Status::pending;
  std::string remark{};
};
constexpr std::array<std::string_view, 5> names_of(ArmState::Status /*tag*/) {
  return {"measured", "ineffective", "unsupported", "failed", "pending"};
}

struct NamedSize {
  std::string name{};
  Bytes bytes = 0;
};

struct StudyRecord {
  std::string name{};
  StudyKind kind = StudyKind::none;
  int repeats = kUsualRepeats;
  std::vector<NamedSize> named_sizes{};
  std::vector<ArmState> arms{};
};

/// What a dry run shows of an arm.
struct PlannedArm {
  std::string name;
  Collective collective;
  std::optional<std::string> unsupported;
  std::vector<std::string> commands{};  ///< Of one round.
};

}  // namespace commroof
