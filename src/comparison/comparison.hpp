#pragma once

#include "comparison/change.hpp"
#include "comparison/slower_hosts.hpp"
#include "util/text.hpp"

namespace commroof::comparison {

/// Something about the two sides besides their times. Unset where a side does not tell.
struct Circumstance {
  std::string name;
  std::optional<std::string> a;
  std::optional<std::string> b;
};

/// One configuration of A against its like in B, in one placement.
struct SeriesComparison {
  std::string name{};
  Placement placement = Placement::out_of_place;
  int a_processes = 0;
  int b_processes = 0;
  Direction verdict = Direction::unknown_noise;  ///< Of the changes and the hosts together.
  SweepChanges changes{};
  std::vector<HostChange> slower_hosts{};
  bool is_slower_on_every_host = false;  ///< Then the hosts say nothing that the changes do not.
  std::vector<Circumstance> choices{};   ///< Ranges of sizes at which the library chose differently.
};

struct Comparison {
  Direction verdict = Direction::unknown_noise;
  std::vector<SeriesComparison> series{};  ///< Those out of place come first. Empty if the shapes differ.
  std::vector<Circumstance> circumstances{};
  Strings remarks{};
  Strings defects_of_b{};  ///< What fails a gate whatever the times are.

  /// Of all series, sorted.
  [[nodiscard]] Strings slower_hosts() const;
};

/// Throws InputError if the sides have no collective or no size in common.
Comparison compare(const Result& a, const Result& b);

/// "all_reduce, eager, 8 ranks, float, sum, in place".
std::string describe_with_placement(const SeriesComparison& series);

/// Keeps first occurrences in order.
void drop_repeated(Strings& sentences);

}  // namespace commroof::comparison
