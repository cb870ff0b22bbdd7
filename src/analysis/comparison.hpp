#pragma once

#include "analysis/change.hpp"
#include "core/text.hpp"

namespace commroof::analysis {

/// Something about the two sides besides their times. Unset where a side does not tell.
struct Circumstance {
  std::string name;
  std::optional<std::string> a;
  std::optional<std::string> b;
};

/// One configuration of A against its like in B.
struct SeriesComparison {
  std::string name{};
  Placement placement = Placement::out_of_place;
  int a_processes = 0;
  int b_processes = 0;
  Changes changes{};
  std::vector<Circumstance> choices{};  ///< Ranges of sizes at which the library chose differently.
};

struct Comparison {
  Direction verdict = Direction::unknown_noise;
  std::vector<SeriesComparison> series{};
  std::vector<Circumstance> circumstances{};
  Strings remarks{};
  Strings defects_of_b{};  ///< What fails a gate whatever the times are.
};

/// Throws InputError if the sides have nothing in common.
Comparison compare(const Result& a, const Result& b);

/// Why B fails a gate that lets it be that much slower; empty if it passes.
Strings gate_failures(const Comparison& comparison, double allowed);

/// "16 KiB", "1 KiB to 64 KiB".
std::string describe_range(const Change& change);

}  // namespace commroof::analysis
