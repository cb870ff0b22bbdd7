#include "readers/folder.hpp"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <variant>

#include "plugins/recorder/interface.hpp"
#include "readers/formats.hpp"
#include "util/files.hpp"
#include "util/parallel.hpp"
#include "util/regex.hpp"

namespace commroof::readers {
namespace {

namespace fs = std::filesystem;

/// `reported` has the folders into which `profile` or `report -o` may have written a report.
bool is_own_report(const fs::path& path, const std::set<fs::path>& reported) {
  const fs::path folder = path.parent_path();
  if (path.extension() == ".svg")
    return folder.filename() == "charts" && reported.contains(folder.parent_path());
  const fs::path name = path.filename();
  return reported.contains(folder) && (name == "report.md" || name == "report.html");
}

/// The order is stable. Links to folders are not followed, because they could loop.
Strings files_in(const std::string& root) {
  if (is_result_folder(root)) return {fs::path(root) / "result.json"};
  Strings paths;
  std::set<fs::path> reported;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(root, error), end; !error && entry != end;
       entry.increment(error)) {
    std::error_code ignored;
    const bool hidden = entry->path().filename().string().starts_with('.');
    if (hidden || is_result_folder(entry->path())) entry.disable_recursion_pending();
    if (!hidden && is_result_folder(entry->path())) paths.push_back(entry->path() / "result.json");
    if (!hidden && entry->is_regular_file(ignored)) paths.push_back(entry->path());
    if (!hidden &&
        (entry->path().extension() == recorder::kFileEnding || entry->path().filename() == "result.csv"))
      reported.insert(entry->path().parent_path());
  }
  std::erase_if(paths, [&](const std::string& path) { return is_own_report(path, reported); });
  if (error) refuse_input({root}, "{}.", error.message());
  std::ranges::sort(paths, {}, [](const std::string& path) {
    return std::pair(fs::path(path).parent_path().string(), path);
  });
  return paths;
}

bool is_empty_file(const std::string& path) {
  std::error_code ignored;
  return fs::file_size(path, ignored) == 0;
}

std::size_t count_processes(const Run& run) {
  std::set<std::pair<std::string_view, std::optional<int>>> processes;
  for (const Device& device : run.devices) processes.emplace(device.host, device.pid);
  return processes.size();
}

/// Tells the log of a node that died from a README, by the names of the files that do hold measurements.
class Siblings {
 public:
  Siblings(const Strings& paths, const std::vector<ParsedFile>& files) {
    for (const std::string& path : paths) ++by_pattern_[pattern_of(path)].files;
    for (const ParsedFile& file : files) {
      const auto has_points = [](const RunDraft& draft) { return !draft.run.points.empty(); };
      const auto table = std::ranges::find_if(file.drafts, has_points);
      if (table == file.drafts.end() && file.result.serving.empty() && file.result.link_tests.empty())
        continue;
      NameGroup& group = by_pattern_[pattern_of(file.name)];
      ++group.measured;
      if (table != file.drafts.end()) group.run = &table->run;
      extensions_.insert(extension_of(file.name));
    }
  }

  /// This holds for node07.log beside node06.log, and for b/out.txt beside a/out.txt.
  [[nodiscard]] bool has_the_name_of_a_measurement(const std::string& path) const {
    const NameGroup& group = by_pattern_.at(pattern_of(path));
    return group.measured > 0 && !is_one_job(group);
  }

  [[nodiscard]] bool should_hold_a_measurement(const std::string& path) const {
    if (by_pattern_.at(pattern_of(path)).measured > 0) return has_the_name_of_a_measurement(path);
    // An empty file of errors is a good sign.
    static const Regex kStderrName("(?i)(^|[^a-z])(std)?err(ors?)?([^a-z]|$)");
    if (is_empty_file(path))
      return extensions_.contains(extension_of(path)) &&
             !kStderrName.matches(fs::path(path).filename().string());
    return extensions_.contains(extension_of(path)) &&
           (extension_of(path) == ".log" || extension_of(path) == ".out");
  }

 private:
  struct NameGroup {
    std::size_t files = 0;
    std::size_t measured = 0;
    const Run* run = nullptr;
  };

  static std::string pattern_of(const std::string& path) {
    return without_numbers(fs::path(path).filename().string());
  }
  static std::string extension_of(const std::string& path) { return fs::path(path).extension(); }

  /// A launcher can give each process or host a file, and only rank 0 prints the table.
  static bool is_one_job(const NameGroup& group) {
    return group.measured == 1 && group.run != nullptr &&
           (group.files == count_processes(*group.run) || group.files == hosts_of(*group.run).size());
  }

  std::map<std::string, NameGroup> by_pattern_;
  std::set<std::string> extensions_;
};

void note_unrecognised_files(const std::string& folder, const Strings& paths, const Siblings& siblings,
                             std::vector<Note>& notes) {
  constexpr std::size_t kMaxNamedOthers = 8;
  Strings others;
  for (const std::string& path : paths) {
    if (!siblings.should_hold_a_measurement(path)) {
      others.push_back(fs::path(path).lexically_relative(folder));
    } else {
      notes.emplace_back(
          NoteId::no_measurement,
          fmt::format("{}: this log {}.", path, is_empty_file(path) ? "is empty" : "holds no measurement"),
          path);
    }
  }
  if (!others.empty())
    notes.emplace_back(NoteId::skipped_files, fmt::format("{}: nothing was recognised in {}.", folder,
                                                          name_some(others, kMaxNamedOthers)));
}

const char* why_folder_is_useless(const std::vector<ParsedFile>& files) {
  const auto has_no_line = [](const ParsedFile& file) { return file.last_line == 0; };
  return !files.empty() && std::ranges::all_of(files, has_no_line)
             ? "every file in this folder is empty"
             : "this folder holds no results, logs, traces or topologies";
}

}  // namespace

bool is_result_folder(const std::string& folder) {
  return file_exists(folder + "/result.json") && is_folder(folder + "/logs");
}

Strings recordings_in(const std::string& folder) {
  Strings paths;
  std::error_code ignored;
  for (const fs::path& path : fs::directory_iterator(folder, ignored)) {
    if (path.extension() == recorder::kFileEnding && !path.filename().string().starts_with('.'))
      paths.push_back(path);
  }
  std::ranges::sort(paths);
  return paths;
}

std::vector<ParsedFile> read_folder(const std::string& folder) {
  const Strings paths = files_in(folder);
  std::vector<ParsedFile> files;
  std::vector<ParsedFile> unrecognised;
  std::vector<std::pair<std::string, std::string>> refused;
  std::vector<std::variant<std::string, ParsedFile>> read(paths.size());
  for_each_in_parallel(paths.size(), [&](std::size_t index) {
    try {
      read[index] = read_input(InputFile(paths[index]));
    } catch (const InputError& error) {
      if (is_result_folder(folder)) throw;
      read[index] = error.what();
    }
  });
  for (std::size_t index = 0; index < paths.size(); ++index) {
    ParsedFile* const file = std::get_if<ParsedFile>(&read[index]);
    if (file == nullptr) {
      refused.emplace_back(paths[index], std::get<std::string>(read[index]));
    } else {
      (file->is_empty() && file->result.notes.empty() ? unrecognised : files).push_back(std::move(*file));
    }
  }
  // Beside benchmarks, a log without rows is a test that failed. Elsewhere it is the log of a healthy rank.
  const bool has_benchmarks = std::ranges::any_of(files, &ParsedFile::has_benchmark);
  Strings unknown;
  for (ParsedFile& file : unrecognised) {
    if (file.is_job_output && !has_benchmarks) {
      files.push_back(std::move(file));
    } else {
      unknown.push_back(file.name);
    }
  }
  if (files.empty() && !refused.empty()) throw InputError(refused.front().second);
  if (files.empty()) refuse_input({folder}, "{}.", why_folder_is_useless(unrecognised));

  const Siblings siblings(paths, files);
  for (ParsedFile& file : files)
    file.should_hold_a_measurement = siblings.has_the_name_of_a_measurement(file.name);
  std::vector<Note> notes;
  notes.reserve(refused.size());
  for (const auto& [path, reason] : refused)
    notes.emplace_back(
        siblings.should_hold_a_measurement(path) ? NoteId::no_measurement : NoteId::unread_input, reason,
        path);
  note_unrecognised_files(folder, unknown, siblings, notes);
  files.emplace_back(folder).result.notes = std::move(notes);
  return files;
}

}  // namespace commroof::readers
