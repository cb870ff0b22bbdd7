#include "cli/result_folder.hpp"

#include <fcntl.h>

#include <algorithm>

#include "cli/console.hpp"
#include "core/environment.hpp"
#include "core/error.hpp"
#include "core/result_json.hpp"

namespace commroof::cli {
namespace {

std::string fresh_folder_name() {
  std::string stamp = utc_now();
  std::erase_if(stamp, [](char c) { return c == '-' || c == ':' || c == 'Z'; });
  std::ranges::replace(stamp, 'T', '-');
  std::string name = "commroof-" + stamp;
  for (int twin = 2; file_exists(name); ++twin) name = textf("commroof-{}-{}", stamp, twin);
  return name;
}

}  // namespace

ResultFolder::ResultFolder(const std::optional<std::string>& path, bool may_overwrite)
    : path_(path ? *path : fresh_folder_name()), existed_(file_exists(path_)) {
  if (!may_overwrite && file_exists(path_ + "/result.json"))
    throw InputError(textf("{} already holds a result. Choose another folder, or pass --overwrite.", path_));
}

ResultFolder::~ResultFolder() {
  if (!existed_) rmdir(path_.c_str());
}

void ResultFolder::create() {
  constexpr off_t kRoomForAResult = 4 * kMiB;
  make_writable_folder(path_);
  make_writable_folder(logs());
  // Without a name, the file goes however the process ends. Where it cannot be had, the fallback must do.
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
    print_diagnostic(textf("warning: {}\n", printable(error.what())));
    TemporaryFolder refuge;
    write_file_atomically(refuge.path() + "/result.json", json);
    path_ = refuge.keep();
    print_diagnostic(textf("The result is in {} instead.\n", printable(path_)));
  }
}

}  // namespace commroof::cli
