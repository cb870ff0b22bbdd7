#include "result/parts.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

namespace commroof {
namespace {

template <class Item>
void move_all(std::vector<Item>& from, std::vector<Item>& into) {
  std::ranges::move(from, std::back_inserter(into));
  from.clear();
}

struct PartRow {
  ResultPart part;
  bool is_conclusion;
  bool (*is_present)(const Result&);
  void (*merge)(Result& from, Result& into);
};

/// A list of measurements, which can be merged with those of other Results.
template <auto Member>
constexpr PartRow list_part(ResultPart part) {
  return {part, false, [](const Result& result) { return !(result.*Member).empty(); },
          [](Result& from, Result& into) { move_all(from.*Member, into.*Member); }};
}

/// An optional record that concludes something from the Result's own runs.
template <auto Member>
constexpr PartRow conclusion_part(ResultPart part) {
  return {part, true, [](const Result& result) { return (result.*Member).has_value(); },
          [](Result& from, Result& into) { into.*Member = std::exchange(from.*Member, std::nullopt); }};
}

/// Beside measurements, the logs of jobs only help to explain those that failed.
bool is_about_a_job(const Result& result) {
  const auto is_job_log = [](const Run& run) { return tool_of(run) == Tool::debug_log; };
  return (has_progress(result) || !result.job_logs.empty()) && result.serving.empty() &&
         std::ranges::all_of(result.runs, is_job_log);
}

void merge_job_evidence(Result& from, Result& into) {
  move_all(from.job_logs, into.job_logs);
  move_all(from.dumps, into.dumps);
  move_all(from.ranks_with_damaged_dumps, into.ranks_with_damaged_dumps);
  move_all(from.call_logs, into.call_logs);
  move_all(from.ras_reports, into.ras_reports);
}

constexpr std::array kPartRows{
    list_part<&Result::self_tests>(ResultPart::self_tests),
    conclusion_part<&Result::tune>(ResultPart::tune),
    conclusion_part<&Result::study>(ResultPart::study),
    list_part<&Result::jobs>(ResultPart::traced_jobs),
    PartRow{ResultPart::job_evidence, false, is_about_a_job, merge_job_evidence},
    list_part<&Result::runs>(ResultPart::sweeps),
    list_part<&Result::serving>(ResultPart::serving),
    list_part<&Result::link_tests>(ResultPart::link_tests),
};

}  // namespace

std::optional<ResultPart> main_part(const Result& result) {
  for (const PartRow& row : kPartRows) {
    if (row.is_present(result)) return row.part;
  }
  return std::nullopt;
}

bool has_conclusions(const Result& result) {
  return std::ranges::any_of(kPartRows,
                             [&](const PartRow& row) { return row.is_conclusion && row.is_present(result); });
}

void merge_results(Result& from, Result& into, bool is_only_source) {
  const bool keeps_origin = is_only_source && from.created_by;
  if (keeps_origin) {
    into.created_by = from.created_by;
    into.command = from.command;
    into.wall_time_s = from.wall_time_s;
  }
  for (const PartRow& row : kPartRows) {
    if (keeps_origin || !row.is_conclusion) row.merge(from, into);
  }
  move_all(from.notes, into.notes);
  move_all(from.failures, into.failures);
  move_all(from.hosts, into.hosts);
  move_all(from.topologies, into.topologies);
}

}  // namespace commroof
