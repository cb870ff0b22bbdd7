#pragma once

#include <deque>
#include <map>

#include "readers/input/input_file.hpp"
#include "readers/nccl_log/call_log.hpp"
#include "readers/nccl_log/debug_facts.hpp"
#include "readers/nccl_tests/command_hints.hpp"
#include "timeline/timeline.hpp"

namespace commroof::readers {

inline constexpr std::size_t kMaxPointsPerFile = 2'000'000;
inline constexpr std::size_t kMaxRunsPerFile = 100'000;
inline constexpr std::size_t kMaxServingResultsPerFile = 20'000;

/// What a table's columns reveal about a collective that it does not name. Each is unset if they cannot tell.
struct ColumnHints {
  std::optional<bool> has_reduction{};
  std::optional<bool> has_root{};
  std::optional<bool> checked_in_place{};
  std::optional<Bytes> shares{};  ///< The size divided by the bytes of `count` elements.
  bool lacks_reduction_column = false;
};

/// A run as its file states it, with the hints from which `infer_run` works out the rest.
struct RunDraft {
  Run run{};
  ColumnHints columns{};
  std::optional<int> listed_ranks{};      ///< It comes from the device list, which people trim.
  std::optional<Collective> mentioned{};  ///< It comes from a command line above the table.
  std::int64_t ranks_per_process = 0;     ///< It is 0 if unknown.
  bool sizes_are_per_rank = false;
  bool is_from_own_result = false;
  std::vector<std::shared_ptr<const DebugFacts>> debug{};
};

/// What the readers found in one file. Adding more than the limits above allow throws InputError.
class ParsedFile {
 public:
  explicit ParsedFile(std::string file_name)
      : name(std::move(file_name)), topology{.source = {name}}, calls(name) {}

  /// The reference stays valid while more drafts are added.
  RunDraft& add_draft(Tool tool, std::optional<std::int64_t> line);
  void add_point(RunDraft& draft, Point point);
  void add_link_figure(LinkTest& test, LinkFigure figure);
  /// Adds to the last serving run if that has the same model, backend, URL and tool, and to `run` otherwise.
  void add_serving_point(ServingRun run, ServingPoint point);
  void require_room(std::size_t count, std::size_t max_count, const char* what,
                    std::optional<std::int64_t> line) const;
  /// Adds a note that something that looked like data was not used.
  void note_unread(std::optional<std::int64_t> line, std::string_view problem);
  [[nodiscard]] Quote quote(const InputLine& line) const;
  [[nodiscard]] bool has_topology() const {
    return !topology.gpus.empty() || !topology.nics.empty() || topology.source.line;
  }
  [[nodiscard]] bool has_measurements() const {
    return !drafts.empty() || result.created_by || !result.serving.empty() || !result.link_tests.empty() ||
           !timelines.empty();
  }
  /// Whether it holds a dump, a RAS report, or a line that may explain a failure.
  [[nodiscard]] bool has_job_evidence() const;
  /// Whether it holds rows of a benchmark, or the header of one.
  [[nodiscard]] bool has_benchmark() const;
  [[nodiscard]] bool is_empty() const {
    return !has_measurements() && !has_topology() && !has_job_evidence();
  }

  std::string name;
  std::deque<RunDraft> drafts;
  Topology topology;
  Result result;  ///< It holds everything but the runs and the topology.
  CallLog calls;
  timeline::Timelines timelines;
  CommandHints commands;
  /// The hosts on which a parallel shell's command failed, each with the line that says so.
  std::map<std::string, std::int64_t> failed_hosts;
  std::int64_t last_line = 0;              ///< The last one that is not blank.
  bool is_job_output = false;              ///< It is empty, but reads like the log of a job.
  bool should_hold_a_measurement = false;  ///< Its name is like those of files that hold one.

 private:
  std::size_t points_ = 0;
  std::size_t serving_points_ = 0;
  std::size_t unread_notes_ = 0;
  std::size_t overflow_note_ = 0;  ///< The index of the note that counts those beyond the limit.
  /// Further lines with the same problem extend the last note.
  struct {
    std::string problem;
    std::size_t note = 0;
    std::size_t length = 0;
    std::uint64_t repeats = 0;
  } last_;
};

/// Trims the text, hides its secrets, and shortens it if it is long.
Quote quote_of(Source source, std::string_view text);
/// Drops secrets, and keeps the first setting of a name.
void add_setting(Run& run, Setting setting);
/// These accept 1 to kMaxRanks.
std::optional<int> as_rank_count(std::int64_t count);
std::optional<int> parse_ranks(std::string_view text);
/// Accepts 0 to 10^15, so that no later arithmetic overflows.
std::optional<double> parse_figure(std::string_view text);
std::optional<Bytes> parse_bytes(std::string_view text);
/// Many locales print "28,45". A comma before three digits may group thousands, so that one is kept.
std::string with_decimal_points(std::string_view text);

/// The last word of an unfinished line may be incomplete.
std::string_view without_cut_word(const InputLine& line);
/// Whether a number shows the two decimals after which the tools print no more.
bool has_two_decimals(std::string_view number);

}  // namespace commroof::readers
