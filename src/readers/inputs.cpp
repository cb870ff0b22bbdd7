#include "readers/inputs.hpp"

#include <algorithm>

#include "readers/folder.hpp"
#include "readers/formats.hpp"
#include "result/parts.hpp"
#include "util/files.hpp"

namespace commroof::readers {
namespace {

/// NCCL_DEBUG_FILE puts the debug lines beside the table, not into it.
void join_debug_logs_to_tables(std::vector<ParsedFile>& files) {
  std::vector<RunDraft*> tables;
  for (ParsedFile& file : files) {
    for (RunDraft& draft : file.drafts) {
      if (!draft.run.devices.empty() && !draft.is_from_own_result) tables.push_back(&draft);
    }
  }
  for (ParsedFile& file : files) {
    if (file.drafts.size() != 1 || tool_of(file.drafts.front().run) != Tool::debug_log ||
        file.drafts.front().debug.empty())
      continue;
    const auto debug = file.drafts.front().debug.front();
    bool is_joined = false;
    for (RunDraft* table : tables) {
      if (!debug->belongs_to(table->run)) continue;
      table->debug.push_back(debug);
      is_joined = true;
    }
    if (!is_joined) continue;
    file.should_hold_a_measurement = false;
    file.drafts.front().debug.clear();
    if (file.drafts.front().run.clues.empty()) file.drafts.clear();
  }
}

/// A run that failed or stops early has a finding of its own.
void note_if_without_rows(ParsedFile& file, std::span<const Run> runs) {
  const auto is_accounted_for = [](const Run& run) { return !run.points.empty() || !run.complete; };
  // Separate copies print their headers apart and their rows into one table.
  if (std::ranges::any_of(
          runs, [](const Run& run) { return find_clue(run.clues, Clue::Kind::separate_copies) != nullptr; }))
    return;
  for (const Run& run : runs) {
    if (!is_accounted_for(run) && tool_of(run) != Tool::debug_log) {
      file.result.notes.emplace_back(
          NoteId::no_measurement,
          fmt::format("{}: no row of this table could be read.", describe_source(run.source.value())));
      return;
    }
  }
  if (file.should_hold_a_measurement && file.result.serving.empty() &&
      std::ranges::none_of(runs, is_accounted_for)) {
    file.result.notes.emplace_back(NoteId::no_measurement,
                                   fmt::format("{}: this log holds no measurement.", file.name));
  }
}

}  // namespace

Result combine(std::vector<ParsedFile> files, const RunDefaults& defaults) {
  join_debug_logs_to_tables(files);
  Result result{.created_by = std::string(product_version())};
  const bool has_one_source = std::ranges::count_if(files, &ParsedFile::has_measurements) == 1;
  for (ParsedFile& file : files) {
    if (!has_one_source && has_conclusions(file.result)) {
      file.note_unread(std::nullopt,
                       "commroof read the runs of this result, but not its conclusions, because other "
                       "measurements were given too. Pass it alone to see them.");
    }
    const auto first = static_cast<std::ptrdiff_t>(result.runs.size());
    for (RunDraft& draft : file.drafts) result.runs.push_back(infer_run(draft, defaults));
    const bool is_own_result =
        file.result.created_by || (!file.drafts.empty() && file.drafts.front().is_from_own_result);
    if (!is_own_result) note_if_without_rows(file, std::span(result.runs.begin() + first, result.runs.end()));
    merge_results(file.result, result, has_one_source);
    if (file.has_topology()) result.topologies.push_back(file.topology);
    if (is_own_result) continue;
    // A file's tables come before what its log says of other jobs.
    std::ranges::stable_sort(result.runs.begin() + first, result.runs.end(), {}, [](const Run& run) {
      return std::pair(tool_of(run) == Tool::debug_log, run.source->line);
    });
  }
  return result;
}

Result read_inputs(const Strings& paths, const RunDefaults& defaults) {
  std::vector<ParsedFile> files;
  for (const std::string& path : paths) {
    if (is_folder(path)) {
      std::ranges::move(read_folder(path), std::back_inserter(files));
      continue;
    }
    InputFile input(path);
    if (input.peek().empty()) refuse_input({input.name()}, "this file is empty.");
    const ParsedFile& file = files.emplace_back(read_input(std::move(input)));
    if (!file.is_empty()) continue;
    if (!file.result.notes.empty()) throw InputError(file.result.notes.front().text);
    Strings titles;
    // The most common format is the last in the table.
    for (const InputFormat& format : kInputFormats) titles.emplace(titles.begin(), format.title);
    refuse_input({file.name}, "nothing was recognised in this file. commroof reads these formats: {}.",
                 join(titles, "; "));
  }
  return combine(std::move(files), defaults);
}

}  // namespace commroof::readers
