#pragma once

#include <functional>

#include "study/study_file.hpp"
#include "supervisor/layout.hpp"

namespace commroof::study {

/// An arm is one configuration that a study measures.
struct Arm {
  std::string name{};
  std::string variant{};  ///< This is the name without the rank count.
  Collective collective = Collective::all_reduce;
  Launch launch = Launch::eager;
  Registration registration = Registration::none;
  std::vector<Variable> environment{};
  supervisor::Layout layout{};
  std::vector<SizeRange> sizes{};
  Datatype datatype = Datatype::float32;
  Placement placement = Placement::out_of_place;
  bool tails = false;
  std::optional<int> kernel{};
  int hidden_size = 0;                       ///< This is bench's --rmsnorm.
  std::optional<std::string> program{};      ///< If set, this program runs in place of `bench`.
  std::optional<std::string> unsupported{};  ///< It gives the reason, if that is known before a run.
  /// The arm that differs only in using the study's first library. Only arms of the first [[arm]] have one.
  std::optional<std::string> with_first_library{};

  [[nodiscard]] std::optional<std::string> setting(std::string_view variable) const;
};

/// The testbed is the machine and the programs that a study runs on.
struct Testbed {
  supervisor::Layout layout{};
  Strings binaries{};  ///< These folders hold nccl-tests' or mscclpp-test's programs.
  std::optional<Bytes> max_bytes{};
  std::function<Inventory(const std::string& path)> probe_library{};  ///< Throws if it cannot be loaded.
};

struct StudyPlan {
  StudyRecord record{};
  double pause_s = 0;
  std::vector<Arm> arms{};
  std::vector<Note> notes{};
};

/// Multiplies the axes. Throws InputError for a study that has too many arms, or none.
StudyPlan plan_study(const StudyDefinition& definition, const Testbed& testbed);

}  // namespace commroof::study
