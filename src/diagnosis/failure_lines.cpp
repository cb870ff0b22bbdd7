#include "diagnosis/failure_lines.hpp"

namespace commroof::diagnosis {

using catalogue::WarningSeverity;

std::vector<Quote> warnings_of(const Run& run, WarningSeverity severity) {
  std::vector<Quote> quotes;
  for (const Clue& clue : run.clues) {
    if (clue.kind == Clue::Kind::warning && catalogue::severity_of_warning(clue.quote.text) == severity)
      quotes.push_back(clue.quote);
  }
  return quotes;
}

/// Whether the run is known to have reached its end, so that nothing in its log can have been fatal.
static bool has_finished(const Run& run) {
  const bool has_footer = find_clue(run.clues, Clue::Kind::passed_checks) != nullptr ||
                          find_clue(run.clues, Clue::Kind::failed_checks) != nullptr;
  return run.complete && !run.points.empty() && (has_footer || !run.tool);
}

std::vector<Quote> failure_lines(const Run& run) {
  std::vector<Quote> failures;
  for (const Clue& clue : run.clues) {
    if (clue.kind == Clue::Kind::failure) failures.push_back(clue.quote);
  }
  if (has_finished(run)) return failures;
  std::vector<Quote> lines = warnings_of(run, WarningSeverity::error);
  if (const auto unknown = warnings_of(run, WarningSeverity::unknown);
      lines.empty() && !run.complete && !unknown.empty())
    lines.push_back(unknown.back());
  lines.insert(lines.end(), failures.begin(), failures.end());
  return lines;
}

}  // namespace commroof::diagnosis
