#pragma once

#include "comparison/slower_hosts.hpp"

namespace commroof::comparison {

/// One property of the two setups, such as the driver or a setting. A side that does not state it is unset.
struct SetupField {
  std::string name;
  std::optional<std::string> a;
  std::optional<std::string> b;
};

/// One configuration of A against the matching one of B, in one placement.
struct SeriesComparison {
  std::string name{};
  Placement placement = Placement::out_of_place;
  int a_processes = 0;
  int b_processes = 0;
  Direction verdict = Direction::unknown_noise;  ///< It covers the changes and the hosts.
  SweepChanges changes{};
  std::vector<HostChange> slower_hosts{};
  bool is_slower_on_every_host = false;  ///< Then listing the hosts adds nothing.
  std::vector<SetupField> choices{};     ///< The ranges in which the algorithm or protocol differs.
};

struct SweepComparison {
  Direction verdict = Direction::unknown_noise;
  std::vector<SeriesComparison> series{};  ///< Those out of place come first. Empty if the shapes differ.
  std::vector<SetupField> setup{};
  Strings remarks{};
  Strings defects_of_b{};  ///< These fail a gate whatever the times are.

  /// Returns those of all series, sorted.
  [[nodiscard]] Strings slower_hosts() const;
};

/// Throws InputError if the sides have no collective or no size in common.
SweepComparison compare(const Result& a, const Result& b);

/// Lists the library, the machine and the shape of the job on each side, and the settings that differ.
std::vector<SetupField> setup_fields_of(const Result& a, const std::vector<const Run*>& runs_of_a,
                                        const Result& b, const std::vector<const Run*>& runs_of_b);

/// "all_reduce, eager, 8 ranks, float, sum, in place".
std::string describe_with_placement(const SeriesComparison& series);

/// Keeps first occurrences in order.
void drop_repeated(Strings& items);

}  // namespace commroof::comparison
