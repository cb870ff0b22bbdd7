// Whole JSON documents that hold runs of collectives.

#include <utility>

#include "readers/formats.hpp"
#include "readers/json_input.hpp"
#include "readers/nccl_tests/json.hpp"
#include "result/result_fields.hpp"
#include "util/regex.hpp"

namespace commroof::readers {
namespace {

void read_own_result(const Json& json, Reading& reading) {
  try {
    reading.rest = result_from_json_value(json);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", reading.file, error.what()));
  }
  for (ServingRun& run : reading.rest.serving) {
    if (!run.source) run.source = Source{reading.file};
  }
  for (Run& run : std::exchange(reading.rest.runs, {})) {
    if (!run.source) run.source = Source{reading.file};
    reading.drafts.push_back({.run = std::move(run), .is_settled = true});
  }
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
      if (part == std::string_view("llm_points")) set_label(draft.run, {std::string(kSizesLabel), "models"});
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
                           fmt::format("an entry of {} was left out, because it lacks a size or a {} time.",
                                       part, name_of(launch)));
        }
      }
    }
  }
}

}  // namespace

bool starts_json_document(std::string_view start) {
  static const Regex kOpening(R"(^\s*(```\w*\s*)?\{)");
  static const Regex kKnownKey(
      R"re("(format"\s*:\s*\d|created_by"|runs"\s*:\s*\[|nccl_version"|out_of_place"|size_sweep"|llm_points"|start_time"\s*:\s*"[^"]*"\s*,\s*"args"))re");
  return kOpening.matches(start) && kKnownKey.matches(start);
}

bool starts_own_result(std::string_view start) {
  static const Regex kOpening(R"(^\s*\{\s*"format"\s*:\s*\d+\s*,\s*"created_by")");
  return kOpening.matches(start);
}

void read_json_document(std::string_view text, Reading& reading) {
  const WholeJson whole = whole_json(text, {reading.file});
  const Json json = parse_json(whole, reading.file);
  const bool is_own = json.contains("format");
  if (whole.was_cut && (is_own || json.empty()))
    throw InputError(fmt::format("{}: the JSON is cut short.", reading.file));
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
    read_nccl_tests_json(json, whole.was_cut, reading);
  }
}

}  // namespace commroof::readers
