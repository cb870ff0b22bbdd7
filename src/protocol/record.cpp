#include "protocol/record.hpp"

#include <zlib.h>

#include "result/result_fields.hpp"
#include "util/error.hpp"

namespace commroof {

// Static, because argument-dependent lookup does not see into an unnamed namespace.
static void describe_fields(auto& field, Is<VisibleGpu> auto& gpu) {
  field("index", gpu.index);
  field("name", gpu.name);
  field("uuid", gpu.uuid);
  field("free_bytes", gpu.free_bytes);
}

static void describe_fields(auto& field, Is<Inventory> auto& inventory) {
  field("gpus", inventory.gpus);
  field("library", inventory.library);
  field("can_capture_graphs", inventory.can_capture_graphs);
  field("ranks_can_share_gpu", inventory.ranks_can_share_gpu);
  field("processes", inventory.processes);
  field("nodes", inventory.nodes);
  field("gpus_are_shared", inventory.gpus_are_shared);
  field("under_mps", inventory.under_mps);
}

static void describe_fields(auto& field, Is<SizeLimit> auto& limit) {
  field("asked", limit.asked);
  field("fitted", limit.fitted);
}

static void describe_fields(auto& field, Is<Stall> auto& stall) {
  field("first_rank", stall.first_rank);
  field("ranks", stall.ranks);
  field("host", stall.host);
  field("activity", stall.activity);
  field("phase", stall.phase);
  field("job_ranks", stall.job_ranks);
}

static void describe_fields(auto& field, Is<ProcessStarted> auto& started) {
  field("process", started.process);
  field("processes", started.processes);
}

static void describe_fields(auto& field, Is<Heartbeat> auto& beat) { field("activity", beat.activity); }
static void describe_fields(auto& field, Is<IterationTimes> auto& times) {
  field("by_process", times.by_process);
}
static void describe_fields(auto& field, Is<NodeCounts> auto& counts) { field("by_rank", counts.by_rank); }
static void describe_fields(auto& /*field*/, Is<RunBegin> auto& /*record*/) {}
static void describe_fields(auto& /*field*/, Is<RunEnd> auto& /*record*/) {}

namespace {

std::string checksum(std::string_view text) {
  return fmt::format("{:08x} ", crc32_z(0, reinterpret_cast<const Bytef*>(text.data()), text.size()));
}

template <std::size_t Kind = 0>
Record read_record(std::size_t kind, const Json& body) {
  if constexpr (Kind + 1 < std::variant_size_v<Record>) {
    if (kind != Kind) return read_record<Kind + 1>(kind, body);
  }
  std::variant_alternative_t<Kind, Record> record;
  read_json(body, record, "record");
  return record;
}

}  // namespace

std::string encode_record(const Record& record) {
  const Json body = std::visit([](const auto& content) { return to_json_value(content); }, record);
  const std::string payload = dump_json(Json::array({record.index(), body}), JsonLayout::one_line);
  return fmt::format("{}{}{}", kRecordTag, checksum(payload), payload);
}

std::optional<Record> decode_record(std::string_view line) {
  // A launcher may have put its own prefix in front.
  const std::size_t tag = line.find(kRecordTag);
  if (tag == std::string_view::npos) return std::nullopt;
  const std::string_view rest = trim(line.substr(tag + kRecordTag.size()));
  const std::string_view payload = rest.substr(std::min(rest.size(), checksum("").size()));
  const Json parsed = rest.starts_with(checksum(payload)) ? Json::parse(payload, nullptr, false) : Json();
  if (!parsed.is_array() || parsed.size() != 2 || !parsed[0].is_number_unsigned()) refuse_damaged_record();
  return read_record(parsed[0].get<std::size_t>(), parsed[1]);
}

void refuse_damaged_record() {
  throw MeasurementError(
      "a worker's record arrived damaged. Other output was mixed into it, or the launcher split it.");
}

void apply_record(const Record& record, Result& result) {
  const auto last_of = [](auto& list) -> auto& {
    if (list.empty()) throw MeasurementError("a worker's records arrived out of order.");
    return list.back();
  };
  if (const auto* note = std::get_if<Note>(&record)) add_note(result, *note);
  if (const auto* limit = std::get_if<SizeLimit>(&record)) {
    add_note(result,
             {NoteId::sweep_limited,
              fmt::format("The sweep ends at {}, not {}, because each rank needs two buffers in memory.",
                          format_size(limit->fitted), format_size(limit->asked))});
  }
  if (const auto* host = std::get_if<Host>(&record)) result.hosts.push_back(*host);
  if (const auto* run = std::get_if<Run>(&record)) result.runs.push_back(*run);
  if (const auto* device = std::get_if<Device>(&record)) last_of(result.runs).devices.push_back(*device);
  if (const auto* point = std::get_if<Point>(&record)) last_of(result.runs).points.push_back(*point);
  if (const auto* time = std::get_if<RankTime>(&record)) last_of(result.runs).rank_times.push_back(*time);
  if (std::holds_alternative<RunEnd>(record)) last_of(result.runs).complete = true;
}

std::string describe_ranks_on(int first_rank, int ranks, std::string_view host) {
  return ranks == 1 ? fmt::format("rank {} on {}", first_rank, host)
                    : fmt::format("ranks {} to {} on {}", first_rank, first_rank + ranks - 1, host);
}

std::string_view describe_phase(Phase phase) {
  constexpr std::array<std::string_view, 3> kWords{"blocked in a call", "polling for the operation to end",
                                                   "waiting for the other ranks"};
  return kWords.at(static_cast<std::size_t>(phase));
}

}  // namespace commroof
