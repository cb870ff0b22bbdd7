// The traces of torch.profiler: one JSON object, of which only the list of events is large.

#include "readers/formats.hpp"
#include "readers/input/json_parser.hpp"
#include "readers/traces/pytorch_recorder.hpp"
#include "util/rank_list.hpp"

namespace commroof::readers {
namespace {

/// Skips white space and separators, and gives the next character, or 0 at the end.
char next_token(InputFile& input) {
  for (std::string_view text = input.peek(); !text.empty(); text = input.peek()) {
    const std::size_t at = text.find_first_not_of(" \t\r\n,:");
    input.skip(std::min(at, text.size()));
    if (at != std::string_view::npos) return input.peek().front();
  }
  return 0;
}

void add_process_group(const Json& config, timeline::Recording& recording) {
  timeline::Group& group = recording.group_named(printable(text_at(config, "pg_name")));
  if (const auto size = parse_ranks(text_at(config, "pg_size"))) group.size = size;
  if (const auto description = name_at(config, "pg_desc")) group.description = printable(*description);
  std::vector<int> ranks;
  for (const Json& rank : list_at(config, "ranks")) {
    if (rank.is_number_unsigned() && rank < kMaxRanks) ranks.push_back(rank.get<int>());
  }
  // Some versions list no ranks for a group of all.
  if (ranks.empty() && group.size && group.size == recording.common.world_size)
    ranks = ranks_below(*group.size);
  if (!ranks.empty()) group.members = pack_ranks(ranks);
}

void add_header(const Json& header, const ParsedFile& file, timeline::Recording& recording) {
  timeline::Timeline& common = recording.common;
  const Json& distributed = member(header, "distributedInfo");
  common.world_size = parse_ranks(text_at(distributed, "world_size"));
  common.identity.rank = parse_rank_number(text_at(distributed, "rank"));
  if (const auto host = name_at(header, "host_name")) common.identity.host = printable(*host);
  file.require_room(list_at(distributed, "pg_config").size(), kMaxGroupsPerFile, "process groups",
                    std::nullopt);
  for (const Json& config : list_at(distributed, "pg_config")) add_process_group(config, recording);
  for (timeline::Group& group : common.groups) {
    if (group.description == "undefined") group.description.reset();
  }
  const Json& devices = list_at(header, "deviceProperties");
  if (!devices.empty()) common.visible_gpus = static_cast<int>(devices.size());
  for (const Json& device : devices) {
    const auto gpu = recording.gpus.find(parse_count(text_at(device, "id")).value_or(0));
    if (gpu != recording.gpus.end() && name_at(device, "name"))
      gpu->second.gpu = printable(text_at(device, "name"));
  }
}

/// Returns false if the input ends within the list.
bool read_events(InputFile& input, ParsedFile& file, timeline::Recording& recording) {
  input.skip(1);
  PytorchRecorder recorder(file, recording);
  const EventListEnd end = read_event_list(input, [&](const TraceEvent& event) { recorder.add(event); });
  if (end.damaged_events > 0) {
    file.note_unread(
        end.first_damaged_line,
        fmt::format("the JSON of this event is not valid. commroof left out {} like it, and read the rest.",
                    counted(end.damaged_events, "event")));
  }
  if (recorder.untimed_events() > 0) {
    file.note_unread(std::nullopt, fmt::format("commroof left out {} of the GPU without a valid ts or dur.",
                                               counted(recorder.untimed_events(), "event")));
  }
  return !end.is_cut;
}

}  // namespace

void read_pytorch_trace(InputFile& input, ParsedFile& file) {
  timeline::Recording recording;
  Json header = Json::object();
  input.skip(std::min(input.peek().find_first_of("{["), input.peek().size()));
  const bool is_bare_list = next_token(input) == '[';
  bool has_events = is_bare_list;
  bool is_whole = !is_bare_list || read_events(input, file, recording);
  if (!is_bare_list && !input.peek().empty()) input.skip(1);
  while (!is_bare_list && is_whole && next_token(input) == '"') {
    const std::optional<Json> key = parse_json_value(input);
    if (key == "traceEvents" && next_token(input) == '[') {
      has_events = true;
      is_whole = read_events(input, file, recording);
      continue;
    }
    next_token(input);
    std::optional<Json> value = parse_json_value(input);
    if (!key || !value) break;
    header[key->get<std::string>()] = std::move(*value);
  }
  if (!has_events) {
    refuse_input({input.name(), input.line_number()}, "this trace {} before its list of events.",
                 input.peek().empty() ? "is cut short" : "is not valid JSON");
  }
  if (!is_whole)
    file.note_unread(input.line_number(), "the trace is cut short, so only its whole events were read.");
  recording.common.identity.is_cut = !is_whole;
  add_header(header, file, recording);
  finish_recording(recording, file);
}

}  // namespace commroof::readers
