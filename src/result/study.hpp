#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "result/collective.hpp"
#include "util/units.hpp"

namespace commroof {

/// This label of a run names its arm. Together with the collective, it identifies an arm of a study.
inline constexpr std::string_view kArmLabel = "arm";
/// This label holds the arm's name without its rank count.
inline constexpr std::string_view kVariantLabel = "variant";

/// This many processes allow `compare` to find a change of 20% under a drift of 8%.
inline constexpr int kUsualRepeats = 10;

/// The kind, which a study file sets as `question`, selects the report's extra tables.
enum class StudyKind : std::uint8_t { none, algorithms, scaling, latency, symmetric, stability, libraries };
constexpr std::array<std::string_view, 7> names_of(StudyKind /*tag*/) {
  return {"none", "algorithms", "scaling", "latency", "symmetric", "stability", "libraries"};
}

/// A repeat is one of the processes that a run pools. Its load is the higher of that before and after it.
struct Repeat {
  double started_s = 0;  ///< This is Unix time.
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

/// A dry run shows each arm with the commands of one round.
struct PlannedArm {
  std::string name;
  Collective collective;
  std::optional<std::string> unsupported;
  std::vector<std::string> commands{};
};

}  // namespace commroof
