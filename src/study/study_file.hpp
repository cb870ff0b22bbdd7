#pragma once

#include "result/datatype.hpp"
#include "result/result.hpp"
#include "result/sweep.hpp"
#include "util/environment.hpp"
#include "util/text.hpp"

namespace commroof::study {

/// A shape is one value of the `ranks` axis: "all", "each", a count, or a grid of nodes and GPUs.
struct RankShape {
  enum class Kind : std::uint8_t { all, each, count, grid };
  Kind kind = Kind::all;
  int count = 0;                  ///< It counts ranks, or in a grid nodes.
  std::optional<int> per_node{};  ///< A grid uses all GPUs of a node if it is unset.
};

/// The arms are all combinations of these lists. Where a variant's list is empty, the study's applies.
struct Axes {
  std::vector<Collective> collectives{};
  std::vector<RankShape> shapes{};
  Strings libraries{};  ///< Each is PATH or NAME=PATH.
  std::vector<Launch> launches{};
  std::vector<Registration> registrations{};
  std::vector<Variable> environment{};  ///< This is no axis: every arm gets all of it.
};

/// A variant is one [[arm]] table of the file.
struct Variant {
  std::string name{};
  Axes axes{};
  std::optional<int> kernel{};  ///< This is mscclpp-test's -k.
  bool uses_own_kernel = false;
  int hidden_size = 0;  ///< This is bench's --rmsnorm.
};

struct StudyDefinition {
  StudyRecord record{};  ///< Its list of arms is still empty.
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

/// Returns the path in PATH or NAME=PATH.
std::string library_path(const std::string& entry);

/// Returns the study's TOML text.
std::optional<std::string_view> built_in_study(std::string_view name);
Strings built_in_names();

}  // namespace commroof::study
