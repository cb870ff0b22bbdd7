#include "core/record.hpp"

#include <zlib.h>

#include "core/error.hpp"
#include "core/result_fields.hpp"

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
}

static void describe_fields(auto& /*field*/, Is<Heartbeat> auto& /*record*/) {}
static void describe_fields(auto& /*field*/, Is<RunEnd> auto& /*record*/) {}

namespace {

constexpr std::string_view kTag = "@commroof ";

std::string checksum(std::string_view text) {
  return textf("{:08x} ", crc32_z(0, reinterpret_cast<const Bytef*>(text.data()), text.size()));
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
  return textf("{}{}{}", kTag, checksum(payload), payload);
}

std::optional<Record> decode_record(std::string_view line) {
  // A launcher may have put its own prefix in front.
  const std::size_t tag = line.find(kTag);
  if (tag == std::string_view::npos) return std::nullopt;
  const std::string_view rest = trim(line.substr(tag + kTag.size()));
  const std::string_view payload = rest.substr(std::min(rest.size(), checksum("").size()));
  const Json parsed = rest.starts_with(checksum(payload)) ? Json::parse(payload, nullptr, false) : Json();
  if (!parsed.is_array() || parsed.size() != 2 || !parsed[0].is_number_unsigned()) {
    throw MeasurementError("a worker's record arrived damaged; other output was mixed into it.");
  }
  return read_record(parsed[0].get<std::size_t>(), parsed[1]);
}

void apply_record(const Record& record, Result& result) {
  std::vector<Run>& runs = result.runs;
  const auto open_run = [&]() -> Run& {
    if (runs.empty()) throw MeasurementError("a worker's records arrived out of order.");
    return runs.back();
  };
  if (const auto* note = std::get_if<Note>(&record)) {
    if (std::ranges::find(result.notes, *note) == result.notes.end()) result.notes.push_back(*note);
  }
  if (const auto* run = std::get_if<Run>(&record)) runs.push_back(*run);
  if (const auto* device = std::get_if<Device>(&record)) open_run().devices.push_back(*device);
  if (const auto* setting = std::get_if<Setting>(&record)) open_run().settings.push_back(*setting);
  if (const auto* point = std::get_if<Point>(&record)) open_run().points.push_back(*point);
  if (std::holds_alternative<RunEnd>(record)) open_run().complete = true;
}

}  // namespace commroof
