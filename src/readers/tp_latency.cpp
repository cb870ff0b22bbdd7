// tp_latency.json has the eager and graph times of torch.distributed.all_reduce, which works in place.

#include "readers/formats.hpp"
#include "readers/input/json_parser.hpp"

namespace commroof::readers {

void read_tp_latency(InputFile& input, ParsedFile& file) {
  const Json json = parse_json_document(input, &file).object;
  for (const char* part : {"size_sweep", "llm_points"}) {
    if (list_at(json, part).empty()) continue;
    for (const Launch launch : {Launch::eager, Launch::graph}) {
      RunDraft& draft = file.add_draft(Tool::tp_latency, std::nullopt);
      draft.run.collective = Collective::all_reduce;
      draft.run.ranks = parse_ranks(text_at(json, "world_size"));
      draft.run.launch = launch;
      if (const auto type = name_at(json, "dtype")) draft.run.datatype = split(*type, '.').back();
      if (part == std::string_view("llm_points")) set_label(draft.run, {std::string(kSizesLabel), "models"});
      for (const Json& row : list_at(json, part)) {
        const auto size = parse_bytes(text_at(row, "bytes"));
        const auto time = parse_figure(text_at(row, launch == Launch::eager ? "eager_us" : "graph_us"));
        if (size && time) {
          file.add_point(draft, {.bytes = *size,
                                 .placement = Placement::in_place,
                                 .time_us = *time,
                                 .algbw_gbs = bandwidth_gbs(*size, *time)});
        } else {
          file.note_unread(std::nullopt,
                           fmt::format("an entry of {} was left out, because it lacks a size or a {} time.",
                                       part, name_of(launch)));
        }
      }
    }
  }
}

}  // namespace commroof::readers
