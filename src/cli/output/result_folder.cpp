#include "cli/output/result_folder.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "report/export/own_files.hpp"
#include "result/result_json.hpp"
#include "util/console.hpp"
#include "util/environment.hpp"
#include "util/error.hpp"

namespace commroof::cli {
namespace {

namespace fs = std::filesystem;

/// A link to nothing counts too.
bool path_exists(const std::string& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

void add_files_ending(const std::string& folder, std::string_view part, std::string_view ending,
                      Strings& names) {
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(fs::path(folder) / part, ignored)) {
    const std::string name = entry.path().filename().string();
    if (name.ends_with(ending)) names.push_back(fmt::format("{}/{}", part, name));
  }
}

/// The files that writing a report may replace, whether they exist or not.
Strings report_files(const std::string& folder) {
  Strings names{"result.csv", "report.md", "report.html"};
  add_files_ending(folder, "charts", ".svg", names);
  return names;
}

bool is_result_of_a_study(const std::string& path) {
  try {
    return result_from_json(read_file(path).value_or("")).study.has_value();
  } catch (const std::exception&) {
    return false;
  }
}

}  // namespace

/// Of several processes that want the same name, mkdir succeeds for one.
std::string make_dated_folder() {
  std::string stamp = utc_now();
  std::erase_if(stamp, [](char c) { return c == '-' || c == ':' || c == 'Z'; });
  std::ranges::replace(stamp, 'T', '-');
  std::string path = "commroof-" + stamp;
  for (int suffix = 2; mkdir(path.c_str(), 0777) != 0; ++suffix) {
    if (errno != EEXIST)
      throw OutputError(
          fmt::format("cannot write to the folder {}: {}. Choose another.", path, errno_text(errno)));
    path = fmt::format("commroof-{}-{}", stamp, suffix);
  }
  return path;
}

ResultFolder::NewFolders::~NewFolders() {
  for (const std::string& path : paths) rmdir(path.c_str());
}

ResultFolder::ResultFolder(const std::optional<std::string>& path, bool may_overwrite, FolderUse use)
    : path_(path.value_or("")), may_overwrite_(may_overwrite), use_(std::move(use)) {
  if (path) {
    make_named_folder();
  } else {
    path_ = make_dated_folder();
    new_folders_.paths = {path_};
  }
  lock_.emplace(path_);
  if (!may_overwrite_) refuse_to_replace_files();
}

void ResultFolder::make_named_folder() {
  Strings missing;
  for (fs::path part = path_; part.has_relative_path() && !path_exists(part); part = part.parent_path())
    missing.push_back(part);
  make_writable_folder(path_);
  new_folders_.paths = std::move(missing);
}

void ResultFolder::refuse_to_replace_files() const {
  const bool resumes = use_.resumes && file_exists(steps() + "/plan.txt");
  const std::string result = path_ + "/result.json";
  if (path_exists(result) && !(resumes && is_result_of_a_study(result)))
    throw InputError(
        fmt::format("{} already holds a result. Choose another folder, or pass --overwrite.", path_));
  Strings names = report_files(path_);
  names.insert(names.end(), use_.further_files.begin(), use_.further_files.end());
  if (use_.resumes && !resumes) add_files_ending(path_, "steps", ".step.json", names);
  for (const std::string& name : names) {
    const std::string file = path_ + "/" + name;
    if (resumes ? !report::holds_foreign_content(file) : !path_exists(file)) continue;
    throw InputError(fmt::format("{}/{} exists and would be overwritten. {}", path_, name,
                                 resumes ? "The study did not write it. Move it away to resume the study."
                                         : "Choose another folder, or pass --overwrite."));
  }
}

void ResultFolder::create() {
  constexpr off_t kRoomForAResult = 4 * kMiB;
  make_writable_folder(logs());
  // An unlinked file is freed however the process ends. Without the reserve, `save` still has its fallback.
  std::string name = path_ + "/.reserve.XXXXXX";
  reserve_ = Descriptor(mkostemp(name.data(), O_CLOEXEC));
  unlink(name.c_str());
  if (reserve_ && posix_fallocate(reserve_.get(), 0, kRoomForAResult) != 0) reserve_ = Descriptor();
}

void ResultFolder::checkpoint(Result result) const {
  result.failures.push_back({Failure::Kind::interrupted, "it was killed, or is still running."});
  write_file_atomically(path_ + "/result.json", result_to_json(result));
}

void ResultFolder::save(const Result& result) {
  reserve_ = Descriptor();
  const std::string json = result_to_json(result);
  try {
    write_file_atomically(path_ + "/result.json", json);
  } catch (const InputError& error) {
    print_diagnostic(fmt::format("warning: {}\n", printable(error.what())));
    TemporaryFolder fallback;
    write_file_atomically(fallback.path() + "/result.json", json);
    path_ = fallback.keep();
    print_diagnostic(fmt::format("The result is in {} instead.\n", printable(path_)));
  }
}

}  // namespace commroof::cli
