#include <algorithm>
#include <map>

#include "diagnosis/rules.hpp"
#include "result/datatype.hpp"
#include "util/text.hpp"

namespace commroof::diagnosis::rules {
namespace {

/// What rounding can leave in the `error` column of older nccl-tests, by their own limits.
double rounding_error(const Run& run) {
  const Datatype type = find_datatype(run.datatype.value_or("")).value_or(Datatype::float32);
  const double per_rank = size_of(type) <= 2 ? 1e-2 : 1e-5;
  return std::min(per_rank * std::max(run.ranks.value_or(16) - 1, 1), 0.5);
}

FindingId finding_for(ArmState::Status status) {
  switch (status) {
    case ArmState::Status::ineffective: return FindingId::arm_ineffective;
    case ArmState::Status::unsupported: return FindingId::arm_unsupported;
    case ArmState::Status::pending: return FindingId::arm_pending;
    default: return FindingId::arm_in_doubt;
  }
}

}  // namespace

std::optional<Finding> wrong_results(const Subject& subject) {
  const Run& run = subject.run;
  const bool tool_passed_it = subject.clue(Clue::Kind::passed_checks) != nullptr;
  const auto is_wrong = [&](const Point& point) {
    return point.wrong > 0U || (!tool_passed_it && point.max_error > rounding_error(run));
  };
  const auto first = std::ranges::find_if(run.points, is_wrong);
  const Clue* const footer = subject.clue(Clue::Kind::failed_checks);
  if (first == run.points.end() && footer == nullptr) return std::nullopt;

  Finding finding{.id = FindingId::wrong_results,
                  .level = Level::error,
                  .message = "The collective computed wrong values.",
                  .remedy =
                      "Do not trust these timings. Unset any forced NCCL_PROTO (LL128 above all), try a "
                      "newer NCCL, and check the hardware for errors.",
                  .confirm = "all_reduce_perf -b 8 -e 1G -f 2 -c 10",
                  .hosts = subject.lone_host()};
  if (family_of(run.library) == LibraryFamily::own_kernel) {
    finding.remedy =
        "Do not use commroof's kernels on this machine. If NCCL's results are wrong too, check the hardware "
        "for errors.";
  }
  if (first != run.points.end()) {
    const std::string what = first->wrong ? counted(*first->wrong, "wrong element")
                                          : fmt::format("an error of {:g}", first->max_error.value_or(0));
    const std::string where =
        first->first_wrong
            ? describe_mismatch(run, *first)
            : fmt::format("{} at {}, {}", what, format_size(first->bytes), in_prose(first->placement));
    std::vector<Bytes>& sizes = finding.runs.emplace_back(AffectedRun{subject.index()}).sizes;
    for (const Point& point : run.points) {
      if (is_wrong(point)) sizes.push_back(point.bytes);
    }
    finding.evidence.push_back(
        {subject.source_of(*first),
         fmt::format("{} (this run has {})", where, counted(sizes.size(), "wrong result"))});
  }
  if (footer != nullptr) finding.evidence.push_back(footer->quote);
  return finding;
}

std::optional<Finding> single_rank(const Subject& subject) {
  const Clue* const copies = subject.clue(Clue::Kind::separate_copies);
  // An application makes one-rank communicators in the normal course of things.
  if (copies == nullptr && (subject.run.ranks != 1 || subject.run.points.empty())) return std::nullopt;
  Finding finding{
      .id = FindingId::single_rank,
      .level = Level::error,
      .message =
          copies != nullptr
              ? "The launcher started separate copies that did not join one job, so no data passed between "
                "them."
              : "The run had one rank, so no data crossed a link. Its figures show copies within one GPU.",
      .remedy = copies != nullptr
                    ? "Run make clean, build with MPI=1 on every node, and launch with that same MPI."
                    : "Use several GPUs with -g, or start one process per GPU from a build with MPI=1.",
      .confirm = "ldd all_reduce_perf | grep libmpi"};
  finding.evidence.push_back(copies != nullptr ? copies->quote
                                               : Quote{subject.source(), "this run has one rank"});
  return finding;
}

Findings arm_ineffective(const Result& result) {
  using Status = ArmState::Status;
  std::map<std::pair<Status, std::string>, Strings> arms_by_state;
  const std::vector<ArmState> arms = result.study ? result.study->arms : std::vector<ArmState>{};
  const bool has_collectives = std::ranges::any_of(
      arms, [&](const ArmState& arm) { return arm.collective != arms.front().collective; });
  for (const ArmState& arm : arms) {
    // A failure has a finding of its own.
    if (arm.status == Status::failed || (arm.status == Status::measured && arm.remark.empty())) continue;
    arms_by_state[{arm.status, arm.remark}].push_back(
        has_collectives ? fmt::format("'{}' ({})", arm.name, name_of(arm.collective))
                        : fmt::format("'{}'", arm.name));
  }
  Findings findings;
  for (const auto& [state, names] : arms_by_state) {
    const auto& [status, remark] = state;
    const std::string_view what = status == Status::measured ? "in doubt" : name_of(status);
    findings.push_back({.id = finding_for(status),
                        .level = status == Status::ineffective ? Level::warning : Level::info,
                        .message = std::string(trim(fmt::format(
                            "{} {} {} {}. {}", names.size() == 1 ? "The arm" : "The arms",
                            join_in_prose(names), names.size() == 1 ? "is" : "are", what, remark)))});
    if (status == Status::ineffective)
      findings.back().message += " The times are kept, but no conclusion is drawn from them.";
  }
  return findings;
}

std::optional<Finding> shared_gpu(const Subject& subject) {
  const std::optional<Medium> medium = subject.run.medium;
  if (medium == Medium::host_memory) {
    return Finding{
        .id = FindingId::host_memory,
        .message = "These are MPI collectives in host memory. They say nothing about GPUs or their links."};
  }
  if (medium == Medium::shared_gpu) {
    return Finding{.id = FindingId::shared_gpu,
                   .message =
                       "The ranks shared one GPU and communicated through its memory. The figures show the "
                       "cost of the kernels and their launch, and say nothing about a link."};
  }
  if (medium != Medium::time_sliced_gpu) return std::nullopt;
  Finding finding{
      .id = FindingId::time_sliced,
      .message =
          "The ranks were processes that took turns on one GPU, so the timings mean nothing: they are the "
          "GPU's time slices. The run shows only whether the library works and gives right results.",
      .remedy =
          "NCCL 2.30.3 or later runs ranks on one GPU at the same time. Get it with \"conda create -p ./nccl "
          "-c conda-forge 'nccl>=2.30.3'\" and pass --nccl-lib ./nccl."};
  // A study's libraries are the user's choice.
  if (subject.result.study || family_of(subject.run.library) == LibraryFamily::own_kernel)
    finding.remedy.reset();
  return finding;
}

std::optional<Finding> symmetric_unproven(const Subject& subject) {
  const Run& run = subject.run;
  const auto has_choice = [](const Point& point) { return point.choice.algorithm.has_value(); };
  if (label_value(run, kRegistrationLabel) != "2" || std::ranges::any_of(run.points, has_choice))
    return std::nullopt;
  const bool ranks_share_process = run.devices.size() > 1 && run.devices[0].pid == run.devices[1].pid;
  const bool skips_small_kernels =
      ranks_share_process && (run.library.version == "2.29.2" || run.library.version == "2.29.3");
  return Finding{
      .id = FindingId::symmetric_unproven,
      .message = fmt::format("Symmetric memory was asked for, but no log shows that its kernels ran, and "
                             "NCCL falls back silently.{}",
                             skips_small_kernels
                                 ? " With several ranks in one process, this version never uses them for "
                                   "small messages, so the latency of small messages says nothing about them."
                                 : ""),
      .evidence = {{subject.source(), "reg=2"}},
      .confirm =
          "NCCL_DEBUG=INFO NCCL_DEBUG_SUBSYS=TUNING all_reduce_perf -R 2 -b 1K -e 16M -f 4 | grep Symmetric"};
}

Findings note(const Result& result) {
  Findings findings;
  for (const Note& stored : result.notes) {
    if (stored.is(NoteId::no_measurement)) continue;
    // A stored note cannot pass for a finding that only a rule may raise, such as as-expected.
    if (parse_name<NoteId>(stored.id)) {
      findings.push_back({.id = require_name<FindingId>(stored.id), .message = stored.text});
    } else {
      findings.push_back({.id = FindingId::note, .message = fmt::format("{}: {}", stored.id, stored.text)});
    }
  }
  return findings;
}

}  // namespace commroof::diagnosis::rules
