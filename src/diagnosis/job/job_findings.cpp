// Weighs a job's errors against what its ranks' progress shows, and separates the first failure from the
// rest.

#include "diagnosis/job/job_findings.hpp"

#include <algorithm>

#include "catalogue/matching.hpp"
#include "diagnosis/job/hang_findings.hpp"
#include "util/enum_names.hpp"
#include "util/rank_list.hpp"

namespace commroof::diagnosis {
namespace {

using catalogue::Involvement;
using Strength = HangFinding::Strength;

constexpr std::size_t kMaxErrorsQuoted = 4;

std::string advice_on_stall(const Run& run) {
  if (tool_of(run) == Tool::debug_log)
    return "Check that every rank started, and that the hosts can reach each other on the interface in the "
           "log's Bootstrap line. NCCL_SOCKET_IFNAME chooses another.";
  return run.points.empty() && !run.devices.empty()
             ? "A hang before the first row often means that ACS or an IOMMU blocks peer-to-peer traffic."
             : "";
}

Finding stops_without_an_error(const Run& run) {
  if (tool_of(run) == Tool::debug_log)
    return {
        .message = "NCCL began to set up a communicator and never finished, unless the log was cut there.",
        .remedy = advice_on_stall(run)};
  return {.message =
              "The run stops early without an error message. Either it hung or was killed, or the file was "
              "cut short.",
          .remedy = std::string(trim("Check that the file is complete and that it includes standard error. " +
                                     advice_on_stall(run)))};
}

class JobExplainer {
 public:
  JobExplainer(const FailedJob& job, const Result& result)
      : job_(job),
        result_(result),
        names_(job, result),
        errors_(errors_of(job, result, names_)),
        is_used_(errors_.size()),
        hang_(explain_hang(job, result, names_)) {}

  Findings explain() {
    const Explanation best = errors_.empty() ? Explanation::aftermath : explanation_in(errors_.front());
    const Strength strength = hang_ ? hang_->strength : Strength::no_culprit;
    // The comparison of the ranks' calls says more than a line which only reports that they differ.
    const bool hang_says_more = hang_ && !errors_.empty() && errors_.front().kind() == Involvement::witness &&
                                hang_->strength == Strength::proven &&
                                errors_.front().row->id == id_of(hang_->finding);
    if (hang_says_more) {
      is_used_.front() = true;
      add_hang();
    } else if (best <= Explanation::own_error) {
      explain_own_errors(best);
    } else if (hang_ && hang_->finding.level != Level::info &&
               (strength < Strength::weak || best > Explanation::victims_guess)) {
      add_hang();
    } else if (!errors_.empty()) {
      findings_.push_back(finding_from(0));
    } else if (hang_) {
      findings_.push_back(hang_->finding);
    }
    add_consequences();
    note_later_output();
    set_aside_if_past();
    return std::move(findings_);
  }

 private:
  /// A rank that died for reasons of its own is first named as the one that the others missed.
  void explain_own_errors(Explanation best) {
    const JobError& first = errors_.front();
    const bool is_death = first.kind() == Involvement::process;
    const bool hang_agrees = hang_ && hang_->strength != Strength::no_culprit &&
                             (hang_->strength == Strength::proven ||
                              (first.first_hand_ranks.empty()
                                   ? hang_->strength == Strength::by_silence
                                   : ranks_without(first.first_hand_ranks, hang_->finding.ranks).empty()));
    const auto victim = std::ranges::find_if(errors_, [&](const JobError& error) {
      return error.kind() == Involvement::peer &&
             (error.message.ranks.empty() ||
              !ranks_without(error.message.ranks, first.first_hand_ranks).empty());
    });
    if (is_death && victim != errors_.end()) {
      add_peer_exited(first, static_cast<std::size_t>(victim - errors_.begin()));
    } else if (is_death && hang_agrees) {
      blame_absence_on(first);
      add_hang();
    }
    for (std::size_t i = 0; i < errors_.size() && explanation_in(errors_[i]) == best; ++i) {
      // Symptoms are guesses, of which only the best is worth giving.
      if (!is_used_[i] && (i == 0 || best == Explanation::cause)) findings_.push_back(finding_from(i));
    }
    if (!is_death && hang_agrees) add_hang();
  }

  /// A launcher ends the other ranks on a dead rank's host, and those are then missing too.
  void blame_absence_on(const JobError& death) {
    Finding& finding = hang_->finding;
    const std::vector<int>& dead = death.first_hand_ranks;
    const bool explains_all = dead == finding.ranks || (hang_->strength != Strength::proven &&
                                                        ranks_without(dead, finding.ranks).empty());
    if (hang_->absence.empty() || dead.empty() || !explains_all) return;
    finding.ranks = dead;
    finding.hosts = names_.hosts_of(dead, {});
    finding.message = fmt::format("{} failed first. {}", as_sentence(names_.describe(dead)), hang_->absence);
    point_to_next_finding(finding);
  }

  static void point_to_next_finding(Finding& finding) {
    finding.remedy = "Fix the failure in the next finding. The errors of the other ranks need no action.";
    finding.confirm.reset();
  }

  void add_peer_exited(const JobError& death, std::size_t victim) {
    Finding finding{.id = FindingId::peer_exited, .level = Level::error};
    name_culprits(death, finding);
    const std::string who = names_.describe(finding.ranks, finding.hosts);
    finding.message =
        fmt::format("{} died first, and the other ranks then lost their connections to {}.",
                    finding.ranks.empty() ? fmt::format("A process{}{}", who.empty() ? "" : " on ", who)
                                          : as_sentence(who),
                    finding.ranks.size() > 1 ? "them" : "it");
    finding.evidence = {quote_message(errors_[victim].message, names_)};
    is_used_[victim] = true;
    point_to_next_finding(finding);
    findings_.push_back(std::move(finding));
  }

  void add_hang() {
    findings_.push_back(hang_->finding);
    // The finding says in its own words what the watchdog's lines say.
    for (std::size_t i = 0; i < errors_.size(); ++i) {
      if (errors_[i].row != nullptr && errors_[i].row->name == catalogue::kCollectiveTimeout)
        is_used_[i] = true;
    }
  }

  /// The ranks that failed without having lost or waited for another.
  [[nodiscard]] std::vector<int> ranks_that_failed_first() const {
    std::vector<int> victims;
    std::vector<int> failed;
    for (const JobError& error : errors_) {
      const bool was_stopped = error.row != nullptr && error.row->name == catalogue::kStoppedFromOutside;
      std::vector<int>& ranks = error.is_of_a_victim() || was_stopped ? victims : failed;
      if (!error.is_only_suspicious)
        ranks.insert(ranks.end(), error.message.ranks.begin(), error.message.ranks.end());
      if (error.is_of_a_victim() && error.message.ranks.empty()) return {};
    }
    sort_unique(victims);
    sort_unique(failed);
    std::vector<int> ranks = ranks_without(failed, victims);
    // A rank that was killed outright prints nothing at all.
    if (ranks.empty() && !victims.empty() && std::ranges::none_of(job_.logs, &JobLog::deduplicated))
      ranks = ranks_without(ranks_below(std::max(victims.back(), stated_size())), victims);
    return 2 * ranks.size() <= victims.size() || stated_size() == 2 ? ranks : std::vector<int>();
  }

  /// Where other ranks failed too, the launcher may have seen one of those first.
  [[nodiscard]] std::vector<int> ranks_in_launchers_report() const {
    std::vector<int> ranks;
    for (const JobError& error : errors_) {
      if (error.is_of_a_victim()) return {};
      if (error.row != nullptr && error.row->name == catalogue::kLaunchersReport) ranks = error.message.ranks;
    }
    return ranks.size() == 1 ? ranks : std::vector<int>();
  }

  [[nodiscard]] int stated_size() const {
    int size = 0;
    for (const JobLog* log : job_.logs) size = std::max(size, log->ranks.value_or(0));
    return std::min(size, kMaxRanks);
  }

  void name_culprits(const JobError& error, Finding& finding) const {
    const LogMessage& message = error.message;
    const bool blames_others = !message.blamed_ranks.empty() || !message.blamed_hosts.empty();
    if (blames_others) {
      finding.ranks = message.blamed_ranks;
      finding.hosts = message.blamed_hosts;
    } else if (error.kind() <= Involvement::process) {
      finding.ranks = error.is_first_hand ? error.first_hand_ranks : message.ranks;
      if (finding.ranks == message.ranks) finding.hosts = message.hosts;
      if (finding.ranks.empty() && message.lines == 1 && error.kind() == Involvement::process)
        finding.ranks = ranks_in_launchers_report();
    } else if (finding.id == FindingId::peer_exited || (error.row->name == catalogue::kLaunchersReport)) {
      finding.ranks = error.kind() == Involvement::peer ? ranks_that_failed_first() : message.ranks;
    }
    finding.hosts = names_.hosts_of(finding.ranks, finding.hosts);
  }

  /// Says who failed, or whom the victims point to.
  [[nodiscard]] std::string describe_culprits(const JobError& error, Finding& finding) const {
    const LogMessage& message = error.message;
    const std::string who = names_.describe(finding.ranks, finding.hosts);
    if (message.frame && error.kind() == Involvement::process)
      return fmt::format(" It was raised at {}{}.", *message.frame, who.empty() ? "" : ", on " + who);
    if (error.is_of_a_victim() && !who.empty())
      return fmt::format(message.blamed_ranks.empty()
                             ? fmt::runtime(" The suspect is {}, for which no such error was logged.")
                             : fmt::runtime(" The line names {}."),
                         who);
    if (!who.empty()) return fmt::format(" It happened on {}.", who);
    if (message.peers.size() != 1 || message.lines < 2 ||
        (message.ranks.size() < 2 && message.hosts.size() < 2))
      return "";
    const std::string peer = names_.host_at(message.peers.front());
    // Of two hosts, either can be at fault.
    if (message.hosts.size() > 1 || finding.id == FindingId::peer_exited) finding.hosts = {peer};
    return fmt::format(" All {} such lines name the same peer, {}.", message.lines, peer);
  }

  Finding finding_from(std::size_t index) {
    const JobError& error = errors_[index];
    Finding finding = error.row != nullptr
                          ? finding_of(*error.row)
                          : Finding{.id = FindingId::run_aborted,
                                    .level = Level::error,
                                    .message = "The job failed with a message that commroof does not know.",
                                    .remedy =
                                        "Search NCCL's troubleshooting guide and issues for the first line. "
                                        "Run again with NCCL_DEBUG=INFO to see what led to it."};
    name_culprits(error, finding);
    for (std::size_t i = index; i < errors_.size(); ++i) {
      const JobError& other = errors_[i];
      const bool is_same_cause = error.row != nullptr && other.row != nullptr && error.row->names_a_cause() &&
                                 other.row->id == error.row->id;
      if (is_used_[i] || (i > index && !is_same_cause)) continue;
      is_used_[i] = true;
      if (finding.evidence.size() < kMaxErrorsQuoted)
        finding.evidence.push_back(quote_message(other.message, names_));
      if (i > index && finding.ranks.empty() && other.kind() == error.kind() && !other.is_of_a_victim())
        add_culprits_of(other, finding);
    }
    finding.message += describe_culprits(error, finding);
    if (finding.ranks.empty() && catalogue::is_kernel_line(error.message.first.text))
      add_ranks_that_died(finding);
    return finding;
  }

  /// A kernel's log names no rank, and dmesg names no host either. The job's log has both, but with deaths on
  /// several hosts it cannot tell which of them the kernel's log is from.
  void add_ranks_that_died(Finding& finding) const {
    std::vector<int> ranks;
    for (const JobError& error : errors_) {
      if (explanation_in(error) == Explanation::own_error)
        ranks.insert(ranks.end(), error.first_hand_ranks.begin(), error.first_hand_ranks.end());
    }
    sort_unique(ranks);
    Strings hosts = names_.hosts_of(ranks, {});
    if (hosts.empty() && ranks.size() != 1) return;
    hosts.insert(hosts.end(), finding.hosts.begin(), finding.hosts.end());
    hosts = names_.hosts_of({}, hosts);
    if (hosts.size() > 1) return;
    finding.ranks = ranks;
    finding.hosts = std::move(hosts);
    finding.message += fmt::format(" In the job, {} failed first.", names_.describe(ranks));
  }

  /// The kernel's line names only a host, and the rank's own line for the same cause has the rank.
  void add_culprits_of(const JobError& error, Finding& finding) const {
    Finding other{.id = finding.id};
    name_culprits(error, other);
    finding.ranks = other.ranks;
    if (finding.hosts.empty()) finding.hosts = other.hosts;
  }

  void note_later_output() {
    static constexpr std::int64_t kManyLines = 200;
    const auto goes_on = [](const Incident& incident) { return incident.lines_after > kManyLines; };
    if (!job_.is_benchmark && !findings_.empty() && !job_.incidents.empty() &&
        std::ranges::all_of(job_.incidents, goes_on))
      findings_.front().message +=
          " The log goes on long after this, so the job may have recovered or been started again.";
  }

  /// A fault of the hardware lasts until it is mended, but a process that died on another day is of no
  /// concern.
  void set_aside_if_past() {
    const auto is_death = [](const JobError& error) { return error.kind() == Involvement::process; };
    if (!job_.is_of_another_day || !std::ranges::all_of(errors_, is_death)) return;
    for (Finding& finding : findings_) {
      finding.level = Level::info;
      finding.message =
          "This line of the kernel log is from another day, so it is not about this job. " + finding.message;
      finding.hosts.clear();
      finding.remedy.reset();
      finding.confirm.reset();
    }
  }

  [[nodiscard]] const Run* run_cut_short() const {
    for (const std::size_t index : job_.runs) {
      if (find_clue(result_.runs[index].clues, Clue::Kind::cut_short) != nullptr) return &result_.runs[index];
    }
    return nullptr;
  }

  [[nodiscard]] bool is_worth_quoting(const JobError& error, bool is_explained) const {
    // Every job that goes down prints these, so they matter only if there is nothing else.
    if (error.kind() == Involvement::teardown && explanation_in(error) == Explanation::aftermath)
      return findings_.empty() ||
             (!is_explained && !hang_ &&
              (errors_.front().row == nullptr || errors_.front().kind() == Involvement::teardown));
    if (error.is_only_suspicious) return false;
    // The rank that failed repeats its error in the general words of each layer above NCCL.
    const bool is_general = error.row != nullptr && !error.row->names_a_cause() && !error.is_of_a_victim();
    return !is_explained || !is_general ||
           !ranks_without(error.message.ranks, findings_.front().ranks).empty();
  }

  /// The other errors go into the finding run-aborted, which is made for them if the cause is known.
  void add_consequences() {
    const Run* const cut = run_cut_short();
    const auto general = std::ranges::find_if(
        findings_, [](const Finding& finding) { return id_of(finding) == name_of(FindingId::run_aborted); });
    const bool is_explained =
        !findings_.empty() && general == findings_.end() && findings_.front().level == Level::error;
    std::vector<Quote> lines;
    for (std::size_t i = 0; i < errors_.size() && lines.size() < kMaxErrorsQuoted; ++i) {
      if (!is_used_[i] && is_worth_quoting(errors_[i], is_explained))
        lines.push_back(quote_message(errors_[i].message, names_));
    }
    const bool cut_matters = cut != nullptr && (job_.is_benchmark || lines.empty());
    if (cut_matters)
      (is_explained ? findings_.front().evidence : lines)
          .push_back(find_clue(cut->clues, Clue::Kind::cut_short)->quote);
    if (lines.empty()) return;
    if (general != findings_.end()) {
      std::ranges::move(lines, std::back_inserter(general->evidence));
      // Someone ended a run that had stopped by itself.
      if (cut != nullptr && !errors_.empty() && errors_.front().kind() == Involvement::teardown &&
          cut->points.empty())
        general->remedy = trim(fmt::format("{} {}", general->remedy.value_or(""), advice_on_stall(*cut)));
      return;
    }
    Finding finding = is_explained || cut == nullptr
                          ? Finding{.message = "These further errors are probably consequences."}
                          : stops_without_an_error(*cut);
    finding.id = FindingId::run_aborted;
    finding.level = Level::error;
    finding.evidence = std::move(lines);
    findings_.push_back(std::move(finding));
  }

  const FailedJob& job_;
  const Result& result_;
  JobNames names_;
  std::vector<JobError> errors_;
  std::vector<bool> is_used_;
  std::optional<HangFinding> hang_;
  Findings findings_;
};

}  // namespace

Finding finding_of(const catalogue::Signature& row) {
  constexpr std::array kLevelByRole{Level::error, Level::error, Level::warning, Level::info};
  return {.id = parse_name<FindingId>(row.id).value_or(row.is_notice() ? FindingId::note
                                                                       : FindingId::run_aborted),
          .cause = row.id,
          .level = kLevelByRole.at(static_cast<std::size_t>(row.role)),
          .message = row.explanation,
          .remedy = row.fix,
          .confirm = row.confirm};
}

Findings explain_job(const FailedJob& job, const Result& result) {
  return JobExplainer(job, result).explain();
}

}  // namespace commroof::diagnosis
