#include "timeline/call_collector.hpp"

#include <algorithm>

#include "timeline/comm_kernels.hpp"
#include "util/rank_list.hpp"

namespace commroof::timeline {

const HostCall* CallCollector::call_around(const LaunchCall& launch) const {
  // Calls nest only a few deep, so one that is further back has long ended.
  constexpr int kMaxCallsBack = 8;
  const std::vector<HostCall>& calls = recording_.enclosing_calls;
  auto next =
      std::ranges::upper_bound(calls, std::pair(launch.thread, launch.start), {},
                               [](const HostCall& call) { return std::pair(call.thread, call.time.start); });
  for (int tried = 0; tried < kMaxCallsBack && next != calls.begin(); ++tried) {
    const HostCall& call = *--next;
    if (call.thread == launch.thread && launch.start <= call.time.end) return &call;
  }
  return nullptr;
}

std::optional<int> CallCollector::peer_in_job(const CallFacts& facts, std::size_t group) {
  const auto [entry, is_new] = members_.try_emplace(group);
  if (is_new) entry->second = unpack_ranks(recording_.common.groups[group].members);
  const std::vector<int>& members = entry->second;
  const std::optional<int> own = recording_.common.identity.rank;
  if (!own) return std::nullopt;
  if (facts.peer_in_group && static_cast<std::size_t>(*facts.peer_in_group) < members.size())
    return members[static_cast<std::size_t>(*facts.peer_in_group)];
  if (members.size() == 2) return members[members[0] == own ? 1 : 0];
  return facts.peer_in_job == own ? std::nullopt : facts.peer_in_job;
}

/// Fills in only what the call does not have yet.
void CallCollector::apply(const CallFacts& facts, Call& call) {
  if (!call.collective) call.collective = facts.collective;
  if (!call.datatype) call.datatype = facts.datatype;
  if (!call.sequence) call.sequence = facts.sequence;
  if (!call.bytes) {
    call.bytes = facts.bytes;
    call.bytes_are_per_rank = facts.bytes_are_per_rank;
  }
  const auto group = groups_.find(facts.group);
  if (group == groups_.end()) return;
  if (!call.group) call.group = group->second;
  for (const Message& message : facts.messages) call.messages.emplace_back(message).group = group->second;
  if (!facts.is_send || call.collective != Collective::sendrecv) return;
  if (const auto peer = peer_in_job(facts, group->second))
    call.messages.push_back({group->second, *peer, *facts.is_send});
}

void CallCollector::add(Call kernel, const CallFacts* own_facts, const LaunchCall* launch) {
  const bool is_eager = launch != nullptr && !kernel.in_graph;
  const HostCall* const around = is_eager ? call_around(*launch) : nullptr;
  std::size_t index = calls_.size();
  if (own_facts != nullptr && own_facts->id) index = by_id_.try_emplace(*own_facts->id, index).first->second;
  if (own_facts == nullptr && around != nullptr)
    index = by_host_call_.try_emplace(around, index).first->second;
  if (is_eager)
    launches_[{launch->thread, launch->start}] = own_facts == nullptr ? std::optional(index) : std::nullopt;
  if (index < calls_.size()) {
    calls_[index].time.end = std::max(calls_[index].time.end, kernel.time.end);
    if (calls_[index].kernel == nullptr) calls_[index].kernel = kernel.kernel;
    return;
  }
  Call& call = calls_.emplace_back(std::move(kernel));
  if (own_facts != nullptr) {
    CallFacts facts = *own_facts;
    if (around != nullptr) facts.peer_in_group = around->facts.peer_in_group;
    apply(facts, call);
  }
  call.has_range = around != nullptr;
  if (around != nullptr) apply(around->facts, call);
  if (call.bytes) bytes_ = bytes_.value_or(0) + *call.bytes;
}

void CallCollector::apply_queued_calls() {
  std::map<std::size_t, Bytes> collective_bytes;
  for (const HostCall& queued : recording_.queued_calls) {
    const auto launch = launches_.lower_bound({queued.thread, queued.time.start});
    if (launch == launches_.end() || launch->first.first != queued.thread || !launch->second) continue;
    Call& call = calls_[*launch->second];
    const bool is_message = queued.facts.is_send.has_value();
    // The sends of an all-to-all, or the parts of a fused collective, add up to its size.
    if (!is_message || (call.collective == Collective::alltoall && *queued.facts.is_send))
      collective_bytes[*launch->second] += queued.facts.bytes.value_or(0);
    apply(queued.facts, call);
  }
  for (const auto& [index, bytes] : collective_bytes) {
    if (bytes == 0) continue;
    calls_[index].bytes = bytes;
    bytes_ = bytes_.value_or(0) + bytes;
  }
}

void CallCollector::move_into(Timeline& timeline) {
  apply_queued_calls();
  for (Call& call : calls_) {
    if (call.kernel != nullptr && !call.collective) call.collective = call.kernel->collective;
  }
  std::ranges::move(calls_, std::back_inserter(timeline.calls));
  std::ranges::stable_sort(timeline.calls, {}, [](const Call& call) { return call.time.start; });
  timeline.identity.bytes = bytes_;
}

}  // namespace commroof::timeline
