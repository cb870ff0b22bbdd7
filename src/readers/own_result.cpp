// The result.json that commroof writes.

#include "readers/formats.hpp"
#include "readers/input/json_parser.hpp"
#include "result/result_fields.hpp"

namespace commroof::readers {

void read_own_result(InputFile& input, ParsedFile& file) {
  const ParsedJson json = parse_json_document(input, &file, kMaxResultBytes);
  if (json.is_cut) refuse_input({file.name, input.line_number()}, "the JSON is cut short.");
  if (!json.object.contains("format")) return;
  const std::vector<Note> notes = file.result.notes;
  file.result = locate_errors({file.name}, [&] { return result_from_json_value(json.object); });
  file.result.notes.insert(file.result.notes.end(), notes.begin(), notes.end());
  for (ServingRun& run : file.result.serving) {
    if (!run.source) run.source = Source{file.name};
  }
  for (Run& run : std::exchange(file.result.runs, {})) {
    if (!run.source) run.source = Source{file.name};
    file.drafts.push_back({.run = std::move(run), .is_from_own_result = true});
  }
}

}  // namespace commroof::readers
