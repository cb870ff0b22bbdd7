#include "plugins/recorder/communicator.hpp"

namespace commroof::recorder {
namespace {

std::atomic<int> communicator_count = 0;

std::uint64_t bits_of(std::string_view datatype) {
  // NCCL has no name for uint8, and calls it "Unknown".
  if (datatype.ends_with("64")) return 64;
  if (datatype.ends_with("32")) return 32;
  return datatype.ends_with("16") ? 16 : 8;
}

}  // namespace

Communicator::Communicator(Recorder& recorder, std::uint64_t id, const char* name, int nodes, int ranks,
                           int rank)
    : recorder_(recorder), number_(communicator_count++) {
  recorder.file().add_fact("comm", number_, id, recorder.driver().current_gpu(), rank, ranks, nodes,
                           name == nullptr ? "" : name);
}

void Communicator::add(const Operation& operation) {
  const std::scoped_lock lock(mutex_);
  const std::string_view function = operation.function;
  // NCCL reports these once for each send and receive that it makes of them.
  const bool is_repeated = function == "AlltoAll" || function == "Gather" || function == "Scatter";
  const bool is_message = function == "Send" || function == "Recv";
  const bool is_first = !is_gathering_;
  if (is_first) {
    const Nanos lead = operation.is_launched ? 100 * kMillisecond : 0;
    call_ = {.number = call_.number + 1,
             .function = std::string(is_message ? "SendRecv" : function),
             .datatype = std::string(operation.datatype),
             .stream = operation.stream,
             .is_captured = operation.is_captured,
             .start = recorder_.is_recording() ? recorder_.event_time() - lead : 0,
             .thread = number_of_thread()};
    is_gathering_ = true;
  }
  if (function == "Send") ++call_.sends;
  if (function == "Recv") ++call_.receives;
  if (is_first || !is_repeated)
    (function == "Recv" ? call_.received : call_.bytes) += operation.count * bits_of(operation.datatype) / 8;
  if (is_message || operation.is_captured || (is_repeated && !is_first)) return;
  if (is_first)
    call_.sequence = operation.sequence ? static_cast<std::int64_t>(*operation.sequence) : collectives_;
  ++collectives_;
}

void Communicator::write(const std::string& line) const {
  if (call_.is_captured) {
    recorder_.file().add_capture(line);
  } else {
    recorder_.add_calls(line);
  }
}

/// This shows the reader which communicators the windows have missed.
void Communicator::note_unrecorded_call() {
  constexpr std::chrono::seconds kMinDistance(5);
  const auto now = std::chrono::steady_clock::now();
  if (now < last_noted_ + kMinDistance) return;
  last_noted_ = now;
  std::string line;
  append_line(line, "used", number_, wall_clock() - recorder_.file().origin());
  recorder_.file().add_events(line);
}

void Communicator::record() {
  is_gathering_ = false;
  if (call_.number == 0) return;
  if (!call_.is_captured && !recorder_.is_recording()) {
    note_unrecorded_call();
    return;
  }
  const std::uint64_t node = call_.is_captured ? recorder_.last_captured_node(call_.stream) : 0;
  std::string line;
  const auto append = [&](std::string_view kind, const auto&... place) {
    append_line(line, kind, place..., number_, call_.number, call_.function, call_.datatype, call_.bytes,
                call_.received, call_.sends, call_.receives);
  };
  if (call_.is_captured) {
    append("captured", node >> 32U, node & UINT32_MAX);
  } else {
    append("call", call_.start, recorder_.event_time(), call_.thread, call_.sequence);
  }
  write(line);
}

void Communicator::begin_launch() {
  const std::scoped_lock lock(mutex_);
  if (call_.thread != number_of_thread()) launches_on_another_thread_ = true;
  call_.thread = number_of_thread();
  if (recorder_.is_recording()) call_.start = recorder_.event_time();
}

void Communicator::end_launch() {
  const std::scoped_lock lock(mutex_);
  record();
}

void Communicator::end_group() {
  const std::scoped_lock lock(mutex_);
  // A non-blocking communicator may not have launched yet.
  if (is_gathering_ && !launches_on_another_thread_) record();
}

void Communicator::add_peer(bool is_send, int peer) {
  const std::scoped_lock lock(mutex_);
  // NCCL may report it late, from a callback. Nothing then shows whether it was eager or a replay.
  if (call_.thread != number_of_thread()) has_lost_count_ = true;
  if (call_.function != "SendRecv" || call_.thread != number_of_thread()) return;
  const std::int64_t sequence = call_.is_captured || has_lost_count_ ? -1 : messages_[{is_send, peer}]++;
  if (!call_.is_captured && !recorder_.is_recording()) return;
  std::string line;
  append_line(line, "peer", number_, call_.number, is_send, peer, sequence);
  write(line);
}

}  // namespace commroof::recorder
