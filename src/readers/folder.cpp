#include "readers/folder.hpp"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "readers/inputs.hpp"
#include "util/error.hpp"
#include "util/files.hpp"
#include "util/regex.hpp"

namespace commroof::readers {
namespace {

namespace fs = std::filesystem;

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
  if (error) throw InputError(fmt::format("{}: {}.", root, error.message()));
  std::ranges::sort(files, {}, [](const std::string& file) {
    return std::pair(fs::path(file).parent_path().string(), file);
  });
  return files;
}

bool is_empty_file(const std::string& file) {
  std::error_code ignored;
  return fs::file_size(file, ignored) == 0;
}

std::size_t count_processes(const Run& run) {
  std::set<std::pair<std::string_view, std::optional<int>>> processes;
  for (const Device& device : run.devices) processes.emplace(device.host, device.pid);
  return processes.size();
}

/// Tells the log of a node that died from a README, by the names of the files that do hold measurements.
class Siblings {
 public:
  Siblings(const Strings& files, const std::vector<Reading>& readings) {
    for (const std::string& file : files) ++by_pattern_[pattern_of(file)].files;
    for (const Reading& reading : readings) {
      const auto has_points = [](const Draft& draft) { return !draft.run.points.empty(); };
      const auto table = std::ranges::find_if(reading.drafts, has_points);
      if (table == reading.drafts.end() && reading.rest.serving.empty()) continue;
      Family& family = by_pattern_[pattern_of(reading.file)];
      ++family.measured;
      if (table != reading.drafts.end()) family.run = &table->run;
      kinds_.insert(kind_of(reading.file));
    }
  }

  /// Such as node07.log beside node06.log, or b/out.txt beside a/out.txt.
  [[nodiscard]] bool has_the_name_of_a_measurement(const std::string& file) const {
    const Family& family = by_pattern_.at(pattern_of(file));
    return family.measured > 0 && !is_one_job(family);
  }

  [[nodiscard]] bool should_hold_a_measurement(const std::string& file) const {
    if (by_pattern_.at(pattern_of(file)).measured > 0) return has_the_name_of_a_measurement(file);
    const fs::path path(file);
    // An empty file of errors is a good sign.
    static const Regex kOfErrors("(?i)(^|[^a-z])(std)?err(ors?)?([^a-z]|$)");
    if (is_empty_file(file))
      return kinds_.contains(kind_of(file)) && !kOfErrors.matches(path.filename().string());
    return kinds_.contains(kind_of(file)) && (path.extension() == ".log" || path.extension() == ".out");
  }

 private:
  struct Family {
    std::size_t files = 0;
    std::size_t measured = 0;
    const Run* run = nullptr;
  };

  static std::string pattern_of(const std::string& file) {
    return without_numbers(fs::path(file).filename().string());
  }
  static std::string kind_of(const std::string& file) { return fs::path(file).extension(); }

  /// A launcher can give each process or host a file, and only rank 0 prints the table.
  static bool is_one_job(const Family& family) {
    return family.measured == 1 && family.run != nullptr &&
           (family.files == count_processes(*family.run) || family.files == hosts_of(*family.run).size());
  }

  std::map<std::string, Family> by_pattern_;
  std::set<std::string> kinds_;
};

void note_missing_measurements(Strings problems, Reading& skipped) {
  constexpr std::size_t kMaxNamed = 100;
  if (const std::size_t count = problems.size(); count > kMaxNamed) {
    problems.resize(kMaxNamed);
    problems.push_back(fmt::format("{}: {} more logs hold no measurement.", skipped.file, count - kMaxNamed));
  }
  for (std::string& problem : problems)
    skipped.rest.notes.push_back({NoteId::no_measurement, std::move(problem)});
}

void note_skipped_files(Strings names, Reading& skipped) {
  constexpr std::size_t kMaxNamed = 8;
  if (names.empty()) return;
  skipped.rest.notes.push_back(
      {NoteId::skipped_files, fmt::format("{}: nothing was recognised in {}.", skipped.file,
                                          name_some(std::move(names), kMaxNamed))});
}

}  // namespace

bool is_result_folder(const std::string& folder) {
  return file_exists(folder + "/result.json") && is_folder(folder + "/logs");
}

std::vector<Reading> read_folder(const std::string& folder) {
  const Strings files = files_in(folder);
  std::vector<Reading> readings;
  Strings unknown;
  std::vector<std::pair<std::string, std::string>> refused;
  for (const std::string& file : files) {
    try {
      Reading reading = read_input(file, open_bytes(file));
      if (reading.is_empty() && reading.rest.notes.empty()) {
        unknown.push_back(file);
      } else {
        readings.push_back(std::move(reading));
      }
    } catch (const InputError& error) {
      if (is_result_folder(folder)) throw;
      refused.emplace_back(file, error.what());
    }
  }
  if (readings.empty()) {
    throw InputError(refused.empty()
                         ? fmt::format("{}: this folder holds no results, logs or topologies.", folder)
                         : refused.front().second);
  }

  const Siblings siblings(files, readings);
  Reading skipped(folder);
  Strings missing;
  Strings others;
  for (Reading& reading : readings)
    reading.should_hold_a_measurement = siblings.has_the_name_of_a_measurement(reading.file);
  for (auto& [file, reason] : refused) {
    const bool is_a_log = siblings.should_hold_a_measurement(file);
    skipped.rest.notes.push_back(
        {is_a_log ? NoteId::no_measurement : NoteId::unread_input, std::move(reason)});
  }
  for (const std::string& file : unknown) {
    if (siblings.should_hold_a_measurement(file)) {
      missing.push_back(
          fmt::format("{}: this log {}.", file, is_empty_file(file) ? "is empty" : "holds no measurement"));
    } else {
      others.push_back(fs::path(file).lexically_relative(folder));
    }
  }
  note_missing_measurements(std::move(missing), skipped);
  note_skipped_files(std::move(others), skipped);
  readings.push_back(std::move(skipped));
  return readings;
}

}  // namespace commroof::readers
