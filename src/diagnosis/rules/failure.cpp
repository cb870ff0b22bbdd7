#include <algorithm>
#include <map>

#include "diagnosis/failure_lines.hpp"
#include "diagnosis/job/job_findings.hpp"
#include "diagnosis/rules.hpp"
#include "util/enum_names.hpp"
#include "util/rank_list.hpp"

namespace commroof::diagnosis::rules {
namespace {

using catalogue::WarningSeverity;

/// The first lines hold the cause, and the last one shows how the job ended.
std::vector<Quote> first_and_last(std::vector<Quote> lines) {
  constexpr std::size_t kMaxLinesQuoted = 4;
  if (lines.size() > kMaxLinesQuoted) lines.erase(lines.begin() + kMaxLinesQuoted - 1, lines.end() - 1);
  return lines;
}

/// Gathers the findings of several jobs. Those that fail in the same way share one.
class JobFindings {
 public:
  void add(Finding finding, bool is_one_of_many) {
    constexpr std::size_t kMaxEvidence = 8;
    const auto key =
        std::tuple(std::string(id_of(finding)), finding.remedy, is_one_of_many ? "" : finding.message);
    const auto [place, is_new] = index_.try_emplace(key, findings_.size());
    if (is_new) {
      findings_.push_back(std::move(finding));
      others_.push_back(0);
      return;
    }
    Finding& same = findings_[place->second];
    ++others_[place->second];
    if (same.ranks != finding.ranks) same.ranks.clear();
    same.hosts.insert(same.hosts.end(), finding.hosts.begin(), finding.hosts.end());
    same.runs.insert(same.runs.end(), finding.runs.begin(), finding.runs.end());
    if (same.evidence.size() < kMaxEvidence && !finding.evidence.empty())
      same.evidence.push_back(finding.evidence.front());
  }

  Findings release() && {
    for (std::size_t i = 0; i < findings_.size(); ++i) {
      sort_unique(findings_[i].hosts);
      if (others_[i] > 0)
        findings_[i].message +=
            fmt::format(" This finding also applies to {}.", counted(others_[i], "other run"));
    }
    return std::move(findings_);
  }

 private:
  Findings findings_;
  std::vector<std::uint64_t> others_;
  std::map<std::tuple<std::string, std::optional<std::string>, std::string>, std::size_t> index_;
};

/// A measurement of commroof's own has its failure in words, and the lines of its workers that the catalogue
/// knows.
Findings explain_own_failure(const Failure& failure, const Result& result) {
  std::vector<Quote> lines{{.text = failure.message}};
  for (const std::string& line : failure.output) lines.push_back({.text = line});
  Findings findings;
  if (failure.kind != Failure::Kind::interrupted)
    findings = explain_job({.incidents = {incident_of(lines)}}, result);
  // The supervisor knows better than any line which rank died first.
  std::erase_if(findings, [](const Finding& finding) {
    return finding.id == FindingId::peer_exited || id_of(finding) == name_of(FindingId::run_aborted);
  });
  for (Finding& finding : findings) {
    if (failure.rank) finding.ranks.assign(1, *failure.rank);
    if (failure.host) finding.hosts = {*failure.host};
  }
  findings.push_back(
      {.id = FindingId::run_aborted,
       .level = Level::error,
       .message = "The measurement ended early: " + failure.message,
       .remedy = fmt::format(
           "{}{}",
           result.study
               ? "The result keeps every complete repeat, and steps/ keeps the points of the incomplete one."
               : "The points that finished are kept.",
           result.serving.empty() ? " The workers' full output is in logs/." : "")});
  return findings;
}

void add_to_runs(Finding& finding, const FailedJob& job, Diagnosis& diagnosis) {
  for (const std::size_t index : job.runs) {
    Subject& subject = diagnosis.subjects[index];
    subject.add_to(finding);
    subject.has_cause = true;
    const Run& run = subject.run;
    if (finding.hosts.empty() && hosts_of(run).size() == 1) finding.hosts = hosts_of(run);
    if (!finding.confirm && finding.remedy && is_from_nccl_tests(run) && run.medium != Medium::host_memory)
      finding.confirm = kDebugRun;
  }
  for (const Quote& quote : finding.evidence)
    diagnosis.explained_lines.emplace(quote.source.file, quote.source.line);
}

}  // namespace

Findings run_aborted(Diagnosis& diagnosis) {
  constexpr std::size_t kMaxJobsToldApart = 8;
  const Result& result = diagnosis.result;
  const std::vector<FailedJob> jobs = find_failed_jobs(result);
  JobFindings all;
  std::optional<std::pair<FindingId, std::vector<int>>> first_answer;
  for (const FailedJob& job : jobs) {
    Findings findings = explain_job(job, result);
    if (findings.empty()) continue;
    if (job.is_of_another_day && findings.front().level == Level::info) {
      for (Finding& finding : findings) all.add(std::move(finding), true);
      continue;
    }
    // A job's dumps can be there both as pickles and as JSON.
    const std::pair answer(findings.front().id, findings.front().ranks);
    if (!job.has_failure_in_logs() && answer == first_answer) continue;
    const bool is_first = !first_answer;
    if (is_first) first_answer = answer;
    const bool is_one_of_many = job.is_benchmark || jobs.size() > kMaxJobsToldApart;
    if (!is_first && !is_one_of_many)
      findings.front().message += " This is a separate failure, of another job or of an earlier start.";
    for (Finding& finding : findings) {
      add_to_runs(finding, job, diagnosis);
      all.add(std::move(finding), is_one_of_many);
    }
  }
  Findings findings = std::move(all).release();
  diagnosis.has_job_finding = first_answer.has_value();
  for (const Failure& failure : result.failures)
    std::ranges::move(explain_own_failure(failure, result), std::back_inserter(findings));
  return findings;
}

/// This rule raises the findings of all lines that the catalogue knows and that show no failure.
Findings graph_search_failed(Diagnosis& diagnosis) {
  std::map<const catalogue::Signature*, Finding> by_row;
  for (const JobLog& log : diagnosis.result.job_logs) {
    const JobNames names({.logs = {&log}}, diagnosis.result);
    for (const LogMessage& message : log.context) {
      const auto rows = rows_of(message);
      const auto row = std::ranges::find_if(rows, &catalogue::Signature::is_notice);
      if (row == rows.end() || diagnosis.explained_lines.contains({log.file, message.first.source.line}))
        continue;
      Finding& finding = by_row.try_emplace(*row, finding_of(**row)).first->second;
      if (finding.evidence.size() < 3) finding.evidence.push_back(quote_message(message, names));
      if (finding.level != Level::info)
        finding.hosts.insert(finding.hosts.end(), message.hosts.begin(), message.hosts.end());
    }
  }
  Findings findings;
  for (auto& [row, finding] : by_row) {
    for (Subject& subject : diagnosis.subjects) {
      const auto is_in_its_file = [&](const Quote& quote) {
        return subject.run.source && subject.run.source->file == quote.source.file;
      };
      if (finding.level == Level::info || std::ranges::none_of(finding.evidence, is_in_its_file)) continue;
      subject.add_to(finding);
      subject.has_cause = true;
    }
    sort_unique(finding.hosts);
    findings.push_back(std::move(finding));
  }
  return findings;
}

Findings no_failure_found(Diagnosis& diagnosis) {
  const Result& result = diagnosis.result;
  const auto is_job_log = [](const Subject& subject) {
    return tool_of(subject.run) == Tool::debug_log && !subject.has_alarm;
  };
  const bool is_about_a_job =
      !result.runs.empty() || has_progress(result) || (result.topologies.empty() && !result.job_logs.empty());
  if (!is_about_a_job || diagnosis.has_job_finding || !result.serving.empty() || !result.link_tests.empty() ||
      !result.jobs.empty() || !result.failures.empty() ||
      !std::ranges::all_of(diagnosis.subjects, is_job_log))
    return {};
  return {
      {.id = FindingId::no_failure_found,
       .message = result.dumps.empty()
                      ? "Nothing in these inputs shows a crash or a hang, and no measurement was recognised "
                        "in them. A job can also hang without logging anything."
                      : "These dumps show no rank that is stuck in a collective. Calls inside CUDA graphs "
                        "are not recorded in them.",
       .remedy = "If the job hangs, take two reports with ncclras, ten seconds apart, and each rank's stack "
                 "with py-spy. For the next start, set NCCL_DEBUG=INFO, TORCH_NCCL_TRACE_BUFFER_SIZE=2000 "
                 "and TORCH_NCCL_DUMP_ON_TIMEOUT=1. To judge the speed, use commroof run."}};
}

std::optional<Finding> nccl_warning(const Subject& subject) {
  const Run& run = subject.run;
  // A study's arms provoke refusals on purpose, and the warnings of a failed run are quoted as its cause.
  if (label_value(run, kArmLabel) || !failure_lines(run).empty()) return std::nullopt;
  if (const std::vector<Quote> errors = warnings_of(run, WarningSeverity::error); !errors.empty()) {
    Finding finding{.id = FindingId::nccl_warning,
                    .level = Level::error,
                    .message = "NCCL reported an error, although the run reached its end.",
                    .evidence = first_and_last(errors),
                    .remedy =
                        "Find out what failed before you rely on this machine: NCCL may have fallen back to "
                        "a slower path."};
    if (const catalogue::Signature* const row = catalogue::explain_error(errors.front().text)) {
      finding.message += " " + row->explanation;
      finding.remedy = row->fix;
      finding.confirm = row->confirm;
    }
    return finding;
  }
  const std::vector<Quote> unknown = warnings_of(run, WarningSeverity::unknown);
  if (unknown.empty()) return std::nullopt;
  return Finding{
      .id = FindingId::nccl_warning,
      .level = Level::warning,
      .message = "NCCL printed a warning that commroof does not know, so it cannot rule out a fault.",
      .evidence = first_and_last(unknown),
      .remedy = "Read the warning, and search NCCL's troubleshooting guide and issues for its words."};
}

Findings no_measurement(const Result& result) {
  Finding finding{.id = FindingId::no_measurement,
                  .level = Level::warning,
                  .remedy =
                      "Find out why the test printed no usable row there, and run it again. If the file is "
                      "not the log of a test, pass the logs themselves instead of their folder."};
  for (const Note& note : result.notes) {
    if (note.is(NoteId::no_measurement)) finding.evidence.push_back({.text = note.text});
  }
  if (finding.evidence.empty()) return {};
  if (constexpr std::size_t kMaxLogsNamed = 100; finding.evidence.size() > kMaxLogsNamed) {
    const std::size_t more = finding.evidence.size() - kMaxLogsNamed;
    finding.evidence.resize(kMaxLogsNamed);
    finding.evidence.push_back({.text = fmt::format("{} more logs hold no measurement.", more)});
  }
  finding.message = finding.evidence.size() == 1
                        ? "A log holds no measurement, so what it was meant to test is unchecked."
                        : "Several logs hold no measurement, so what they were meant to test is unchecked.";
  return {finding};
}

}  // namespace commroof::diagnosis::rules
