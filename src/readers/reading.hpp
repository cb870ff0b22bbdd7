#pragma once

#include <deque>

#include "readers/lines/text_input.hpp"
#include "readers/nccl_log/debug_facts.hpp"
#include "result/result.hpp"

namespace commroof::readers {

inline constexpr std::size_t kMaxPointsPerFile = 2'000'000;
inline constexpr std::size_t kMaxRunsPerFile = 100'000;
inline constexpr std::size_t kMaxServingResultsPerFile = 20'000;

/// What a table's columns reveal about a collective that it does not name.
struct ColumnHints {
  std::optional<bool> has_reduction{};  ///< A reduction is named; unset where the layout cannot tell.
  std::optional<bool> has_root{};
  std::optional<bool> checked_in_place{};  ///< Unset if nothing was checked.
  std::optional<Bytes> shares{};           ///< Size over the bytes of `count` elements.
  bool lacks_reduction_column = false;
};

/// A run before what it leaves unsaid has been worked out.
struct Draft {
  Run run{};
  ColumnHints columns{};
  std::optional<int> listed_ranks{};      ///< By the device list, which people trim.
  std::optional<Collective> mentioned{};  ///< By a command line above the table.
  std::int64_t ranks_per_process = 0;     ///< 0 if unknown.
  bool sizes_are_per_rank = false;
  bool is_settled = false;  ///< commroof's own, with nothing to work out.
  std::vector<std::shared_ptr<const DebugFacts>> debug{};
};

/// What was found in one file.
class Reading {
 public:
  explicit Reading(std::string name) : file(std::move(name)), topology{.source = {file}} {}

  /// Throws InputError past the limits above. The reference stays valid.
  Draft& add_draft(std::string_view tool, std::optional<std::int64_t> line);
  void add_point(Draft& draft, Point point);
  /// To the last serving run, if that is like `run`.
  void add_serving_point(ServingRun run, ServingPoint point);
  /// Says that something that looked like data was not used.
  void complain(std::optional<std::int64_t> line, std::string_view problem);
  [[nodiscard]] bool has_topology() const;
  [[nodiscard]] bool has_measurements() const;
  [[nodiscard]] bool is_empty() const { return !has_measurements() && !has_topology(); }

  std::string file;
  std::deque<Draft> drafts;
  Topology topology;
  Result rest;                             ///< Notes, and all but the runs of a result of commroof's own.
  bool should_hold_a_measurement = false;  ///< By its name, and those of the files around it.

 private:
  std::size_t points_ = 0;
  std::size_t serving_points_ = 0;
  std::size_t complaints_ = 0;
  /// The last complaint, to which further lines with the same problem are added.
  struct {
    std::string problem;
    std::size_t note = 0;
    std::size_t length = 0;
    std::uint64_t repeats = 0;
  } last_;
};

/// Reads one kind of text, which may be mixed with any other.
class LineReader {
 public:
  LineReader() = default;
  LineReader(const LineReader&) = delete;
  LineReader& operator=(const LineReader&) = delete;
  virtual ~LineReader() = default;

  /// True if the line was this reader's own.
  virtual bool take(const Line& line) = 0;
  virtual void finish() {}
};

/// Trimmed, without secrets, and shortened if it is long.
Quote quote_of(const std::string& file, std::int64_t line, std::string_view text);
/// Drops secrets, and keeps the first setting of a name.
void add_setting(Run& run, Setting setting);
/// From 1 to a million.
std::optional<int> parse_ranks(std::string_view text);
/// From 0 to 10^15, so that no later arithmetic overflows.
std::optional<double> parse_figure(std::string_view text);
std::optional<Bytes> parse_bytes(std::string_view text);
/// Programs print "28,45" in many locales. A comma before three digits may group thousands, and is left
/// alone.
std::string with_decimal_points(std::string_view text);

/// The last word of an unfinished line may be incomplete.
std::string_view trusted_text(const Line& line);
/// Whether a number shows the two decimals after which the tools print no more.
bool has_two_decimals(std::string_view number);

}  // namespace commroof::readers
