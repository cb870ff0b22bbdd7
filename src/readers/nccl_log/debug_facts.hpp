#pragma once

#include <map>
#include <set>
#include <unordered_set>

#include "readers/nccl_log/debug_line.hpp"
#include "result/result.hpp"

namespace commroof::readers {

/// What the debug lines of one job say, in bounded memory however long the log is.
class DebugFacts {
 public:
  void take(const DebugLine& line, const std::string& file, std::int64_t number);
  /// "NCCL version 2.28.9+cuda13.0", which also stands on a line of its own. False if the text has none.
  bool take_version(std::string_view text);

  [[nodiscard]] bool empty() const { return !first_line_; }
  [[nodiscard]] bool has_error() const { return has_error_; }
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
  void take_warning(std::string_view message, const std::string& file, std::int64_t number);
  void take_transport(const DebugLine& line, const Source& source);
  void take_setting(std::string_view message, const Source& source);
  void take_shape(std::string_view message);
  void take_start_up(const DebugLine& line, const Source& source);
  void take_clues(std::string_view message, const Source& source);
  [[nodiscard]] std::optional<Quote> unfinished_start_up() const;

  std::optional<std::int64_t> first_line_;
  std::map<std::string, std::set<int>, std::less<>> processes_;  ///< By host.
  std::set<Collective> collectives_;
  std::unordered_set<std::size_t> seen_selections_;
  std::unordered_set<std::size_t> seen_warnings_;
  /// The processes, by host and pid, that began to set up a communicator and have not finished.
  std::map<std::pair<std::string, std::optional<int>>, Quote> starting_;
  std::optional<Quote> network_choice_;
  bool has_met_peers_ = false;
  bool has_error_ = false;
  Run facts_;
};

}  // namespace commroof::readers
