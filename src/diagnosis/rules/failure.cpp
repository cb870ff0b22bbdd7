#include <algorithm>

#include "diagnosis/failure_lines.hpp"
#include "diagnosis/rules.hpp"
#include "util/text.hpp"

namespace commroof::diagnosis::rules {
namespace {

constexpr std::size_t kMaxLinesQuoted = 4;

/// The first lines hold the cause, and the last one shows how the job ended.
std::vector<Quote> first_and_last(std::vector<Quote> lines) {
  if (lines.size() > kMaxLinesQuoted) lines.erase(lines.begin() + kMaxLinesQuoted - 1, lines.end() - 1);
  return lines;
}

std::optional<std::string> general_remedy(const Run& run, const std::vector<Quote>& lines) {
  const auto mentions = [&](std::string_view word) {
    return std::ranges::any_of(lines,
                               [&](const Quote& line) { return contains(uppercase(line.text), word); });
  };
  const auto is_quoted_first = [&](const Clue& clue) {
    return clue.kind == Clue::Kind::warning && clue.quote.text == lines.front().text;
  };
  if (std::ranges::any_of(run.clues, is_quoted_first))
    return "Start from NCCL's warnings, which are quoted first. They usually name the cause.";
  if (mentions("NCCL") && !mentions("TEST CUDA"))
    return "If these lines do not name the cause, run again with NCCL_DEBUG=WARN, and NCCL will print it.";
  if (mentions("CUDA") || mentions("XID"))
    return "The error comes from CUDA or the driver. Check the GPUs with nvidia-smi, and look for Xid lines "
           "in dmesg.";
  if (tool_of(run) == Tool::csv) return "Look at the log that this row came from.";
  return "A process crashed or was killed. Look at the lines before this one, and at dmesg on its host.";
}

Finding stops_without_an_error(const Run& run, const Quote& last_line) {
  if (tool_of(run) == Tool::debug_log) {
    return {
        .message = "NCCL began to set up a communicator and never finished, unless the log was cut there.",
        .evidence = {last_line},
        .remedy =
            "Check that every rank started, and that the hosts can reach each other on the interface in the "
            "log's Bootstrap line. NCCL_SOCKET_IFNAME chooses another."};
  }
  Finding finding{.message =
                      "The run stops early without an error message. Either it hung or was killed, or the "
                      "file was cut short.",
                  .evidence = {last_line},
                  .remedy = "Check that the file is complete and that it includes standard error."};
  if (run.points.empty() && !run.devices.empty()) {
    *finding.remedy +=
        " A hang before the first row often means that ACS or an IOMMU blocks peer-to-peer traffic.";
  }
  return finding;
}

std::optional<Finding> aborted_run(const Subject& subject) {
  const Run& run = subject.run;
  const std::vector<Quote> lines = failure_lines(run);
  const Clue* const cut = subject.clue(Clue::Kind::cut_short);
  if (lines.empty() && cut == nullptr) return std::nullopt;

  Finding finding;
  if (lines.empty()) {
    finding = stops_without_an_error(run, cut->quote);
  } else {
    finding = {
        .message = tool_of(run) == Tool::debug_log ? "The job failed." : "The run failed before its end.",
        .evidence = first_and_last(lines),
        .remedy = remedy_for(lines)};
    if (!finding.remedy) finding.remedy = general_remedy(run, lines);
    if (cut != nullptr) finding.evidence.push_back(cut->quote);
  }
  finding.id = FindingId::run_aborted;
  finding.level = Level::error;
  if (is_from_nccl_tests(run) && run.medium != Medium::host_memory) finding.confirm = kDebugRun;
  return finding;
}

}  // namespace

Findings run_aborted(Diagnosis& diagnosis) {
  const Result& result = diagnosis.result;
  Findings findings = apply_to_runs(aborted_run, diagnosis);
  for (const Failure& failure : result.failures) {
    findings.push_back(
        {.id = FindingId::run_aborted,
         .level = Level::error,
         .message = "The measurement ended early: " + failure.message,
         .remedy = fmt::format("{}{}",
                               result.study ? "The result keeps every complete repeat, and steps/ keeps the "
                                              "points of the incomplete one."
                                            : "The points that finished are kept.",
                               result.serving.empty() ? " The workers' full output is in logs/." : "")});
  }
  return findings;
}

std::optional<Finding> nccl_warning(const Subject& subject) {
  const Run& run = subject.run;
  // A study's arms provoke refusals on purpose, and the warnings of a failed run are quoted as its cause.
  if (label_value(run, kArmLabel) || !failure_lines(run).empty()) return std::nullopt;
  if (const std::vector<Quote> errors = warnings_of(run, WarningSeverity::error); !errors.empty()) {
    return Finding{
        .id = FindingId::nccl_warning,
        .level = Level::error,
        .message = "NCCL reported an error, although the run reached its end.",
        .evidence = first_and_last(errors),
        .remedy = remedy_for(errors).value_or("Find out what failed before you rely on this machine: NCCL "
                                              "may have fallen back to a slower path.")};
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
  finding.message = finding.evidence.size() == 1
                        ? "A log holds no measurement, so what it was meant to test is unchecked."
                        : "Several logs hold no measurement, so what they were meant to test is unchecked.";
  return {finding};
}

}  // namespace commroof::diagnosis::rules
