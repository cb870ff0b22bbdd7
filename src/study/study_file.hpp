#pragma once

#include "protocol/call.hpp"
#include "result/result.hpp"
#include "result/sweep.hpp"
#include "util/environment.hpp"
#include "util/text.hpp"

namespace commroof::study {

/// How many ranks an arm has, and where.
struct RankShape {
  enum class Kind : std::uint8_t { all, each, count, grid };
  Kind kind = Kind::all;
  int count = 0;                  ///< Of ranks, or for a grid of nodes.
  std::optional<int> per_node{};  ///< In a grid; unset for all of a node's.
};

/// The lists that are multiplied into arms. A variant's empty list leaves the study's in force.
struct Axes {
  std::vector<Collective> collectives{};
  std::vector<RankShape> shapes{};
  Strings libraries{};  ///< PATH or NAME=PATH.
  std::vector<Launch> launches{};
  std::vector<Registration> registrations{};
  std::vector<Variable> environment{};  ///< No axis: all of it is set.
};

/// An [[arm]] of the file.
struct Variant {
  std::string name{};
  Axes axes{};
  std::optional<int> kernel{};  ///< Of mscclpp-test.
  bool uses_own_kernel = false;
};

struct StudyDefinition {
  StudyRecord record{};  ///< Without arms.
  std::vector<SizeRange> sizes{};
  Datatype datatype = Datatype::float32;
  Placement placement = Placement::out_of_place;
  bool tails = false;
  double pause_s = 0;
  Axes axes{};
  std::vector<Variant> variants{};
};

/// Throws InputError naming the file, the line and the cause.
StudyDefinition parse_study_file(std::string_view text, const std::string& file);

/// The text of a built-in study.
std::optional<std::string_view> built_in_study(std::string_view name);
Strings built_in_names();

}  // namespace commroof::study
