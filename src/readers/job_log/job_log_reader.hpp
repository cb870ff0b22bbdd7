#pragma once

#include <deque>

#include "readers/job_log/folded_messages.hpp"
#include "readers/job_log/tracebacks.hpp"
#include "readers/job_log/watchdog_lines.hpp"
#include "readers/nccl_log/debug_line.hpp"

namespace commroof::readers {

/// A job's script often lies beside its logs, and holds the very words of the errors that it handles.
bool is_source_code(const std::string& file);

/// The time of the first of these lines that has one, unless they are from a kernel's log.
std::optional<double> first_time_in(std::string_view lines);

/// Matches the lines of one file against the catalogue, and sorts those that show a failure into incidents.
class JobLogReader {
 public:
  explicit JobLogReader(const std::string& file);

  /// A line that matches none of these need not be offered, unless `wants_next_line`.
  static Strings patterns();
  [[nodiscard]] bool wants_next_line() const { return last_error_heading_ > 0; }

  /// Returns the words that show a failure, if the line does.
  std::optional<std::string_view> read_line(const InputLine& line);
  void read_debug_line(const InputLine& line, const DebugLine& debug);
  void add_process(const Printer& process, int communicator_size);
  /// What follows is the output of another program.
  void start_another_run() { must_split_ = true; }

  /// Returns the last line if it shows a failure by being the last, as an exception does.
  std::optional<Quote> end_at(std::int64_t last_line);
  [[nodiscard]] JobLog finish() const;

 private:
  struct OpenIncident {
    Incident incident{};
    FoldedMessages messages{};
    WatchdogLines watchdog{};
    bool is_torn_down = false;
  };

  bool read_structure(const InputLine& line);
  void read_torchrun_summary(std::string_view text);
  KnownLine attribute(const InputLine& line, catalogue::Matches rows);
  /// Moves the rows of context out of the list.
  void read_context(const InputLine& line, catalogue::Matches& rows);
  /// Marks a line as no ordinary output of the program, and counts the lines since the last such one.
  void count_as_unusual(std::int64_t line);
  void add_failure(const KnownLine& line);
  [[nodiscard]] bool starts_another_incident(const KnownLine& line, std::optional<double> start_s) const;

  JobLog log_;
  ProcessTable processes_;
  Tracebacks tracebacks_;
  FoldedMessages context_;
  std::set<const catalogue::Signature*> context_seen_;
  std::deque<OpenIncident> incidents_;
  /// Healthy jobs log exceptions too, so these count only if a failure follows soon.
  std::deque<KnownLine> doubtful_exceptions_;
  std::map<std::string, std::string> host_of_address_;
  Printer summary_entry_;
  std::pair<std::string, std::int64_t> last_line_;
  std::int64_t last_error_heading_ = 0;
  std::int64_t ordinary_lines_ = 0;  ///< Since the last line that showed a failure.
  std::int64_t last_unusual_line_ = 0;
  bool must_split_ = false;
  bool is_source_code_;
};

}  // namespace commroof::readers
