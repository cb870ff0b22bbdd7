// Finds where the ranks of a communicator diverge in their logged calls.

#include <algorithm>
#include <map>
#include <set>
#include <span>
#include <utility>

#include "readers/nccl_log/call_log.hpp"

namespace commroof::readers {
namespace {

using Member = CallLog::Member;

/// A member with its calls numbered so that they can be set beside the others'.
struct CallSequence {
  const CallLog* log;
  const Member* member;
  const std::vector<std::uint32_t>*
      shared_kinds;  ///< For each kind in its log, a number that holds in all logs.
  bool by_op_count = false;

  [[nodiscard]] std::int64_t number(std::size_t index) const {
    return 1 + static_cast<std::int64_t>(by_op_count ? member->calls[index].op_count : index);
  }
  [[nodiscard]] std::int64_t last() const {
    return member->calls.empty() ? 0 : number(member->calls.size() - 1);
  }
  [[nodiscard]] std::uint32_t kind(const CallLog::LoggedCall& call) const {
    return (*shared_kinds)[call.kind];
  }

  [[nodiscard]] const CallLog::LoggedCall* at(std::int64_t wanted) const {
    const std::vector<CallLog::LoggedCall>& calls = member->calls;
    if (!by_op_count)
      return wanted >= 1 && wanted <= last() ? &calls[static_cast<std::size_t>(wanted - 1)] : nullptr;
    const auto call = std::ranges::lower_bound(calls, wanted - 1, {}, &CallLog::LoggedCall::op_count);
    return call != calls.end() && call->op_count == wanted - 1 ? &*call : nullptr;
  }
};
using Communicator = std::vector<CallSequence>;

/// opCount advances only with work on the network, so it is a sequence number only where it always does.
bool op_count_is_a_sequence(const CallSequence& sequence) {
  const auto stands_still = [](const auto& a, const auto& b) { return b.op_count <= a.op_count; };
  const std::vector<CallLog::LoggedCall>& calls = sequence.member->calls;
  return !sequence.member->has_transfers && !calls.empty() && calls.back().op_count > 0 &&
         std::ranges::adjacent_find(calls, stands_still) == calls.end();
}

std::optional<std::int64_t> first_difference(const Communicator& members) {
  std::optional<std::int64_t> first;
  const CallSequence& longest = *std::ranges::max_element(members, {}, &CallSequence::last);
  for (const CallSequence& sequence : members) {
    for (std::size_t i = 0; i < sequence.member->calls.size() && (!first || sequence.number(i) < *first);
         ++i) {
      const auto* const other = longest.at(sequence.number(i));
      if (other != nullptr && longest.kind(*other) != sequence.kind(sequence.member->calls[i]))
        first = sequence.number(i);
    }
  }
  return first;
}

/// A lost line shifts all later ones, but it cannot give one rank a call that no other rank ever makes.
std::optional<std::int64_t> first_call_of_one_rank(const Communicator& members) {
  // A log that was cut starts and ends at a different call for each rank.
  constexpr std::size_t kMargin = 2;
  std::map<std::uint32_t, std::set<const Member*>> callers;
  for (const CallSequence& sequence : members) {
    for (const CallLog::LoggedCall& call : sequence.member->calls)
      callers[sequence.kind(call)].insert(sequence.member);
  }
  const std::int64_t common_end = std::ranges::min(members, {}, &CallSequence::last).last();
  std::optional<std::int64_t> first;
  for (const CallSequence& sequence : members) {
    for (std::size_t i = kMargin; i < sequence.member->calls.size() && sequence.number(i) <= common_end;
         ++i) {
      if (members.size() > 2 && callers[sequence.kind(sequence.member->calls[i])].size() == 1)
        first = std::min(first.value_or(common_end), sequence.number(i));
    }
  }
  return first;
}

/// The number of the first call that the ranks cannot have finished together.
std::optional<std::int64_t> first_divergence(Communicator& members) {
  if (std::ranges::all_of(members,
                          [](const CallSequence& sequence) { return sequence.member->is_destroyed; }))
    return std::nullopt;
  const auto is_whole = [](const CallSequence& sequence) {
    return sequence.member->is_from_the_start && !sequence.log->may_have_lost_lines();
  };
  const bool are_whole = std::ranges::all_of(members, is_whole);
  if (!are_whole && !std::ranges::all_of(members, op_count_is_a_sequence))
    return first_call_of_one_rank(members);
  for (CallSequence& sequence : members) sequence.by_op_count = !are_whole;
  if (const auto difference = first_difference(members)) return difference;
  const auto [behind, ahead] = std::ranges::minmax(members, {}, &CallSequence::last);
  const auto lost_lines = [](const CallSequence& sequence) { return sequence.log->may_have_lost_lines(); };
  if (behind.last() == ahead.last() || std::ranges::any_of(members, lost_lines)) return std::nullopt;
  return behind.last() + 1;
}

class CallComparison {
 public:
  explicit CallComparison(const std::vector<const CallLog*>& logs) {
    for (const CallLog* log : logs) add_log(*log);
    // Without an id, the ranks are matched by the size of their communicator, which works only if all are
    // there.
    std::erase_if(communicators_, [](const auto& entry) {
      const int size = entry.second.front().member->size;
      return entry.second.size() < 2 ||
             (entry.first.starts_with('?') && std::cmp_not_equal(entry.second.size(), size));
    });
    for (const auto& [name, members] : communicators_) number_ranks(members);
  }

  std::vector<RankProgress> progress() {
    std::vector<std::pair<std::string, std::int64_t>> divergences;
    for (auto& [name, members] : communicators_) {
      add_unfinished_start(name, members);
      if (const auto divergence = first_divergence(members)) divergences.emplace_back(name, *divergence);
    }
    for (const auto& [name, divergence] : divergences) {
      for (const CallSequence& sequence : communicators_.at(name)) add_calls(name, sequence, divergence);
    }
    std::vector<RankProgress> ranks;
    for (auto& [key, process] : processes_) {
      if (!process.progress.groups.empty()) ranks.push_back(std::move(process.progress));
    }
    return ranks;
  }

 private:
  /// One process may drive several GPUs, each of which is a rank.
  using ProcessKey = std::tuple<std::string, std::optional<int>, std::optional<int>>;
  struct Process {
    RankProgress progress{};
    int largest_communicator = 0;
  };

  Process& process_of(const CallSequence& sequence) {
    const Member& member = *sequence.member;
    const RankProgress blank{.source = {sequence.log->file()}, .host = member.host, .pid = member.pid};
    return processes_.try_emplace({member.host, member.pid, member.gpu}, Process{blank}).first->second;
  }

  void add_log(const CallLog& log) {
    std::vector<std::uint32_t>& shared = shared_kinds_.emplace_back();
    for (const RecordedCall& call : log.kinds()) {
      const auto next = static_cast<std::uint32_t>(kind_numbers_.size());
      shared.push_back(
          kind_numbers_.try_emplace({call.operation, call.elements, call.arguments}, next).first->second);
    }
    std::map<std::tuple<ProcessKey, int>, int> count_by_size;
    for (const Member& member : log.members()) {
      const int ordinal = ++count_by_size[{{member.host, member.pid, member.gpu}, member.size}];
      const std::string name =
          member.communicator.empty() ? fmt::format("? {} {}", member.size, ordinal) : member.communicator;
      communicators_[name].push_back({&log, &member, &shared});
    }
  }

  void number_ranks(const Communicator& members) {
    std::set<std::string_view> hosts;
    std::set<std::optional<int>> gpus;
    for (const CallSequence& sequence : members) {
      hosts.insert(sequence.member->host);
      gpus.insert(sequence.member->gpu);
    }
    // On one host, launchers give rank N the GPU N.
    const bool gpus_are_ranks = hosts.size() == 1 && gpus.size() == members.size() &&
                                std::cmp_equal(gpus.rbegin()->value_or(0) + std::int64_t{1}, members.size());
    for (const CallSequence& sequence : members) {
      Process& process = process_of(sequence);
      if (sequence.member->size <= process.largest_communicator) continue;
      process.largest_communicator = sequence.member->size;
      process.progress.rank =
          sequence.member->rank || !gpus_are_ranks ? sequence.member->rank : sequence.member->gpu;
    }
  }

  /// Setting up a communicator is a collective too. The ranks of one that is not the largest are not global
  /// ones.
  void add_unfinished_start(const std::string& name, const Communicator& members) {
    const int size = members.front().member->size;
    const auto waits = [&](const CallSequence& sequence) {
      return sequence.member->starting_at && sequence.member->calls.empty() &&
             process_of(sequence).progress.rank == sequence.member->rank &&
             process_of(sequence).largest_communicator == size;
    };
    if (std::cmp_greater_equal(members.size(), size) || std::cmp_less_equal(2 * members.size(), size) ||
        !std::ranges::all_of(members, waits))
      return;
    for (const CallSequence& sequence : members) {
      process_of(sequence).progress.groups.push_back(
          {.name = name,
           .members = fmt::format("0-{}", size - 1),
           .calls = {{.operation = "init", .line = sequence.member->starting_at}}});
    }
  }

  void add_calls(const std::string& name, const CallSequence& sequence, std::int64_t divergence) {
    GroupProgress group{
        .name = name, .rank_in_group = sequence.member->rank, .last_entered = sequence.last()};
    for (const std::int64_t number : {divergence - 1, divergence}) {
      const auto* const logged = sequence.at(number);
      // The ranks agreed on the call before, unless a lost line has shifted it.
      if (logged == nullptr || (number < divergence && sequence.last() >= divergence)) continue;
      RecordedCall& call = group.calls.emplace_back(sequence.log->kinds()[logged->kind]);
      call.sequence = number;
      call.finished = number < divergence;
      call.line = logged->line;
      const auto earlier = std::span(sequence.member->calls.data(), logged);
      call.unusual = earlier.size() > 3 &&
                     std::ranges::find(earlier, logged->kind, &CallLog::LoggedCall::kind) == earlier.end();
    }
    process_of(sequence).progress.groups.push_back(std::move(group));
  }

  std::map<std::tuple<std::string, std::optional<std::uint64_t>, std::optional<std::string>>, std::uint32_t>
      kind_numbers_;
  std::deque<std::vector<std::uint32_t>> shared_kinds_;
  std::map<std::string, Communicator> communicators_;
  std::map<ProcessKey, Process> processes_;
};

}  // namespace

std::vector<RankProgress> compare_call_logs(const std::vector<const CallLog*>& logs) {
  return CallComparison(logs).progress();
}

}  // namespace commroof::readers
