#pragma once

#include <functional>

#include "study/study_file.hpp"
#include "supervisor/layout.hpp"

namespace commroof::study {

/// One configuration of a study.
struct Arm {
  std::string name{};
  std::string variant{};  ///< The name without the rank count.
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
  std::optional<std::string> program{};      ///< The user's own, in place of `bench`.
  std::optional<std::string> unsupported{};  ///< Why, if that is known without trying.

  [[nodiscard]] std::optional<std::string> setting(std::string_view variable) const;
};

/// What a study is run on.
struct Testbed {
  supervisor::Layout layout{};
  Strings binaries{};  ///< Folders with nccl-tests' or mscclpp-test's programs.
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

/// The path of PATH or NAME=PATH.
std::string library_path(const std::string& entry);

}  // namespace commroof::study
