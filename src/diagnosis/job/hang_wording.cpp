#include "diagnosis/job/hang_wording.hpp"

#include <algorithm>

#include "util/rank_list.hpp"

namespace commroof::diagnosis {
namespace {

using analysis::Hang;
using analysis::HangEvidence;
using analysis::ProgressSource;
using analysis::RanksAtCall;
using Strength = HangFinding::Strength;

constexpr std::size_t kMaxCallsQuoted = 3;
constexpr const char* kCollectDumps =
    "For the calls and stacks of all ranks, run again with TORCH_NCCL_TRACE_BUFFER_SIZE=2000, "
    "TORCH_NCCL_DUMP_ON_TIMEOUT=1 and "
    "TORCH_NCCL_DEBUG_INFO_TEMP_FILE=DIR/trace_rank_, and pass the folder DIR to commroof check.";

std::string name_call(const RecordedCall& call) {
  std::string name = call.operation.empty() ? "collective" : call.operation;
  if (call.point_to_point && call.operation == "coalesced") name = "batch of sends and receives";
  if (call.operation == "init") return "NCCL's initialization";
  return call.sequence > 0 ? fmt::format("{} #{}", name, call.sequence) : name;
}

std::string name_arguments(const RecordedCall& call) {
  Strings parts;
  if (call.elements) parts.push_back(counted(*call.elements, "element"));
  if (call.arguments) parts.push_back(*call.arguments);
  if (!call.peers.empty()) parts.push_back("with " + describe_numbers("rank", call.peers));
  return parts.empty() ? "" : fmt::format(" ({})", join(parts, ", "));
}

class HangWriter {
 public:
  HangWriter(const Hang& hang, const HangEvidence& evidence, const JobNames& names)
      : hang_(hang), evidence_(evidence), names_(names) {}

  [[nodiscard]] HangFinding write() const {
    HangFinding result{finding_of_kind(), strength()};
    Finding& finding = result.finding;
    finding.level = Level::error;
    if (hang_.kind == Hang::Kind::missing_ranks) result.absence = describe_absence();
    for (const int rank : hang_.culprits) {
      if (rank < analysis::kFirstUnnumberedRank) finding.ranks.push_back(rank);
      if (rank >= analysis::kFirstUnnumberedRank) finding.hosts.push_back(unnumbered(rank).host.value_or(""));
    }
    finding.hosts = names_.hosts_of(finding.ranks, finding.hosts);
    if (finding.hosts.empty() && !finding.ranks.empty()) finding.hosts = hosts_in_records(finding.ranks);
    if (!hang_.outdated.empty())
      finding.message += fmt::format(" What was dumped for {} is from an earlier run, and was not used.",
                                     who(hang_.outdated));
    if (evidence_.source == ProgressSource::watchdog && !std::ranges::any_of(hang_.calls, has_frame))
      *finding.remedy += fmt::format(" {}", kCollectDumps);
    return result;
  }

 private:
  static bool has_frame(const RanksAtCall& at) { return at.call->frame.has_value(); }
  static const char* by_count(const std::vector<int>& ranks, const char* one, const char* many) {
    return ranks.size() == 1 ? one : many;
  }

  [[nodiscard]] const char* by_source(const char* dumps, const char* watchdog, const char* call_logs) const {
    return std::array{dumps, watchdog, call_logs}.at(static_cast<std::size_t>(evidence_.source));
  }

  [[nodiscard]] const RankProgress& unnumbered(int rank) const {
    return *evidence_.ranks.at(static_cast<std::size_t>(rank - analysis::kFirstUnnumberedRank));
  }

  [[nodiscard]] Strings hosts_in_records(const std::vector<int>& ranks) const {
    Strings hosts;
    for (const RankProgress* record : evidence_.ranks) {
      if (record->host && std::ranges::binary_search(ranks, record->rank.value_or(-1)))
        hosts.push_back(*record->host);
    }
    return names_.hosts_of({}, hosts);
  }

  [[nodiscard]] std::string who(std::vector<int> ranks, bool with_hosts = false) const {
    sort_unique(ranks);
    if (ranks.empty() || ranks.back() < analysis::kFirstUnnumberedRank)
      return with_hosts ? names_.describe(ranks) : describe_numbers("rank", ranks);
    if (ranks.size() > 1) return fmt::format("{} processes", ranks.size());
    const RankProgress& process = unnumbered(ranks.front());
    return fmt::format("process {} on {}", process.pid.value_or(0), process.host.value_or("an unknown host"));
  }

  [[nodiscard]] std::string in_group(const RanksAtCall& at) const {
    const GroupProgress& group = *at.group;
    if (group.description == kDefaultGroup) return " of the default process group";
    if (group.name.starts_with('?'))
      return group.description ? " of a process group " + *group.description : "";
    if (evidence_.source == ProgressSource::call_logs) return " of communicator " + group.name;
    return fmt::format(" of process group {}{}", group.name,
                       group.description ? fmt::format(" ({})", *group.description) : "");
  }

  /// `one` and `many` are the verb for one rank and for several.
  [[nodiscard]] Quote quote(const RanksAtCall& at, const char* one, const char* many) const {
    const RecordedCall& call = *at.call;
    return {{at.witness->source.file, call.line},
            fmt::format("{} {} {}{}{}{}", who(at.ranks), by_count(at.ranks, one, many), name_call(call),
                        name_arguments(call), in_group(at), call.frame ? ", at " + *call.frame : "")};
  }

  [[nodiscard]] std::vector<Quote> quote_all(const std::vector<RanksAtCall>& calls, const char* one,
                                             const char* many) const {
    std::vector<Quote> quotes;
    for (const RanksAtCall& at : calls) {
      if (at.call != nullptr && quotes.size() < kMaxCallsQuoted) quotes.push_back(quote(at, one, many));
    }
    return quotes;
  }

  [[nodiscard]] Strength strength() const {
    if (hang_.kind == Hang::Kind::all_entered || hang_.kind == Hang::Kind::too_few_ranks)
      return Strength::no_culprit;
    if (hang_.kind == Hang::Kind::different_numbers)
      return hang_.culprits.empty() ? Strength::weak : Strength::by_silence;
    if (hang_.kind != Hang::Kind::missing_ranks || hang_.absent.size() < hang_.culprits.size())
      return Strength::proven;
    return hang_.assumed_size || hang_.waiting.size() < 3 * hang_.absent.size() ? Strength::weak
                                                                                : Strength::by_silence;
  }

  [[nodiscard]] Finding finding_of_kind() const {
    switch (hang_.kind) {
      case Hang::Kind::missing_ranks: return missing_ranks();
      case Hang::Kind::all_entered: return all_entered();
      case Hang::Kind::too_few_ranks: return too_few_ranks();
      default: return mismatch();
    }
  }

  [[nodiscard]] std::string mismatch_message() const {
    const RanksAtCall& odd = hang_.calls.front();
    const RanksAtCall& usual = hang_.calls.back();
    const std::string culprits = as_sentence(who(hang_.culprits.empty() ? odd.ranks : hang_.culprits, true));
    const std::string no_side =
        hang_.culprits.empty() ? " Neither side is the minority, so either may be wrong." : "";
    if (hang_.kind == Hang::Kind::lone_call)
      return fmt::format(
          "{} called {}{}, and the other ranks of that group did not. They have no collective in progress.",
          culprits, name_call(*odd.call), in_group(odd));
    if (hang_.kind == Hang::Kind::same_direction)
      return fmt::format("{} wait for each other, because each {}.", culprits,
                         odd.call->operation == "recv" ? "is receiving and none is sending"
                                                       : "is sending and none is receiving");
    if (hang_.kind == Hang::Kind::deadlock)
      return fmt::format(
          "The ranks call their process groups in different orders, and so wait for each other. {} {} in "
          "{}{}, and {} in {}{}.",
          as_sentence(who(odd.ranks, true)), by_count(odd.ranks, "waits", "wait"), name_call(*odd.call),
          in_group(odd), who(usual.ranks), name_call(*usual.call), in_group(usual));
    if (hang_.kind == Hang::Kind::different_numbers)
      return fmt::format(
          "{} {} in {}{}, and {} in {}. The ranks are out of step, probably because of a call that only some "
          "of them made.{}",
          as_sentence(who(odd.ranks, true)), by_count(odd.ranks, "waits", "wait"), name_call(*odd.call),
          in_group(odd), who(usual.ranks), name_call(*usual.call), no_side);
    const auto what = [&](const RecordedCall& call) {
      return call.operation + (odd.call->operation == usual.call->operation ? name_arguments(call) : "");
    };
    const std::string number =
        odd.call->sequence > 0 ? fmt::format("At collective #{}{}, ", odd.call->sequence, in_group(odd)) : "";
    return as_sentence(fmt::format(
        "{}{} called {}, but {} called {}.{}{}", number, who(odd.ranks, true), what(*odd.call),
        who(usual.ranks), what(*usual.call),
        !hang_.culprits.empty() && hang_.culprits != odd.ranks
            ? fmt::format(" In all, the calls of {} differ from their peers'.", who(hang_.culprits))
            : "",
        no_side));
  }

  [[nodiscard]] Finding mismatch() const {
    const bool are_waiting = hang_.kind != Hang::Kind::different_calls;
    Finding finding{.id = FindingId::collective_mismatch,
                    .message = mismatch_message(),
                    .evidence = quote_all(hang_.calls, are_waiting ? "waits in" : "called",
                                          are_waiting ? "wait in" : "called"),
                    .remedy = hang_.kind == Hang::Kind::same_direction
                                  ? "Make one side send first and the other receive first, or issue both "
                                    "calls together with batch_isend_irecv or in one NCCL group."
                                  : kMakeCallsAgree,
                    .confirm = evidence_.source == ProgressSource::call_logs
                                   ? std::nullopt
                                   : std::optional<std::string>("TORCH_DISTRIBUTED_DEBUG=DETAIL COMMAND")};
    std::ranges::move(quote_all(hang_.idle, "got as far as", "got as far as"),
                      std::back_inserter(finding.evidence));
    return finding;
  }

  [[nodiscard]] static std::vector<int> ranks_at(const std::vector<RanksAtCall>& calls) {
    std::vector<int> ranks;
    for (const RanksAtCall& at : calls) ranks.insert(ranks.end(), at.ranks.begin(), at.ranks.end());
    sort_unique(ranks);
    return ranks;
  }

  /// Adds a sentence and a remedy for each way in which culprits are missing.
  void explain_culprits(Finding& finding) const {
    Strings remedies;
    const auto add = [&](const std::vector<int>& ranks, const std::string& predicate,
                         const std::string& remedy, const char* confirm) {
      if (ranks.empty()) return;
      finding.message += fmt::format(
          " {} {}", ranks == hang_.culprits ? by_count(ranks, "It", "They") : as_sentence(who(ranks)),
          predicate);
      remedies.push_back(remedy);
      if (!finding.confirm) finding.confirm = confirm;
    };
    const std::vector<int> lagging = ranks_at(hang_.lagging);
    add(lagging,
        fmt::format("never finished an earlier collective that {} peers did finish. That points to a fault "
                    "of {} GPU or link.",
                    by_count(lagging, "its", "their"), by_count(lagging, "its", "their")),
        "Look for a CUDA error in the output of that process, and for an Xid or a network error in the "
        "kernel log of its host. If it is always the same host, drain it.",
        "dmesg -T | grep -iE 'xid|mlx5|link'");
    const std::vector<int> idle = ranks_at(hang_.idle);
    const char* const state = by_source("had no collective in progress", "stayed alive and did not time out",
                                        "made no further call");
    add(idle,
        fmt::format("{}, so {} busy or blocked somewhere else.", state,
                    by_count(idle, "its process was", "their processes were")),
        kFindTheStack, kStackCommand);
    // Recent versions of PyTorch make every living rank report another's timeout. Older ones leave it silent.
    const auto is_of_recent_version = [](const RankProgress* record) {
      return std::ranges::any_of(
          record->groups, [](const GroupProgress& group) { return group.description == kDefaultGroup; });
    };
    const bool may_be_alive = evidence_.source == ProgressSource::call_logs ||
                              (evidence_.source == ProgressSource::watchdog &&
                               std::ranges::none_of(evidence_.ranks, is_of_recent_version));
    const char* const they = by_count(hang_.absent, "it", "they");
    const std::string fate = may_be_alive
                                 ? fmt::format("{} {} busy or blocked somewhere else, or had already exited",
                                               they, by_count(hang_.absent, "was", "were"))
                                 : fmt::format("{} probably exited, crashed or froze", they);
    add(hang_.absent,
        fmt::format("{}, so {}. This assumes that you passed all of the job's files.",
                    by_source("left no readable dump", "reported no timeout", "logged no start"), fate),
        may_be_alive
            ? fmt::format("{} If it is gone, read the end of its own output and the kernel log of its host.",
                          kFindTheStack)
            : fmt::format("{} If it was still alive, take its stack with py-spy the next time.",
                          kFindTheDeath),
        may_be_alive ? kStackCommand : kKernelLogCommand);
    finding.remedy = join(remedies, " ");
  }

  [[nodiscard]] std::string describe_absence() const {
    if (hang_.calls.empty()) return as_sentence(who(hang_.culprits, true)) + " fell behind the other ranks.";
    const RanksAtCall& first = hang_.calls.front();
    const std::string subject =
        hang_.assumed_size ? fmt::format("The log does not say how many ranks the job had. If it had {}, {}",
                                         *hang_.assumed_size, who(hang_.culprits))
                           : as_sentence(who(hang_.culprits, true));
    return fmt::format("{} never {} {}{}, in which {} {}.", subject,
                       first.call->point_to_point ? "answered" : "entered", name_call(*first.call),
                       in_group(first), who(first.ranks), by_count(first.ranks, "waits", "wait"));
  }

  [[nodiscard]] Finding missing_ranks() const {
    Finding finding{.id = FindingId::rank_missing,
                    .message = describe_absence(),
                    .evidence = quote_all(hang_.lagging, "is still in", "are still in")};
    std::ranges::move(quote_all(hang_.idle, "got as far as", "got as far as"),
                      std::back_inserter(finding.evidence));
    std::ranges::move(quote_all(hang_.calls, "waits in", "wait in"), std::back_inserter(finding.evidence));
    explain_culprits(finding);
    if (const std::vector<int> others = ranks_without(
            hang_.waiting, hang_.calls.empty() ? std::vector<int>() : hang_.calls.front().ranks);
        !others.empty())
      finding.message += fmt::format(" {} {}, probably as a result.", as_sentence(who(others)),
                                     by_count(others, "waits in another call", "wait in other calls"));
    if (!hang_.unseen.empty())
      finding.message += fmt::format(" Nothing is known about {}.", who(hang_.unseen));
    if (hang_.assumed_size) finding.remedy = "Give the size of the job with --ranks. " + *finding.remedy;
    return finding;
  }

  [[nodiscard]] Finding all_entered() const {
    const RanksAtCall& first = hang_.calls.front();
    const bool is_complete = evidence_.source == ProgressSource::dumps || evidence_.job_size;
    return {
        .id = FindingId::run_aborted,
        .message =
            fmt::format("The job hung in {}{}, although {}. That points to the network, a GPU or NCCL, and "
                        "not to the program's calls.",
                        name_call(*first.call), in_group(first),
                        is_complete ? "no rank is missing and their calls agree"
                                    : "the ranks in this log agree on the call, and none of them is missing"),
        .evidence = quote_all(hang_.calls, "waits in", "wait in"),
        .remedy = fmt::format(
            "{}Run again with NCCL_DEBUG=INFO, and add the kernel logs of the hosts. Test the same hosts "
            "without the program, with commroof run or nccl-tests.{}",
            is_complete ? "" : "Check that the job had no further ranks, and pass their logs too if it had. ",
            first.call->sequence == 1
                ? " Since it is the group's first call, check the set-up: on one host try "
                  "NCCL_P2P_DISABLE=1, and on several check NCCL_SOCKET_IFNAME and NCCL_IB_HCA."
                : ""),
        .confirm = "NCCL_DEBUG=INFO NCCL_DEBUG_FILE=nccl.%h.%p.log COMMAND"};
  }

  [[nodiscard]] Finding too_few_ranks() const {
    const RanksAtCall& first = hang_.calls.front();
    return {.id = FindingId::run_aborted,
            .message =
                fmt::format("{} waited without an answer in {}{}. A rank that waits is usually a victim, and "
                            "the inputs hold too little about {} to name the culprit.",
                            as_sentence(who(first.ranks)), name_call(*first.call), in_group(first),
                            hang_.unseen.empty() ? "the other ranks" : who(hang_.unseen)),
            .evidence = quote_all(hang_.calls, "waits in", "wait in"),
            .remedy = fmt::format("Pass the {} of all ranks, from every host.{} Most often one rank was "
                                  "still busy, for example with preparing data, or skipped the call.",
                                  evidence_.source == ProgressSource::dumps ? "dumps" : "output",
                                  evidence_.may_lack_ranks
                                      ? " Ray left out repeated lines, which RAY_DEDUP_LOGS=0 prevents."
                                      : "")};
  }

  const Hang& hang_;
  const HangEvidence& evidence_;
  const JobNames& names_;
};

}  // namespace

HangFinding describe_hang(const Hang& hang, const HangEvidence& evidence, const JobNames& names) {
  return HangWriter(hang, evidence, names).write();
}

}  // namespace commroof::diagnosis
