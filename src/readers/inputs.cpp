#include "readers/inputs.hpp"

#include <algorithm>
#include <span>

#include "readers/folder.hpp"
#include "readers/formats.hpp"
#include "readers/lines/unwrapped_lines.hpp"
#include "readers/nccl_tests/test_log.hpp"
#include "result/parts.hpp"
#include "util/error.hpp"
#include "util/files.hpp"

namespace commroof::readers {
namespace {

void read_lines(TextInput& input, Reading& reading) {
  CommandHints commands;
  TestLogReader tests(reading, commands);
  std::vector<std::unique_ptr<LineReader>> others;
  others.push_back(osu_reader(reading, commands));
  for (const auto make : {topology_xml_reader, json_rows_reader, csv_reader, serving_csv_reader,
                          serving_text_reader, nvidia_smi_reader, system_log_reader}) {
    others.push_back(make(reading));
  }
  UnwrappedLines lines(input);
  while (const auto line = lines.next()) {
    if (tests.take_debug_line(*line) || trim(line->text).empty()) continue;
    commands.take(*line, reading.file);
    if (std::ranges::none_of(others, [&](const auto& reader) { return reader->take(*line); }))
      tests.take(*line);
  }
  for (const auto& reader : others) reader->finish();
  tests.finish();
}

/// NCCL_DEBUG_FILE puts the debug lines beside the table, not into it.
void hand_debug_logs_to_tables(std::vector<Reading>& readings) {
  std::vector<Draft*> tables;
  for (Reading& reading : readings) {
    for (Draft& draft : reading.drafts) {
      if (!draft.run.devices.empty() && !draft.is_settled) tables.push_back(&draft);
    }
  }
  for (Reading& reading : readings) {
    if (reading.drafts.size() != 1 || tool_of(reading.drafts.front().run) != Tool::debug_log ||
        reading.drafts.front().debug.empty())
      continue;
    const auto debug = reading.drafts.front().debug.front();
    bool handed = false;
    for (Draft* table : tables) {
      if (!debug->belongs_to(table->run)) continue;
      table->debug.push_back(debug);
      handed = true;
    }
    if (!handed) continue;
    reading.should_hold_a_measurement = false;
    reading.drafts.front().debug.clear();
    if (reading.drafts.front().run.clues.empty()) reading.drafts.clear();
  }
}

template <class T>
void move_all(std::vector<T>& from, std::vector<T>& to) {
  std::ranges::move(from, std::back_inserter(to));
}

/// A run that failed or stops early has a finding of its own.
void note_if_without_rows(Reading& reading, std::span<const Run> runs) {
  const auto is_accounted_for = [](const Run& run) { return !run.points.empty() || !run.complete; };
  // Separate copies print their headers apart and their rows into one table.
  if (std::ranges::any_of(
          runs, [](const Run& run) { return find_clue(run.clues, Clue::Kind::separate_copies) != nullptr; }))
    return;
  for (const Run& run : runs) {
    if (!is_accounted_for(run) && tool_of(run) != Tool::debug_log) {
      reading.rest.notes.push_back(
          {NoteId::no_measurement,
           fmt::format("{}: no row of this table could be read.", describe_source(run.source.value()))});
      return;
    }
  }
  if (reading.should_hold_a_measurement && reading.rest.serving.empty() &&
      std::ranges::none_of(runs, is_accounted_for)) {
    reading.rest.notes.push_back(
        {NoteId::no_measurement, fmt::format("{}: this log holds no measurement.", reading.file)});
  }
}

void refuse_archives(const std::string& name, std::string_view start) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 5> kArchives{
      {{"PK\x03\x04", "zip"},
       {"\xFD\x37zXZ", "xz"},
       {"BZh91AY", "bzip2"},
       {"\x28\xB5\x2F\xFD", "zstd"},
       {"7z\xBC\xAF", "7z"}}};
  for (const auto& [mark, kind] : kArchives) {
    if (start.starts_with(mark))
      throw InputError(
          fmt::format("{}: this file is compressed with {}, and commroof unpacks only gzip. Unpack it first.",
                      name, kind));
  }
}

}  // namespace

Reading read_input(const std::string& name, ByteSource bytes) {
  Reading reading(name);
  TextInput input(name, std::move(bytes));
  refuse_archives(name, input.peek());
  if (starts_own_result(input.peek())) {
    read_json_document(input.rest(kLargestResult), reading);
  } else if (starts_serving_json(input.peek())) {
    read_serving_json(input.rest(), reading);
  } else if (starts_json_document(input.peek())) {
    read_json_document(input.rest(), reading);
  } else {
    read_lines(input, reading);
  }
  return reading;
}

Result combine(std::vector<Reading> readings, const Given& given) {
  hand_debug_logs_to_tables(readings);
  Result result{.created_by = std::string(product_version())};
  const bool has_one_source = std::ranges::count_if(readings, &Reading::has_measurements) == 1;
  for (Reading& reading : readings) {
    if (!has_one_source && has_conclusions(reading.rest)) {
      reading.complain(
          std::nullopt,
          "beside other measurements its runs are read, but not its conclusions. Name it alone for those.");
    }
    const auto first = static_cast<std::ptrdiff_t>(result.runs.size());
    for (Draft& draft : reading.drafts) result.runs.push_back(settle(draft, given));
    const bool is_own_result =
        reading.rest.created_by || (!reading.drafts.empty() && reading.drafts.front().is_settled);
    if (!is_own_result)
      note_if_without_rows(reading, std::span(result.runs.begin() + first, result.runs.end()));
    merge_results(reading.rest, result, has_one_source);
    if (reading.has_topology()) result.topologies.push_back(reading.topology);
    if (is_own_result) continue;
    // A file's tables come before what its log says of other jobs.
    std::ranges::stable_sort(result.runs.begin() + first, result.runs.end(), {}, [](const Run& run) {
      return std::pair(tool_of(run) == Tool::debug_log, run.source->line);
    });
  }
  return result;
}

Result read_inputs(const Strings& paths, const Given& given) {
  std::vector<Reading> readings;
  for (const std::string& path : paths) {
    if (is_folder(path)) {
      std::ranges::move(read_folder(path), std::back_inserter(readings));
      continue;
    }
    const Reading& reading =
        readings.emplace_back(read_input(path == "-" ? "standard input" : path, open_bytes(path)));
    if (!reading.is_empty()) continue;
    if (!reading.rest.notes.empty()) throw InputError(reading.rest.notes.front().text);
    throw InputError(fmt::format(
        "{}: nothing was recognised here. commroof reads its own results, the tables of nccl-tests, "
        "rccl-tests, mscclpp-test and OSU, NCCL's debug logs, topologies, the serving benchmarks of "
        "vLLM and SGLang, and CSV with the columns concurrency and tok_s.",
        reading.file));
  }
  return combine(std::move(readings), given);
}

}  // namespace commroof::readers
