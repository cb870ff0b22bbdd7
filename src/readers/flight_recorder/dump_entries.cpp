#include "readers/flight_recorder/dump_entries.hpp"

#include <algorithm>
#include <utility>

#include "readers/job_log/call_names.hpp"
#include "util/rank_list.hpp"

namespace commroof::readers {
namespace {

/// A rank that is this far ahead of another has no call in common with it that could explain a hang.
constexpr std::size_t kCallsKept = 8;
/// A pickle can refer to one long list many times, so no loop over an entry's lists may depend on their
/// length.
constexpr std::size_t kMaxInnerItems = 256;
constexpr std::size_t kMaxEntryTextLength = 64;

std::span<const PlainData::Value> first_items(const PlainData& data, PlainData::Value list,
                                              std::size_t count = kMaxInnerItems) {
  const auto items = data.items(list);
  return items.first(std::min(items.size(), count));
}

}  // namespace

void DumpEntries::add(PlainData::Value entry, std::int64_t order) {
  const auto number = [&](std::string_view key) {
    return std::clamp<std::int64_t>(data_.integer(data_.field(entry, key)).value_or(0), 0, kMaxSequence);
  };
  const std::string_view name =
      data_.text(data_.field(entry, "profiling_name")).substr(0, kMaxEntryTextLength);
  const std::size_t arrow = std::min(name.find("->"), name.find("<-"));
  std::int64_t collective = number("collective_seq_id");
  std::int64_t transfer = number("p2p_seq_id");
  // The first versions have one counter for both.
  if (collective + transfer == 0) collective = transfer = number("seq_id");
  // Gloo has no events, so its entries are only ever retired.
  const bool is_finished = data_.text(data_.field(entry, "state")) == "completed" ||
                           (name.starts_with("gloo") && number("retired") != 0);

  // The calls of a batch never change their state. The entry that closes the batch has it.
  const bool closes_batch = name.ends_with(":coalesced");
  const bool is_transfer =
      arrow != std::string_view::npos || number("is_p2p") != 0 || (closes_batch && last_is_transfer_);
  last_is_transfer_ = is_transfer && !closes_batch;
  if (!closes_batch || !is_transfer) last_collective_ = std::max(last_collective_, collective);
  std::vector<Entry>& entries = is_transfer ? transfers_ : collectives_;
  const std::int64_t sequence = is_transfer ? transfer : collective;
  if (entries.empty() || entries.back().sequence != sequence)
    entries.push_back({.sequence = sequence, .order = order});
  Entry& call = entries.back();
  call.value = entry;
  call.is_finished = is_finished;
  if (const auto peer = arrow != std::string_view::npos ? parse_count(name.substr(arrow + 2)) : std::nullopt;
      peer && call.peers.size() < kMaxInnerItems)
    call.peers.push_back(*peer);
}

std::uint64_t DumpEntries::input_elements(const Entry& entry) const {
  constexpr std::size_t kMaxDimensions = 16;
  std::uint64_t total = 0;
  for (const PlainData::Value shape : first_items(data_, data_.field(entry.value, "input_sizes"))) {
    std::uint64_t elements = 1;
    for (const PlainData::Value size : first_items(data_, shape, kMaxDimensions))
      elements *= static_cast<std::uint64_t>(data_.integer(size).value_or(0));
    total += elements;
  }
  return total;
}

RecordedCall DumpEntries::call_of(const Entry& entry) const {
  RecordedCall call{.sequence = entry.sequence,
                    .operation = operation_name(data_.text(data_.field(entry.value, "profiling_name"))),
                    .finished = entry.is_finished,
                    .order = entry.order};
  if (has_equal_inputs(call.operation)) {
    call.elements = input_elements(entry);
    for (const PlainData::Value type : first_items(data_, data_.field(entry.value, "input_dtypes"), 1))
      call.arguments = letters_and_digits(data_.text(type).substr(0, kMaxEntryTextLength));
  }
  FrameChooser frames;
  for (const PlainData::Value frame : first_items(data_, data_.field(entry.value, "frames"))) {
    const std::string line = fmt::format("{}", data_.integer(data_.field(frame, "line")).value_or(0));
    if (frames.offer(data_.text(data_.field(frame, "filename")), line,
                     data_.text(data_.field(frame, "name"))))
      break;
  }
  call.frame = frames.frame();
  return call;
}

bool DumpEntries::is_unusual(std::size_t index) const {
  constexpr std::size_t kMinHistory = 4;
  constexpr std::size_t kMaxHistory = 2000;
  const auto name_of_entry = [&](const Entry& entry) {
    return data_.text(data_.field(entry.value, "profiling_name")).substr(0, kMaxEntryTextLength);
  };
  const std::string_view name = name_of_entry(collectives_[index]);
  const std::uint64_t elements = input_elements(collectives_[index]);
  for (std::size_t earlier = index; earlier-- > index - std::min(index, kMaxHistory);) {
    if (name_of_entry(collectives_[earlier]) == name && input_elements(collectives_[earlier]) == elements)
      return false;
  }
  return index >= kMinHistory;
}

void DumpEntries::add_transfers(GroupProgress& group, const std::vector<int>& members,
                                std::optional<GroupStatus> status) const {
  // A dump of only the unfinished entries keeps the calls of finished batches, but not the entry that closed
  // them. The status must then decide, although its counters may be those of collectives.
  const bool status_counts_transfers = status && !transfers_.empty() &&
                                       status->last_enqueued == transfers_.back().sequence &&
                                       status->last_completed <= status->last_enqueued &&
                                       std::ranges::none_of(collectives_, &Entry::is_finished) &&
                                       std::ranges::none_of(transfers_, &Entry::is_finished);
  std::size_t kept = 0;
  for (const Entry& entry : transfers_) {
    if (entry.is_finished || (status_counts_transfers && entry.sequence <= status->last_completed)) continue;
    RecordedCall& call = group.calls.emplace_back(call_of(entry));
    call.point_to_point = true;
    for (const int peer : entry.peers) {
      if (std::cmp_less(peer, members.size())) call.peers.push_back(members[static_cast<std::size_t>(peer)]);
    }
    sort_unique(call.peers);
    if (++kept == kCallsKept) return;
  }
}

void DumpEntries::describe(GroupProgress& group, const std::vector<int>& members,
                           std::optional<GroupStatus> status) const {
  if (!collectives_.empty() || !transfers_.empty()) {
    group.last_entered = collectives_.empty() ? last_collective_ : collectives_.back().sequence;
  } else if (status) {
    group.last_enqueued = status->last_enqueued;
  }
  // The collectives of a group finish in order.
  std::size_t unfinished = collectives_.size();
  while (unfinished > 0 && !collectives_[unfinished - 1].is_finished) --unfinished;
  const std::size_t end = std::min(unfinished + kCallsKept, collectives_.size());
  for (std::size_t i = unfinished - std::min(unfinished, kCallsKept); i < end; ++i) {
    RecordedCall& call = group.calls.emplace_back(call_of(collectives_[i]));
    call.finished = i < unfinished;
    call.unusual = i + 2 >= unfinished && i <= unfinished && is_unusual(i);
  }
  add_transfers(group, members, status);
}

}  // namespace commroof::readers
