// The file that nccl-tests writes with -J.

#include "readers/formats.hpp"
#include "readers/input/json_parser.hpp"
#include "result/nccl_version.hpp"
#include "util/secrets.hpp"

namespace commroof::readers {
namespace {

void describe_nccl_tests(const Json& json, RunDraft& draft) {
  Run& run = draft.run;
  std::vector<std::string_view> arguments;
  for (const Json& word : list_at(json, "args")) {
    if (word.is_string()) arguments.emplace_back(word.get_ref<const std::string&>());
  }
  if (!arguments.empty()) run.collective = collective_in_name(arguments.front());
  label_registration(run, arguments);
  for (const Json& entry : list_at(json, "env")) {
    if (const auto variable = parse_variable(entry.is_string() ? entry.get<std::string>() : "")) {
      add_setting(run, {variable->name, variable->value, std::string(kFromEnvironment), run.source});
    }
  }
  if (const auto code = parse_count(text_at(json, "nccl_version")); code > 0)
    run.library = {"NCCL", NcclVersion::from_code(*code).text()};

  const Json& config = member(json, "config");
  if (parse_count(text_at(config, "graph")) > 0) run.launch = Launch::graph;
  // Only commroof's files have these two.
  run.medium = parse_name<Medium>(text_at(config, "medium"));
  if (const std::string epilogue(text_at(config, "epilogue")); epilogue.starts_with("rmsnorm:"))
    set_label(run, {std::string(kEpilogueLabel), epilogue});
  if (!json.contains("results")) return;  // The device list may be incomplete.
  // nccl-tests lists only the first GPU of each process.
  const std::int64_t per_process = std::int64_t{parse_ranks(text_at(config, "nthreads")).value_or(1)} *
                                   parse_ranks(text_at(config, "ngpus")).value_or(1);
  run.gpus_per_thread = parse_ranks(text_at(config, "ngpus"));
  const Json& devices = list_at(config, "devices");
  constexpr std::int64_t kMaxPerProcess = 64;
  for (const Json& device : devices) {
    if (text_at(device, "group") != text_at(devices.front(), "group") || run.devices.size() > 100'000)
      continue;
    for (std::int64_t i = 0; i < std::min(per_process, kMaxPerProcess); ++i) {
      run.devices.push_back({.rank = static_cast<int>(run.devices.size()),
                             .host = text_at(device, "hostname"),
                             .pid = parse_count(text_at(device, "pid")),
                             .name = name_at(device, "device_info")});
    }
  }
  if (!run.devices.empty()) draft.listed_ranks = static_cast<int>(run.devices.size());
}

void read_nccl_tests_row(const Json& row, RunDraft& draft, ParsedFile& file) {
  for (const Placement placement : kPlacements) {
    const Json& cells = member(row, name_of(placement).data());
    if (cells.is_null()) continue;
    const bool enqueue_time = cells.contains("cpu_time");
    if (enqueue_time) set_label(draft.run, {std::string(kTimeLabel), "host enqueue"});
    const auto size = parse_bytes(text_at(row, "size"));
    const auto time = parse_figure(text_at(cells, enqueue_time ? "cpu_time" : "time"));
    const auto algbw = parse_figure(text_at(cells, "alg_bw"));
    if (!size || !time || !algbw) {
      file.note_unread(
          std::nullopt,
          fmt::format(
              "the result of size {} {} was left out, because its size, time or algbw is not a number.",
              text_at(row, "size"), in_prose(placement)));
      continue;
    }
    Point point{.bytes = *size,
                .placement = placement,
                .time_us = *time,
                .algbw_gbs = *algbw,
                .busbw_gbs = parse_figure(text_at(cells, "bus_bw"))};
    if (const auto wrong = parse_figure(text_at(cells, "nwrong")))
      point.wrong = static_cast<std::uint64_t>(*wrong);
    file.add_point(draft, std::move(point));
  }
}

}  // namespace

void read_nccl_tests_json(InputFile& input, ParsedFile& file) {
  const ParsedJson parsed = parse_json_document(input, &file);
  const Json& json = parsed.object;
  if (!json.contains("args") && !json.contains("results")) return;
  RunDraft* draft = &file.add_draft(Tool::nccl_tests, std::nullopt);
  describe_nccl_tests(json, *draft);
  const RunDraft common = *draft;
  for (const Json& row : list_at(json, "results")) {
    const auto kind =
        std::tuple(name_at(row, "type"), name_at(row, "redop"), parse_count(text_at(row, "root")));
    if (!draft->run.points.empty() &&
        kind != std::tie(draft->run.datatype, draft->run.reduction, draft->run.root)) {
      draft = &(file.add_draft(Tool::nccl_tests, std::nullopt) = common);
    }
    std::tie(draft->run.datatype, draft->run.reduction, draft->run.root) = kind;
    read_nccl_tests_row(row, *draft, file);
  }

  Run& run = draft->run;
  const auto note = [&](Clue::Kind kind, const std::string& text) {
    add_clue(run.clues, {kind, {{file.name}, text}});
  };
  for (const Json& error : list_at(json, "errors")) {
    if (error.is_string() && !trim(error.get_ref<const std::string&>()).empty())
      note(Clue::Kind::failure, hide_secrets(error.get<std::string>()));
  }
  if (text_at(member(json, "out_of_bounds"), "okay") == "false")
    note(Clue::Kind::failed_checks, "out_of_bounds.okay is false");
  if (!json.contains("out_of_bounds"))
    note(Clue::Kind::cut_short, parsed.is_cut
                                    ? "the file is cut short"
                                    : "the file has no out_of_bounds key, which nccl-tests writes last");
  run.complete = json.contains("out_of_bounds") && find_clue(run.clues, Clue::Kind::failure) == nullptr;
}

}  // namespace commroof::readers
