// Decides which logs, stretches of logs and dumps belong to the same failure.

#include "diagnosis/job/failed_job.hpp"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "catalogue/matching.hpp"
#include "diagnosis/failure_lines.hpp"
#include "util/rank_list.hpp"
#include "util/regex.hpp"

namespace commroof::diagnosis {
namespace {

constexpr double kMaxSecondsWithinFailure = 3 * 3600;

/// An incident, or a run that stopped without a word.
struct Piece {
  std::string file{};
  std::optional<Incident> incident{};
  std::vector<std::size_t> runs{};
  std::optional<std::size_t> benchmark{};  ///< The run whose table it lies in.
  bool was_survived = false;               ///< It lies in a table that reached its end.
};

class Pieces {
 public:
  explicit Pieces(const Result& result) {
    for (const JobLog& log : result.job_logs) {
      for (const Incident& incident : log.incidents) {
        by_last_line_[{log.file, incident.last_line}] = pieces_.size();
        pieces_.push_back({log.file, incident});
      }
    }
    for (std::size_t index = 0; index < result.runs.size(); ++index) add_run(result.runs[index], index);
    std::erase_if(pieces_, [](const Piece& piece) { return piece.was_survived && piece.runs.empty(); });
  }

  std::vector<Piece> release() && { return std::move(pieces_); }

 private:
  Piece* at(const Source& source) {
    const auto place = by_last_line_.lower_bound({source.file, source.line.value_or(0)});
    if (place == by_last_line_.end() || place->first.first != source.file) return nullptr;
    Piece& piece = pieces_[place->second];
    return piece.incident->first_line <= source.line ? &piece : nullptr;
  }

  void add_run(const Run& run, std::size_t index) {
    const std::vector<Quote> lines = failure_lines(run);
    const bool has_failed = !lines.empty() || find_clue(run.clues, Clue::Kind::cut_short) != nullptr;
    const auto benchmark = tool_of(run) == Tool::debug_log ? std::nullopt : std::optional(index);
    for (const Quote& error : warnings_of(run, catalogue::WarningSeverity::error)) {
      if (Piece* const piece = at(error.source); piece != nullptr && !has_failed) piece->was_survived = true;
    }
    std::vector<Quote> unread;
    bool is_placed = false;
    for (const Quote& line : lines) {
      Piece* const piece = at(line.source);
      if (piece == nullptr) unread.push_back(line);
      if (piece == nullptr || std::ranges::count(piece->runs, index) > 0) continue;
      piece->runs.push_back(index);
      if (!piece->benchmark) piece->benchmark = benchmark;
      is_placed = true;
    }
    if (has_failed && (!is_placed || !unread.empty()))
      pieces_.push_back({run.source.value_or(Source{}).file,
                         unread.empty() ? std::nullopt : std::optional(incident_of(unread)),
                         {index},
                         benchmark});
  }

  std::vector<Piece> pieces_;
  std::map<std::pair<std::string, std::int64_t>, std::size_t> by_last_line_;
};

/// A job while pieces are added to it.
struct OpenJob {
  FailedJob job{};
  std::optional<std::size_t> benchmark{};
  std::set<std::string> files{};
  std::set<std::string> stems{};  ///< job.out and job.err have the same.
  std::set<int> ranks{};
  std::set<std::pair<int, std::string>> messages{};  ///< Each rank's signatures.
};

std::string stem_of(const std::string& file) {
  return std::filesystem::path(file).replace_extension().string();
}

/// A rank can go on reporting the end of a job for many minutes, but it fails only once.
bool starts_a_failure(const Incident& incident, const LogMessage& message) {
  const catalogue::Signature* const first = catalogue::first_signature(message.signatures);
  if (first == nullptr) return true;
  return first->kind != catalogue::Involvement::teardown &&
         (first->kind != catalogue::Involvement::wait || !incident.timeouts.empty());
}

bool is_of_the_kernel(const Incident& incident) {
  return std::ranges::all_of(incident.messages, [](const LogMessage& message) {
    return catalogue::is_kernel_line(message.first.text);
  });
}

bool starts_with_own_exception(const Incident& incident) {
  const catalogue::Signature* const row =
      incident.messages.empty() ? nullptr : catalogue::first_signature(incident.messages.front().signatures);
  return row != nullptr && row->id == "application-error";
}

/// The time between two jobs or incidents. It is negative if they overlap, and unknown if one has no times.
std::optional<double> seconds_apart(const auto& a, const auto& b) {
  if (!a.start_s || !a.end_s || !b.start_s || !b.end_s) return std::nullopt;
  return std::max(seconds_between(*a.end_s, *b.start_s), seconds_between(*b.end_s, *a.start_s));
}

/// A kernel's log covers weeks, and everything else that ran on the host. `gap_s` is unknown without times.
bool is_unrelated_to_kernel_log(const FailedJob& job, const Incident& incident, std::optional<double> gap_s) {
  constexpr double kMaxSecondsFromKernelLine = 1800;
  const bool is_kernels = is_of_the_kernel(incident);
  if (job.incidents.empty() || is_kernels == is_of_the_kernel(job.incidents.front())) return false;
  if (starts_with_own_exception(is_kernels ? job.incidents.front() : incident))
    return !gap_s || gap_s > kQuietSeconds;
  return gap_s > kMaxSecondsFromKernelLine;
}

bool is_another_failure(const OpenJob& open, const Piece& piece) {
  if (!piece.incident) return false;
  const Incident& incident = *piece.incident;
  const FailedJob& job = open.job;
  const std::optional<double> gap_s = seconds_apart(job, incident);
  const bool is_timed = gap_s.has_value();
  const bool shares_file = open.files.contains(piece.file);
  if (gap_s > kMaxSecondsWithinFailure || is_unrelated_to_kernel_log(job, incident, gap_s)) return true;
  if (is_timed ? gap_s <= kQuietSeconds : open.stems.contains(stem_of(piece.file))) return false;
  return std::ranges::any_of(incident.messages, [&](const LogMessage& message) {
    const auto failed_before = [&](int rank) {
      return is_timed
                 ? open.ranks.contains(rank)
                 : !message.signatures.empty() && open.messages.contains({rank, message.signatures.front()});
    };
    return starts_a_failure(incident, message) &&
           (message.ranks.empty() ? shares_file : std::ranges::any_of(message.ranks, failed_before));
  });
}

void add_piece(OpenJob& open, Piece piece) {
  FailedJob& job = open.job;
  if (piece.benchmark) open.benchmark = piece.benchmark;
  job.is_benchmark = open.benchmark.has_value();
  open.files.insert(piece.file);
  open.stems.insert(stem_of(piece.file));
  job.runs.insert(job.runs.end(), piece.runs.begin(), piece.runs.end());
  if (!piece.incident) return;
  const Incident& incident = job.incidents.emplace_back(std::move(*piece.incident));
  for (const LogMessage& message : incident.messages) {
    open.ranks.insert(message.ranks.begin(), message.ranks.end());
    for (const int rank : message.signatures.empty() ? std::vector<int>() : message.ranks)
      open.messages.emplace(rank, message.signatures.front());
  }
  if (!incident.start_s || !incident.end_s) return;
  if (!job.start_s || seconds_between(*job.start_s, *incident.start_s) < 0) job.start_s = incident.start_s;
  if (!job.end_s || seconds_between(*job.end_s, *incident.end_s) > 0) job.end_s = incident.end_s;
}

/// In a folder of benchmarks, each file is a test of its own.
bool holds_separate_tests(const Result& result) {
  std::set<std::string> files;
  for (const Run& run : result.runs) {
    if (tool_of(run) != Tool::debug_log) files.insert(run.source.value_or(Source{}).file);
  }
  return files.size() > 1;
}

std::vector<OpenJob> join_pieces(std::vector<Piece> pieces, bool are_separate_tests) {
  constexpr std::size_t kMaxJobsTried = 16;
  std::vector<OpenJob> jobs;
  std::map<std::size_t, std::size_t> job_of_benchmark;
  for (Piece& piece : pieces) {
    std::optional<std::size_t> chosen;
    if (const auto known = job_of_benchmark.find(piece.benchmark.value_or(SIZE_MAX));
        known != job_of_benchmark.end())
      chosen = known->second;
    for (std::size_t i = jobs.size(); !chosen && i > jobs.size() - std::min(jobs.size(), kMaxJobsTried);
         --i) {
      const OpenJob& open = jobs[i - 1];
      const bool is_other_test = (piece.benchmark && open.benchmark) ||
                                 (are_separate_tests && !open.stems.contains(stem_of(piece.file)));
      if (!is_other_test && !is_another_failure(open, piece)) chosen = i - 1;
    }
    if (!chosen) jobs.emplace_back();
    if (piece.benchmark) job_of_benchmark[*piece.benchmark] = chosen.value_or(jobs.size() - 1);
    add_piece(jobs[chosen.value_or(jobs.size() - 1)], std::move(piece));
  }
  return jobs;
}

/// Records are of one job unless two have the same rank. Those whose names differ only by the rank stay
/// together.
std::vector<std::vector<const RankProgress*>> split_by_job(const std::vector<RankProgress>& records,
                                                           bool has_file_per_rank) {
  static const Regex kLastNumber(R"(\d+([^\d/]*)$)");
  std::map<std::string, std::vector<const RankProgress*>> batches;
  for (const RankProgress& record : records)
    batches[has_file_per_rank ? kLastNumber.replace_all(record.source.file, R"(\1)") : record.source.file]
        .push_back(&record);
  std::vector<std::vector<const RankProgress*>> jobs;
  std::vector<std::set<std::optional<int>>> ranks;
  for (const auto& [name, batch] : batches) {
    const auto has_none_of_batch = [&batch = batch](const std::set<std::optional<int>>& known) {
      return std::ranges::none_of(
          batch, [&](const RankProgress* record) { return record->rank && known.contains(record->rank); });
    };
    const auto index =
        static_cast<std::size_t>(std::ranges::find_if(ranks, has_none_of_batch) - ranks.begin());
    jobs.resize(std::max(jobs.size(), index + 1));
    ranks.resize(jobs.size());
    for (const RankProgress* record : batch) {
      if (ranks[index].insert(record->rank).second || !record->rank) jobs[index].push_back(record);
    }
  }
  const auto last_call = [](const std::vector<const RankProgress*>& job) {
    return job.front()->last_call_unix_s;
  };
  std::ranges::stable_sort(jobs, std::greater{}, last_call);
  return jobs;
}

/// A restart overwrites the dumps, so the newest set belongs to the latest failure.
void add_progress(const Result& result, std::vector<FailedJob>& jobs) {
  const auto distribute = [&](std::vector<std::vector<const RankProgress*>> sets,
                              std::vector<const RankProgress*> FailedJob::* member) {
    for (std::size_t i = 0; i < sets.size(); ++i)
      (i == 0 ? jobs.front() : jobs.emplace_back()).*member = std::move(sets[i]);
  };
  distribute(split_by_job(result.dumps, true), &FailedJob::dumps);
  distribute(split_by_job(result.call_logs, false), &FailedJob::call_logs);
  jobs.front().ras_reports = result.ras_reports;
}

bool is_only_in_kernel_log(const FailedJob& job) {
  return !job.incidents.empty() && std::ranges::all_of(job.incidents, is_of_the_kernel);
}

/// The margin of a day allows for logs in different time zones.
void mark_those_of_other_days(const Result& result, std::vector<FailedJob>& jobs) {
  constexpr double kDaySeconds = 24 * 3600;
  std::vector<const FailedJob*> logged;
  for (const FailedJob& job : jobs) {
    if (job.has_failure_in_logs() && !is_only_in_kernel_log(job)) logged.push_back(&job);
  }
  std::optional<double> first_line_s;
  for (const JobLog& log : result.job_logs) {
    if (log.start_s && (!first_line_s || seconds_between(*first_line_s, *log.start_s) < 0))
      first_line_s = log.start_s;
  }
  for (FailedJob& job : jobs) {
    if (!job.start_s || !job.end_s || !is_only_in_kernel_log(job)) continue;
    const auto is_far = [&](const FailedJob* other) { return seconds_apart(job, *other) > kDaySeconds; };
    job.is_of_another_day = logged.empty()
                                ? first_line_s && seconds_between(*job.end_s, *first_line_s) > kDaySeconds
                                : std::ranges::all_of(logged, is_far);
  }
}

/// Dumps, and runs that stopped without a word, show a failure that no line of another day explains.
void separate_from_other_days(const Result& result, std::vector<FailedJob>& jobs) {
  FailedJob silent;
  for (FailedJob& job : jobs) {
    if (!job.is_of_another_day) continue;
    const auto stopped = std::ranges::stable_partition(
        job.runs, [&](std::size_t index) { return !failure_lines(result.runs[index]).empty(); });
    if (stopped.empty() && &job != &jobs.front()) continue;
    silent.logs.insert(silent.logs.end(), job.logs.begin(), job.logs.end());
    silent.runs.insert(silent.runs.end(), stopped.begin(), stopped.end());
    silent.is_benchmark = silent.is_benchmark || job.is_benchmark;
    job.runs.erase(stopped.begin(), stopped.end());
  }
  if (!silent.runs.empty() || (jobs.front().is_of_another_day && has_progress(result)))
    jobs.insert(jobs.begin(), std::move(silent));
}

}  // namespace

Incident incident_of(const std::vector<Quote>& lines) {
  Incident incident;
  for (const Quote& line : lines) {
    LogMessage& message = incident.messages.emplace_back(LogMessage{.first = line});
    for (const catalogue::Signature* row : catalogue::match_line(line.text))
      message.signatures.push_back(row->name);
  }
  return incident;
}

std::vector<FailedJob> find_failed_jobs(const Result& result) {
  const bool are_separate_tests = holds_separate_tests(result);
  std::vector<OpenJob> open = join_pieces(Pieces(result).release(), are_separate_tests);
  if (open.empty() && !has_progress(result)) return {};
  if (open.empty()) open.emplace_back();
  if (!are_separate_tests) {
    // Without times, a later stretch of a file is the later failure.
    std::ranges::reverse(open);
    const double reference_s = open.front().job.end_s.value_or(0);
    const auto time_of = [&](const OpenJob& each) {
      return seconds_between(reference_s, each.job.end_s.value_or(reference_s));
    };
    if (std::ranges::any_of(open, [](const OpenJob& each) { return each.benchmark.has_value(); })) {
      std::ranges::reverse(open);
    } else {
      std::ranges::stable_sort(open, std::greater{}, time_of);
      std::ranges::stable_partition(open,
                                    [](const OpenJob& each) { return !is_only_in_kernel_log(each.job); });
    }
  }

  std::multimap<std::string, OpenJob*> by_file;
  for (OpenJob& each : open) {
    for (const std::string& file : each.files) by_file.emplace(file, &each);
  }
  for (const JobLog& log : result.job_logs) {
    const auto [first, last] = by_file.equal_range(log.file);
    for (auto job = first; job != last; ++job) job->second->job.logs.push_back(&log);
    // The log of a rank that printed no error may hold the line that explains the others'.
    if (first == last && !are_separate_tests) open.front().job.logs.push_back(&log);
  }
  std::vector<FailedJob> jobs;
  jobs.reserve(open.size());
  for (OpenJob& each : open) {
    sort_unique(each.job.runs);
    jobs.push_back(std::move(each.job));
  }
  mark_those_of_other_days(result, jobs);
  separate_from_other_days(result, jobs);
  add_progress(result, jobs);
  return jobs;
}

}  // namespace commroof::diagnosis
