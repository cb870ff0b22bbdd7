#include "readers/job_log/watchdog_lines.hpp"

#include <algorithm>

#include "readers/parsed_file.hpp"
#include "util/rank_list.hpp"
#include "util/regex.hpp"

namespace commroof::readers {
namespace {

/// PyTorch prints -1 before the first call.
std::optional<std::int64_t> parse_sequence(std::string_view text) {
  const auto number = parse_integer(text);
  return number && *number < kMaxSequence ? std::optional(std::max<std::int64_t>(*number, 0)) : std::nullopt;
}

void add_calls(RankProgress& rank, GroupProgress group) {
  const auto known = std::ranges::find(rank.groups, group.name, &GroupProgress::name);
  if (known == rank.groups.end()) {
    rank.groups.push_back(std::move(group));
    return;
  }
  known->calls.insert(known->calls.end(), group.calls.begin(), group.calls.end());
  std::ranges::stable_sort(known->calls, {}, &RecordedCall::sequence);
}

}  // namespace

std::optional<WatchdogLines::GroupTag> WatchdogLines::group_tag_in(std::string_view text) {
  static const Regex kTag(
      R"(\[(?:PG (?:ID )?(\d+)(?: PG GUID (\w+))? ?(?:\(([\w .:-]*)\))? ?)?Rank (\d+)\])");
  constexpr std::size_t kMaxNameLength = 64;
  const auto tag = kTag.search(text);
  const auto rank = tag ? parse_rank_number((*tag)[4]) : std::nullopt;
  if (!rank) return std::nullopt;
  return GroupTag{parse_count((*tag)[1]), std::string((*tag)[2].substr(0, kMaxNameLength)),
                  std::string((*tag)[3].substr(0, kMaxNameLength)), *rank};
}

void WatchdogLines::read_line(const InputLine& line, const Printer& printer) {
  if (!contains(line.text, "Rank ") || processes_.size() >= kMaxRanks) return;
  if (contains(line.text, "CollectiveFingerPrint")) read_fingerprints(line, printer);
  const auto group = group_tag_in(line.text);
  if (!group) return;
  Printer key = printer;
  key.likely_rank = printer.rank ? std::nullopt : std::optional(group->rank);
  Process& process = processes_[key];
  if (contains(line.text, "aught collective operation timeout")) {
    read_timeout(line, *group, process);
  } else {
    read_status(line, *group, process);
  }
}

void WatchdogLines::read_timeout(const InputLine& line, const GroupTag& group, Process& process) {
  static const Regex kWork(
      R"(WorkNCCL\((?:SeqNum=(\d+), )?OpType=(\w+),(?: NumelIn=(\d+), NumelOut=(\d+),)?)");
  constexpr std::size_t kMaxWaitsPerRank = 32;
  const auto work = kWork.search(line.text);
  if (!work) return;
  RecordedCall call{.sequence = parse_sequence((*work)[1]).value_or(0),
                    .operation = operation_name((*work)[2]),
                    .line = line.number};
  // batch_isend_irecv is the usual source of coalesced work.
  call.point_to_point = call.operation == "send" || call.operation == "recv" || call.operation == "coalesced";
  if (has_equal_inputs(call.operation)) call.elements = parse_bytes((*work)[3]);

  // The line comes again when the process ends, and then with the group in front.
  const auto known = std::ranges::find_if(process.waits, [&](const Wait& wait) {
    return std::tie(wait.call.sequence, wait.call.operation, wait.call.elements) ==
               std::tie(call.sequence, call.operation, call.elements) &&
           (!wait.group.id || wait.group.id == group.id || (!group.id && wait.group.rank == group.rank));
  });
  if (known != process.waits.end()) {
    if (group.id) known->group = group;
  } else if (process.waits.size() < kMaxWaitsPerRank) {
    Wait& wait = process.waits.emplace_back(Wait{call, group});
    const Bytes in = call.elements.value_or(0);
    const Bytes out = parse_bytes((*work)[4]).value_or(0);
    if (std::min(in, out) > 0 && in != out && std::max(in, out) % std::min(in, out) == 0)
      wait.group_size = as_rank_count(static_cast<std::int64_t>(std::max(in, out) / std::min(in, out)));
    awaits_frames_ = &process;
  }
}

void WatchdogLines::read_status(const InputLine& line, const GroupTag& group, Process& process) {
  static const Regex kCounts(
      R"([Ll]ast enqueued (?:NCCL )?work: (-?\d+), last completed (?:NCCL )?work: (-?\d+))");
  static const Regex kFailedWork(R"((?:at work sequence id|at work|at NCCL work): (\d+))");
  const auto counts = kCounts.search(line.text);
  if (!counts) return;
  const auto entered = parse_sequence((*counts)[1]);
  const auto failed = kFailedWork.search(line.text);
  if (!failed) {
    const std::int64_t next = parse_sequence((*counts)[2]).value_or(0) + 1;
    process.default_group = {
        {.sequence = next, .finished = next > entered, .line = line.number}, group, entered};
    return;
  }
  // Each group has a watchdog of its own, and this line follows that watchdog's timeout.
  const auto wait =
      std::ranges::find_if(process.waits.rbegin(), process.waits.rend(), [&](const Wait& candidate) {
        return !candidate.last_entered && candidate.call.sequence == parse_sequence((*failed)[1]);
      });
  if (wait == process.waits.rend()) return;
  wait->group = group;
  wait->last_entered = entered;
  awaits_frames_ = &process;
}

void WatchdogLines::read_fingerprints(const InputLine& line, const Printer& printer) {
  static const Regex kFingerprint(
      R"(Rank (\d+) is running (?:inconsistent )?collective: CollectiveFingerPrint\((?:SequenceNumber=(\d+),? ?)?OpType=(\w+))"
      R"((?:, TensorShape=(\[[\d, ]*\]))?)");
  constexpr std::size_t kMaxShapeLength = 64;
  std::string_view rest = line.text;
  for (auto print = kFingerprint.search(rest); print; print = kFingerprint.search(rest)) {
    const auto rank = parse_rank_number((*print)[1]);
    // The line starts with the printer's own call, and counts ranks within the group.
    if (!rank || (rest.size() == line.text.size() && printer.rank.value_or(*rank) != rank)) return;
    rest = text_after(rest, print->front());
    RecordedCall call{.sequence = parse_sequence((*print)[2]).value_or(0),
                      .operation = operation_name((*print)[3]),
                      .line = line.number};
    if (!(*print)[4].empty())
      call.arguments = fmt::format("shape {}", (*print)[4].substr(0, kMaxShapeLength));
    if (Process& process = processes_[{.rank = rank}]; process.waits.empty())
      process.waits.push_back({call, {.rank = *rank}});
  }
}

void WatchdogLines::read_frame(std::string_view text) {
  static const Regex kFrame(R"(#(\d+) (\S+) from (\S+):(\d+))");
  const auto frame =
      awaits_frames_ != nullptr && contains(text, " from ") ? kFrame.search(text) : std::nullopt;
  if (frame && awaits_frames_->waits.back().frames.offer((*frame)[3], (*frame)[4], (*frame)[2]))
    awaits_frames_ = nullptr;
}

GroupProgress WatchdogLines::progress_in(const Wait& wait, int rank, bool groups_are_distinct) {
  const GroupTag& tag = wait.group;
  GroupProgress group{
      .name = tag.name, .rank_in_group = tag.rank, .last_entered = wait.last_entered, .calls = {wait.call}};
  group.calls.front().frame = wait.frames.frame();
  if (!tag.description.empty() && tag.description != "undefined") group.description = tag.description;
  if (is_default(tag) && tag.rank == rank && (tag.id || groups_are_distinct)) {
    group.name = tag.id ? "0" : "?";
    group.description = tag.id ? std::optional<std::string>(kDefaultGroup) : std::nullopt;
  } else if (group.name.empty()) {
    // Nothing shows who else is in this group, so the call is compared with no other.
    group.name = fmt::format("? {} {}", rank, wait.call.line.value_or(0));
  }
  return group;
}

std::vector<RankProgress> WatchdogLines::progress(const std::string& file,
                                                  const ProcessTable& processes) const {
  // Where PyTorch tags lines with the global rank, those without the tag only repeat others.
  const bool has_tags =
      std::ranges::any_of(processes_, [](const auto& entry) { return entry.first.rank.has_value(); });
  const auto waits_in_several_groups = [](const auto& entry) {
    const std::vector<Wait>& waits = entry.second.waits;
    return std::ranges::adjacent_find(waits, [](const Wait& a, const Wait& b) {
             return b.call.sequence != a.call.sequence + 1;
           }) != waits.end();
  };
  const bool groups_are_distinct = std::ranges::none_of(processes_, waits_in_several_groups);

  std::map<int, RankProgress> by_rank;
  for (const auto& [key, process] : processes_) {
    if ((has_tags && !key.rank) || (process.waits.empty() && !process.default_group)) continue;
    const int rank = processes.complete(key).rank.value_or(key.likely_rank.value_or(0));
    RankProgress& progress =
        by_rank.try_emplace(rank, RankProgress{.source = {file}, .rank = rank}).first->second;
    for (const Wait& wait : process.waits) add_calls(progress, progress_in(wait, rank, groups_are_distinct));
    const auto is_in_default_group = [](const Wait& wait) { return is_default(wait.group); };
    if (process.default_group && std::ranges::none_of(process.waits, is_in_default_group)) {
      GroupProgress group = progress_in(*process.default_group, rank, true);
      if (group.calls.front().finished) group.calls.front().sequence = group.last_entered.value_or(0);
      add_calls(progress, std::move(group));
    }
  }
  std::vector<RankProgress> ranks;
  ranks.reserve(by_rank.size());
  for (auto& [rank, progress] : by_rank) ranks.push_back(std::move(progress));
  return ranks;
}

std::optional<int> WatchdogLines::largest_group() const {
  std::optional<int> size;
  for (const auto& [printer, process] : processes_) {
    for (const Wait& wait : process.waits) size = std::max(size, wait.group_size);
  }
  return size;
}

}  // namespace commroof::readers
