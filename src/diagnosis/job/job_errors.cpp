#include "diagnosis/job/job_errors.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "catalogue/matching.hpp"
#include "util/rank_list.hpp"

namespace commroof::diagnosis {
namespace {

using catalogue::Involvement;
using catalogue::Role;
using catalogue::Signature;

/// What the processes of one incident have printed so far.
class EarlierLines {
 public:
  /// Decides whether the error is a failure of its own, or comes from a job that is already going down.
  void judge(JobError& error) const {
    const bool is_vague =
        error.row == nullptr || !error.row->names_a_cause() || error.row->place != catalogue::Place::anywhere;
    const bool is_exception = error.row != nullptr && error.row->place != catalogue::Place::anywhere;
    error.first_hand_ranks = ranks_without(error.message.ranks, is_exception ? failed_ranks_ : victims_);
    // A timeout takes minutes, so no death that is reported after it can have caused it.
    if (has_waited_ && error.kind() == Involvement::process) error.first_hand_ranks.clear();
    error.is_first_hand = !error.first_hand_ranks.empty();
    // A launcher can report a death later than the dead rank's peers do.
    if (error.message.ranks.empty())
      error.is_first_hand = !has_waited_ && !(is_vague && has_lost_peer_) && !(is_exception && has_failed_);
  }

  void add(const JobError& error) {
    const auto add_to = [&](std::vector<int>& ranks) {
      ranks.insert(ranks.end(), error.message.ranks.begin(), error.message.ranks.end());
      sort_unique(ranks);
    };
    const bool ends_the_job = error.kind() == Involvement::teardown && error.row->names_a_cause();
    has_waited_ = has_waited_ || error.kind() == Involvement::wait || ends_the_job;
    has_lost_peer_ = has_lost_peer_ || error.kind() == Involvement::peer;
    if (error.kind() == Involvement::teardown) return;
    has_failed_ = true;
    add_to(failed_ranks_);
    if (error.is_of_a_victim()) add_to(victims_);
  }

 private:
  std::vector<int> victims_;
  std::vector<int> failed_ranks_;
  bool has_waited_ = false;
  bool has_lost_peer_ = false;
  bool has_failed_ = false;
};

/// What a stored run says that rows may need, in the words of a log.
std::vector<Quote> context_lines_of(const Run& run) {
  std::vector<Quote> lines{{.text = "NCCL version " + run.library.version.value_or("")}};
  if (!run.devices.empty()) lines.push_back({.text = run.devices.front().name.value_or("")});
  for (const Transport& transport : run.transports) lines.push_back(transport.first);
  return lines;
}

class ErrorCollector {
 public:
  ErrorCollector(const FailedJob& job, const Result& result, const JobNames& names) : job_(job) {
    for (const std::size_t index : job.runs) add_run(result.runs[index]);
    for (const JobLog* log : job.logs) {
      for (const LogMessage& message : log->context) add_context(message);
      // One host's log names no other, but few hosts have more than eight GPUs.
      if (log->ranks > 8) seen_.emplace(catalogue::kSeveralHosts);
    }
    if (names.count_hosts() > 1) seen_.emplace(catalogue::kSeveralHosts);
    if (job.has_failure_in_logs()) seen_.emplace(catalogue::kAnyFailure);
    for (const Incident& incident : job.incidents) {
      for (const LogMessage& message : incident.messages) {
        see(message);
        const Signature* const row = catalogue::failure_among(rows_of(message));
        const std::string text = uppercase(message.first.text);
        if (row != nullptr && !row->names_a_cause() && row->kind < Involvement::peer &&
            (row->pattern.starts_with("NCCL") || contains(text, "CCL") || contains(text, "CUDA")))
          seen_.emplace(catalogue::kNcclFailure);
      }
    }
  }

  std::vector<JobError> collect() {
    for (const Incident& incident : job_.incidents) {
      EarlierLines earlier;
      for (const LogMessage& message : incident.messages) {
        JobError error{row_of(message), message};
        earlier.judge(error);
        earlier.add(error);
        merge(std::move(error));
      }
    }
    for (const LogMessage& message : context_) {
      const Signature* const row = row_of(message);
      if (row != nullptr && !row->needs.empty()) merge({row, message, true, message.ranks, true});
    }
    for (JobError& error : errors_) {
      LogMessage& message = error.message;
      for (auto* ranks : {&message.ranks, &message.blamed_ranks, &error.first_hand_ranks})
        sort_unique(*ranks);
      for (auto* names : {&message.hosts, &message.blamed_hosts, &message.peers}) sort_unique(*names);
    }
    return std::move(errors_);
  }

 private:
  void see(const LogMessage& message) {
    for (const Signature* row : rows_of(message)) seen_.insert(row->name);
  }

  void add_run(const Run& run) {
    if (run.nodes > 1) seen_.emplace(catalogue::kSeveralHosts);
    if (job_.is_benchmark) {
      for (const LogMessage& message : incident_of(context_lines_of(run)).messages) add_context(message);
    }
    if (find_clue(run.clues, Clue::Kind::cut_short) == nullptr || !run.points.empty()) return;
    const bool has_own_error = std::ranges::any_of(job_.incidents, [](const Incident& incident) {
      return std::ranges::any_of(incident.messages, [](const LogMessage& message) {
        const Signature* const row = catalogue::failure_among(rows_of(message));
        return row == nullptr || row->kind < Involvement::wait;
      });
    });
    const bool is_table = tool_of(run) != Tool::debug_log;
    if (is_table && !has_own_error) seen_.emplace(catalogue::kStalledTable);
    if (!is_table || (run.transports.empty() && !has_own_error)) seen_.emplace(catalogue::kStalledInit);
  }

  void add_context(const LogMessage& message) {
    constexpr double kMaxSecondsFromFailure = 3 * 3600;
    const auto rows = rows_of(message);
    const bool is_timeless =
        !message.time_s || !job_.start_s || rows.empty() || rows.front()->role == Role::context;
    if (!is_timeless && std::abs(seconds_between(*message.time_s, *job_.start_s)) > kMaxSecondsFromFailure)
      return;
    see(message);
    context_.push_back(message);
  }

  [[nodiscard]] const Signature* row_of(const LogMessage& message) const {
    for (const Signature* row : rows_of(message)) {
      if (row->role <= Role::symptom &&
          row->applies([&](std::string_view name) { return seen_.contains(name); }))
        return row;
    }
    return nullptr;
  }

  void merge(JobError error) {
    const bool is_identified_by_text = error.row == nullptr || error.row->place != catalogue::Place::anywhere;
    const auto [place, is_new] = index_.try_emplace(
        {error.row, is_identified_by_text ? without_numbers(error.message.first.text) : ""}, errors_.size());
    if (is_new) {
      errors_.push_back(std::move(error));
      return;
    }
    JobError& known = errors_[place->second];
    const auto& [from, into] = std::tie(error.message, known.message);
    const bool is_earlier = from.time_s && into.time_s && seconds_between(*into.time_s, *from.time_s) < 0;
    if (error.is_first_hand != known.is_first_hand ? error.is_first_hand : is_earlier) {
      into.first = from.first;
      into.time_s = from.time_s;
      into.frame = from.frame;
    }
    const auto append = [](auto& list, const auto& more) {
      list.insert(list.end(), more.begin(), more.end());
    };
    into.lines += from.lines;
    append(into.ranks, from.ranks);
    append(into.hosts, from.hosts);
    append(into.blamed_ranks, from.blamed_ranks);
    append(into.blamed_hosts, from.blamed_hosts);
    append(into.peers, from.peers);
    append(known.first_hand_ranks, error.first_hand_ranks);
    known.is_first_hand = known.is_first_hand || error.is_first_hand;
  }

  const FailedJob& job_;
  std::set<std::string, std::less<>> seen_;
  std::vector<LogMessage> context_;
  std::vector<JobError> errors_;
  std::map<std::pair<const Signature*, std::string>, std::size_t> index_;
};

}  // namespace

std::vector<const Signature*> rows_of(const LogMessage& message) {
  catalogue::Matches rows;
  for (const std::string& name : message.signatures) rows.push_back(catalogue::find_signature(name));
  return std::ranges::count(rows, nullptr) > 0 ? catalogue::match_line(message.first.text) : rows;
}

Explanation explanation_in(const JobError& error) {
  const bool is_named = error.row != nullptr && error.row->names_a_cause();
  const bool is_death = error.kind() == Involvement::process;
  if (error.kind() == Involvement::teardown)
    return is_named && !error.is_only_suspicious ? Explanation::reason_for_end : Explanation::aftermath;
  if (is_death && !error.is_first_hand) return Explanation::aftermath;
  if (error.row != nullptr && error.row->role == Role::cause) return Explanation::cause;
  if (error.is_only_suspicious) return is_named ? Explanation::suspicion : Explanation::aftermath;
  if (error.is_of_a_victim()) return is_named ? Explanation::victims_guess : Explanation::unexplained_error;
  return is_death || (is_named && error.is_first_hand) ? Explanation::own_error
                                                       : Explanation::unexplained_error;
}

std::vector<JobError> errors_of(const FailedJob& job, const Result& result, const JobNames& names) {
  std::vector<JobError> errors = ErrorCollector(job, result, names).collect();
  Strings replaced;
  for (const JobError& error : errors) {
    if (error.row != nullptr)
      replaced.insert(replaced.end(), error.row->replaces.begin(), error.row->replaces.end());
  }
  std::erase_if(errors, [&](const JobError& error) {
    return error.row != nullptr && std::ranges::count(replaced, error.row->name) > 0;
  });
  // A line that the catalogue does not know is NCCL's own warning, which says more than the general error
  // around it.
  std::ranges::stable_sort(errors, {}, [](const JobError& error) {
    const Explanation explanation = explanation_in(error);
    return std::tuple(explanation, explanation != Explanation::victims_guess && !error.is_first_hand,
                      error.row);
  });
  return errors;
}

Quote quote_message(const LogMessage& message, const JobNames& names) {
  std::string lead = names.describe(message.ranks, message.hosts);
  // Many messages start with their host.
  if (message.first.text.starts_with(lead + ":")) lead.clear();
  // A kernel's line keeps its own date and time.
  if (message.time_s && !catalogue::is_kernel_line(message.first.text)) {
    const auto second = static_cast<std::int64_t>(std::fmod(*message.time_s, 24 * 3600));
    lead +=
        fmt::format("{}{}{:02}:{:02}:{:02}", lead.empty() ? "" : ", ",
                    message.ranks.size() > 1 ? "from " : "at ", second / 3600, second / 60 % 60, second % 60);
  }
  return {message.first.source,
          lead.empty() ? message.first.text : fmt::format("{}: {}", lead, message.first.text)};
}

}  // namespace commroof::diagnosis
