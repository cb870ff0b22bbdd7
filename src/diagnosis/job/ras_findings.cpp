// Puts the reports of NCCL's RAS into words.

#include "analysis/hang/ras.hpp"
#include "diagnosis/job/hang_findings.hpp"
#include "util/rank_list.hpp"

namespace commroof::diagnosis {
namespace {

using analysis::RasReading;

std::string name_suspects(const std::vector<RasRank>& suspects, const Finding& finding) {
  if (suspects.empty()) return "some ranks";
  const std::string hosts = finding.hosts.empty() ? "" : " on " + name_some(finding.hosts, 3);
  const std::string pid =
      suspects.size() == 1 && suspects.front().pid ? fmt::format("process {}", *suspects.front().pid) : "";
  if (finding.ranks.size() < suspects.size())
    return (pid.empty() ? fmt::format("{} processes", suspects.size()) : pid) + hosts;
  return describe_numbers("rank", finding.ranks) + (pid.empty() ? hosts : fmt::format(" ({}{})", pid, hosts));
}

std::vector<Quote> quote_disagreements(const RasReport& report) {
  constexpr std::size_t kMaxQuotes = 3;
  std::vector<Quote> quotes;
  for (const RasDisagreement& disagreement : report.disagreements) {
    if (quotes.size() == kMaxQuotes || disagreement.communicator.empty()) continue;
    Strings parts;
    for (const RasCount& count : disagreement.counts) {
      if (parts.size() <= kMaxQuotes)
        parts.push_back(fmt::format("{} on {}", count.launched, counted(count.ranks, "rank")));
    }
    std::string what =
        fmt::format("the number of {} calls is {}", disagreement.operation, join_in_prose(parts));
    if (parts.empty())
      what = disagreement.operation.empty() ? "not all ranks answer" : "the ranks are in different states";
    quotes.push_back({report.source, fmt::format("in communicator {}, {}", disagreement.communicator, what)});
  }
  return quotes;
}

}  // namespace

std::optional<HangFinding> explain_ras_reports(const FailedJob& job) {
  const std::optional<RasReading> reading = analysis::read_ras_reports(job.ras_reports);
  if (!reading) return std::nullopt;
  Finding finding{.id = FindingId::rank_missing,
                  .level = Level::error,
                  .evidence = quote_disagreements(*reading->report)};
  for (const RasRank& suspect : reading->suspects) {
    if (suspect.rank) finding.ranks.push_back(*suspect.rank);
    if (!suspect.host.empty()) finding.hosts.push_back(suspect.host);
  }
  sort_unique(finding.ranks);
  sort_unique(finding.hosts);
  const std::string suspects = name_suspects(reading->suspects, finding);

  if (reading->kind == RasReading::Kind::unresponsive) {
    finding.message = fmt::format(
        "NCCL's RAS gets no answer from {}. A process that does not answer has exited or frozen, or its host "
        "cannot be reached.",
        suspects);
    finding.remedy =
        fmt::format("Check whether that process and its host are still there. {}", kFindTheDeath);
    finding.confirm = kKernelLogCommand;
    return HangFinding{finding, HangFinding::Strength::proven};
  }
  const std::string difference = fmt::format("{} launched {} collectives than the other ranks", suspects,
                                             reading->suspects_are_ahead ? "more" : "fewer");
  if (reading->kind == RasReading::Kind::undecided && !job.has_failure_in_logs()) {
    return HangFinding{
        {.id = FindingId::cannot_tell,
         .message = fmt::format(
             "One RAS report cannot show a hang. In this one, {}, but that is also normal in a running job.",
             reading->suspects.empty() ? "the ranks disagree" : difference),
         .evidence = finding.evidence,
         .remedy = "Take a second report at least ten seconds later, and pass both. If the counts have not "
                   "changed, the job is stuck.",
         .confirm = "ncclras -v > ras1.txt; sleep 10; ncclras -v > ras2.txt"}};
  }
  const std::string lead = reading->kind == RasReading::Kind::stuck
                               ? "The job is stuck, since two RAS reports show the same counts."
                               : "The job failed, and its RAS report shows uneven counts.";
  if (reading->suspects.empty()) {
    finding.id = FindingId::run_aborted;
    finding.message = lead + " They do not single out a rank.";
    finding.remedy =
        "Take the reports with ncclras -f json, which lists every rank, or with ncclras -v before NCCL "
        "2.28.7.";
    return HangFinding{finding};
  }
  finding.message = fmt::format("{} {}.", lead, as_sentence(difference));
  finding.id = reading->suspects_are_ahead ? FindingId::collective_mismatch : FindingId::rank_missing;
  finding.remedy = reading->suspects_are_ahead ? kMakeCallsAgree : kFindTheStack;
  finding.confirm = kStackCommand;
  return HangFinding{finding, reading->kind == RasReading::Kind::stuck ? HangFinding::Strength::by_silence
                                                                       : HangFinding::Strength::weak};
}

}  // namespace commroof::diagnosis
