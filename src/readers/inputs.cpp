#include "readers/inputs.hpp"

#include <algorithm>
#include <filesystem>

#include "core/error.hpp"
#include "core/files.hpp"
#include "readers/formats.hpp"
#include "readers/test_log.hpp"
#include "readers/unwrapped_lines.hpp"

namespace commroof::readers {
namespace {

namespace fs = std::filesystem;

void read_lines(TextInput& input, Reading& reading) {
  CommandHints commands;
  TestLogReader tests(reading, commands);
  std::vector<std::unique_ptr<LineReader>> others;
  others.push_back(osu_reader(reading, commands));
  for (const auto make : {topology_xml_reader, mscclpp_jsonl_reader, csv_reader, serving_csv_reader,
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

bool has_measurements(const Reading& reading) {
  return !reading.drafts.empty() || reading.rest.created_by || !reading.rest.serving.empty();
}

bool is_empty(const Reading& reading) { return !has_measurements(reading) && !reading.has_topology(); }

/// NCCL_DEBUG_FILE puts the debug lines beside the table, not into it.
void hand_debug_logs_to_tables(std::vector<Reading>& readings) {
  std::vector<Draft*> tables;
  for (Reading& reading : readings) {
    for (Draft& draft : reading.drafts) {
      if (!draft.run.devices.empty() && !draft.is_settled) tables.push_back(&draft);
    }
  }
  for (Reading& reading : readings) {
    if (reading.drafts.size() != 1 || reading.drafts.front().run.tool != kDebugLogTool ||
        reading.drafts.front().debug.empty())
      continue;
    const auto debug = reading.drafts.front().debug.front();
    bool handed = false;
    for (Draft* table : tables) {
      if (!debug->belongs_to(table->run)) continue;
      table->debug.push_back(debug);
      handed = true;
    }
    if (handed) reading.drafts.clear();
  }
}

template <class T>
void move_all(std::vector<T>& from, std::vector<T>& to) {
  std::ranges::move(from, std::back_inserter(to));
}

/// In a stable order, without following links to folders, which could loop.
Strings files_in(const std::string& root) {
  if (is_result_folder(root)) return {fs::path(root) / "result.json"};
  Strings files;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(root, error), end; !error && entry != end;
       entry.increment(error)) {
    std::error_code ignored;
    const bool hidden = entry->path().filename().string().starts_with('.');
    if (hidden || is_result_folder(entry->path())) entry.disable_recursion_pending();
    if (!hidden && is_result_folder(entry->path())) files.push_back(entry->path() / "result.json");
    if (!hidden && entry->is_regular_file(ignored)) files.push_back(entry->path());
  }
  if (error) throw InputError(textf("{}: {}.", root, error.message()));
  std::ranges::sort(files, {}, [](const std::string& file) {
    return std::pair(fs::path(file).parent_path().string(), file);
  });
  return files;
}

void read_folder(const std::string& folder, std::vector<Reading>& readings) {
  Reading skipped(folder);
  Strings unknown;
  const std::size_t before = readings.size();
  for (const std::string& file : files_in(folder)) {
    try {
      Reading reading = read_input(file, open_bytes(file));
      if (is_empty(reading) && reading.rest.notes.empty()) {
        unknown.push_back(fs::path(file).lexically_relative(folder));
      } else {
        readings.push_back(std::move(reading));
      }
    } catch (const InputError& error) {
      if (is_result_folder(folder)) throw;
      skipped.rest.notes.push_back({std::string(kUnreadInput), error.what()});
    }
  }
  if (readings.size() == before)
    throw InputError(textf("{}: this folder holds no results, logs or topologies.", folder));
  constexpr std::size_t kMostNamed = 8;
  const std::size_t count = unknown.size();
  if (count > kMostNamed) {
    unknown.resize(kMostNamed);
    unknown.push_back(textf("{} more", count - kMostNamed));
  }
  if (count > 0)
    skipped.complain(std::nullopt, textf("nothing was recognised in {}.", join_in_prose(unknown)));
  readings.push_back(std::move(skipped));
}

}  // namespace

bool is_result_folder(const std::string& folder) {
  return file_exists(folder + "/result.json") && is_folder(folder + "/logs");
}

Reading read_input(const std::string& name, ByteSource bytes) {
  Reading reading(name);
  TextInput input(name, std::move(bytes));
  if (starts_serving_json(input.peek())) {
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
  const bool has_one_source = std::ranges::count_if(readings, has_measurements) == 1;
  for (Reading& reading : readings) {
    if (has_one_source && reading.rest.created_by) {
      result.created_by = reading.rest.created_by;
      result.command = reading.rest.command;
      result.study = reading.rest.study;
      result.tune = reading.rest.tune;
      result.wall_time_s = reading.rest.wall_time_s;
    } else if (reading.rest.study || reading.rest.tune) {
      reading.complain(
          std::nullopt,
          "beside other measurements its runs are read, but not its conclusions. Name it alone for those.");
    }
    move_all(reading.rest.notes, result.notes);
    move_all(reading.rest.failures, result.failures);
    move_all(reading.rest.hosts, result.hosts);
    move_all(reading.rest.serving, result.serving);
    move_all(reading.rest.topologies, result.topologies);
    if (reading.has_topology()) result.topologies.push_back(reading.topology);
    const auto first = static_cast<std::ptrdiff_t>(result.runs.size());
    for (Draft& draft : reading.drafts) result.runs.push_back(settle(draft, given));
    if (reading.drafts.empty() || reading.drafts.front().is_settled) continue;
    std::ranges::stable_sort(result.runs.begin() + first, result.runs.end(), {},
                             [](const Run& run) { return run.source->line; });
  }
  return result;
}

Result read_inputs(const Strings& paths, const Given& given) {
  std::vector<Reading> readings;
  for (const std::string& path : paths) {
    if (is_folder(path)) {
      read_folder(path, readings);
      continue;
    }
    const Reading& reading =
        readings.emplace_back(read_input(path == "-" ? "standard input" : path, open_bytes(path)));
    if (!is_empty(reading)) continue;
    if (!reading.rest.notes.empty()) throw InputError(reading.rest.notes.front().text);
    throw InputError(
        textf("{}: nothing was recognised here. commroof reads its own results, the tables of nccl-tests, "
              "rccl-tests, mscclpp-test and OSU, NCCL's debug logs, topologies, the serving benchmarks "
              "of vLLM and SGLang, and CSV with the columns concurrency and tok_s.",
              reading.file));
  }
  return combine(std::move(readings), given);
}

}  // namespace commroof::readers
