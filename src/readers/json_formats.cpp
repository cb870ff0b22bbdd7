// The JSON that holds runs of collectives.

#include "core/environment.hpp"
#include "core/nccl_version.hpp"
#include "core/result_fields.hpp"
#include "readers/formats.hpp"
#include "readers/json_input.hpp"
#include "readers/regex.hpp"

namespace commroof::readers {
namespace {

void read_own_result(const Json& json, Reading& reading) {
  try {
    reading.rest = result_from_json_value(json);
  } catch (const InputError& error) {
    throw InputError(textf("{}: {}", reading.file, error.what()));
  }
  for (ServingRun& run : reading.rest.serving) {
    if (!run.source) run.source = Source{reading.file};
  }
  for (Run& run : std::exchange(reading.rest.runs, {})) {
    if (!run.source) run.source = Source{reading.file};
    reading.drafts.push_back({.run = std::move(run), .is_settled = true});
  }
}

void describe_nccl_tests(const Json& json, Draft& draft) {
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
  if (!json.contains("results")) return;  // The device list may be incomplete.
  // It lists each process's first GPU alone.
  const std::int64_t per_process = std::int64_t{parse_ranks(text_at(config, "nthreads")).value_or(1)} *
                                   parse_ranks(text_at(config, "ngpus")).value_or(1);
  const Json& devices = list_at(config, "devices");
  constexpr std::int64_t kMostPerProcess = 64;
  for (const Json& device : devices) {
    if (text_at(device, "device_hex") == "host") run.medium = Medium::host_memory;
    if (text_at(device, "group") != text_at(devices.front(), "group") || run.devices.size() > 100'000)
      continue;
    for (std::int64_t i = 0; i < std::min(per_process, kMostPerProcess); ++i) {
      run.devices.push_back({.rank = static_cast<int>(run.devices.size()),
                             .host = text_at(device, "hostname"),
                             .pid = parse_count(text_at(device, "pid")),
                             .name = name_at(device, "device_info")});
    }
  }
  if (!run.devices.empty()) draft.listed_ranks = static_cast<int>(run.devices.size());
}

void read_nccl_tests_row(const Json& row, Draft& draft, Reading& reading) {
  for (const Placement placement : kPlacements) {
    const Json& cells = member(row, name_of(placement).data());
    if (cells.is_null()) continue;
    const bool enqueue_time = cells.contains("cpu_time");
    if (enqueue_time) set_label(draft.run, {"time", "host enqueue"});
    const auto size = parse_bytes(text_at(row, "size"));
    const auto time = parse_figure(text_at(cells, enqueue_time ? "cpu_time" : "time"));
    const auto algbw = parse_figure(text_at(cells, "alg_bw"));
    if (!size || !time || !algbw) {
      reading.complain(std::nullopt, textf("the result of size {} was left out, because it lacks figures.",
                                           text_at(row, "size")));
      continue;
    }
    Point point{.bytes = *size,
                .placement = placement,
                .time_us = *time,
                .algbw_gbs = *algbw,
                .busbw_gbs = parse_figure(text_at(cells, "bus_bw"))};
    if (const auto wrong = parse_figure(text_at(cells, "nwrong")))
      point.wrong = static_cast<std::uint64_t>(*wrong);
    reading.add_point(draft, std::move(point));
  }
}

void read_nccl_tests(const Json& json, bool was_cut, Reading& reading) {
  Draft* draft = &reading.add_draft("nccl-tests", std::nullopt);
  describe_nccl_tests(json, *draft);
  const Draft common = *draft;
  for (const Json& row : list_at(json, "results")) {
    const auto kind =
        std::tuple(name_at(row, "type"), name_at(row, "redop"), parse_count(text_at(row, "root")));
    if (!draft->run.points.empty() &&
        kind != std::tie(draft->run.datatype, draft->run.reduction, draft->run.root)) {
      draft = &(reading.add_draft("", std::nullopt) = common);
    }
    std::tie(draft->run.datatype, draft->run.reduction, draft->run.root) = kind;
    read_nccl_tests_row(row, *draft, reading);
  }

  Run& run = draft->run;
  const auto note = [&](Clue::Kind kind, const std::string& text) {
    add_clue(run.clues, {kind, {{reading.file}, text}});
  };
  for (const Json& error : list_at(json, "errors")) {
    if (error.is_string() && !trim(error.get_ref<const std::string&>()).empty())
      note(Clue::Kind::failure, error.get<std::string>());
  }
  if (text_at(member(json, "out_of_bounds"), "okay") == "false")
    note(Clue::Kind::failed_checks, "out_of_bounds.okay is false");
  if (!json.contains("out_of_bounds"))
    note(Clue::Kind::cut_short, was_cut ? "the file is cut short" : "there is no out_of_bounds key");
  run.complete = json.contains("out_of_bounds") && find_clue(run.clues, Clue::Kind::failure) == nullptr;
}

/// torch.distributed.all_reduce, which works in place, timed eagerly and from a graph.
void read_tp_latency(const Json& json, Reading& reading) {
  for (const char* part : {"size_sweep", "llm_points"}) {
    if (list_at(json, part).empty()) continue;
    for (const Launch launch : {Launch::eager, Launch::graph}) {
      Draft& draft = reading.add_draft("tp_latency", std::nullopt);
      draft.run.collective = Collective::all_reduce;
      draft.run.ranks = parse_ranks(text_at(json, "world_size"));
      draft.run.launch = launch;
      if (const auto type = name_at(json, "dtype")) draft.run.datatype = split(*type, '.').back();
      if (part == std::string_view("llm_points")) set_label(draft.run, {"sizes", "models"});
      for (const Json& row : list_at(json, part)) {
        const auto size = parse_bytes(text_at(row, "bytes"));
        const auto time = parse_figure(text_at(row, launch == Launch::eager ? "eager_us" : "graph_us"));
        if (size && time) {
          reading.add_point(draft, {.bytes = *size,
                                    .placement = Placement::in_place,
                                    .time_us = *time,
                                    .algbw_gbs = bandwidth_gbs(*size, *time)});
        } else {
          reading.complain(std::nullopt,
                           textf("an entry of {} was left out, because it lacks a size or a {} time.", part,
                                 name_of(launch)));
        }
      }
    }
  }
}

class MscclppJsonlReader final : public LineReader {
 public:
  explicit MscclppJsonlReader(Reading& reading) : reading_(reading) {}

  bool take(const Line& line) override {
    const std::size_t start = line.text.rfind('{', line.text.find("Bw\""));
    const bool is_cut_row = line.unfinished && draft_ != nullptr;
    if (start == std::string_view::npos || !(contains(line.text, "Bw\"") || is_cut_row)) return false;
    const WholeJson whole = whole_json(line.text.substr(start), {reading_.file, line.number});
    const Json row = Json::parse(whole.text, nullptr, false);
    const auto size = parse_bytes(text_at(row, "size"));
    const auto time = parse_figure(text_at(row, "time"));
    const auto algbw = parse_figure(text_at(row, "algBw"));
    if (whole.was_cut || !size || !time || !algbw) {
      reading_.complain(line.number,
                        "this row was left out, because it is not whole JSON with size, time and algBw.");
      return true;
    }
    choose_run(row, line);
    const bool in_place = draft_->run.collective && traits(*draft_->run.collective).works_in_place;
    reading_.add_point(*draft_, {.bytes = *size,
                                 .placement = in_place ? Placement::in_place : Placement::out_of_place,
                                 .time_us = *time,
                                 .algbw_gbs = *algbw,
                                 .busbw_gbs = parse_figure(text_at(row, "busBw")),
                                 .line = line.number});
    return true;
  }

 private:
  void choose_run(const Json& row, const Line& line) {
    const Strings identity{text_at(row, "name"), text_at(row, "kernel"), text_at(row, "ranks"),
                           text_at(row, "ranksPerNode")};
    if (std::exchange(identity_, identity) == identity) return;
    draft_ = &reading_.add_draft("mscclpp-test", line.number);
    Run& run = draft_->run;
    run.collective = find_collective(identity[0]);
    set_label(run, {"kernel", identity[1]});
    run.ranks = parse_ranks(identity[2]);
    if (const auto per_node = parse_ranks(identity[3]); per_node && run.ranks)
      run.nodes = (*run.ranks + *per_node - 1) / *per_node;
    run.launch = Launch::graph;
    run.library.name = "MSCCL++";
  }

  Reading& reading_;
  Strings identity_;
  Draft* draft_ = nullptr;
};

}  // namespace

std::unique_ptr<LineReader> mscclpp_jsonl_reader(Reading& reading) {
  return std::make_unique<MscclppJsonlReader>(reading);
}

bool starts_json_document(std::string_view start) {
  static const Regex kOpening(R"(^\s*(```\w*\s*)?\{)");
  static const Regex kKnownKey(
      R"re("(format"\s*:\s*\d|created_by"|runs"\s*:\s*\[|nccl_version"|out_of_place"|size_sweep"|llm_points"|start_time"\s*:\s*"[^"]*"\s*,\s*"args"))re");
  return kOpening.matches(start) && kKnownKey.matches(start);
}

void read_json_document(std::string_view text, Reading& reading) {
  const WholeJson whole = whole_json(text, {reading.file});
  const Json json = parse_json(whole, reading.file);
  const bool is_own = json.contains("format");
  if (whole.was_cut && (is_own || json.empty()))
    throw InputError(textf("{}: the JSON is cut short.", reading.file));
  if (whole.was_cut) reading.complain(std::nullopt, "the JSON is cut short; its whole entries were read.");
  if (!whole.was_cut && contains(text.substr(whole.text.size()), "{")) {
    reading.complain(std::nullopt,
                     "only the first JSON document was read. Put the others into files of their own.");
  }
  if (is_own) {
    read_own_result(json, reading);
  } else if (json.contains("size_sweep") || json.contains("llm_points")) {
    read_tp_latency(json, reading);
  } else if (json.contains("args") || json.contains("results")) {
    read_nccl_tests(json, whole.was_cut, reading);
  }
}

}  // namespace commroof::readers
