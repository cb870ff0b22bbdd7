#pragma once

#include <map>
#include <set>
#include <unordered_set>

#include "core/result.hpp"
#include "readers/debug_line.hpp"

namespace commroof::readers {

/// What the debug lines of one job say, in bounded memory however long the log is.
class DebugFacts {
 public:
  void take(const DebugLine& line, const std::string& file, std::int64_t number);
  /// "NCCL version 2.28.9+cuda13.0", which also stands on a line of its own. False if the text has none.
  bool take_version(std::string_view text);

  [[nodiscard]] bool empty() const { return !first_line_; }
  [[nodiscard]] std::optional<std::int64_t> first_line() const { return first_line_; }
  /// Whether any line came from one of the run's processes.
  [[nodiscard]] bool belongs_to(const Run& run) const;
  /// The collective, if the lines name one alone.
  [[nodiscard]] std::optional<Collective> only_collective() const;

  /// Adds what the run does not know yet, but for the selections.
  void describe(Run& run) const;
  /// Joins selections to points by collective and size, since warm-up lines come long before their rows.
  /// Needs the run's collective and rank count.
  void attribute(Run& run) const;

 private:
  bool take_frequent(std::string_view message);
  void take_transport(const DebugLine& line, const Quote& quote);
  void take_setting(const Quote& quote);
  void take_shape(std::string_view message);
  void take_clues(const DebugLine& line, const Quote& quote);

  std::optional<std::int64_t> first_line_;
  std::map<std::string, std::set<int>, std::less<>> processes_;  ///< By host.
  std::set<Collective> collectives_;
  std::unordered_set<std::size_t> seen_selections_;
  Run facts_;
};

}  // namespace commroof::readers
