#pragma once

#include "result/result.hpp"

namespace commroof::diagnosis {

/// All the evidence about one failure of one job. The inputs may hold several jobs, or several starts of one.
struct FailedJob {
  std::vector<Incident> incidents{};
  std::vector<const JobLog*> logs{};
  std::vector<std::size_t> runs{};  ///< The indices of the Result's runs that it cut short.
  std::vector<const RankProgress*> dumps{};
  std::vector<const RankProgress*> call_logs{};
  std::vector<RasReport> ras_reports{};
  std::optional<double> start_s{};
  std::optional<double> end_s{};
  bool is_benchmark = false;
  /// It is only in a kernel's log, on a day other than that of the job's failure, or before the job's log
  /// begins.
  bool is_of_another_day = false;

  /// Whether a log shows that it failed. Dumps and reports are also made of jobs that are well.
  [[nodiscard]] bool has_failure_in_logs() const { return !incidents.empty() || !runs.empty(); }
};

/// The latest failure comes first.
std::vector<FailedJob> find_failed_jobs(const Result& result);

/// Matches lines that were not read as a job's log, such as those of a stored result, against the catalogue.
Incident incident_of(const std::vector<Quote>& lines);

}  // namespace commroof::diagnosis
