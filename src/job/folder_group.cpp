#include "job/folder_group.hpp"

#include <unistd.h>

#include <algorithm>
#include <thread>

#include "core/clock.hpp"
#include "core/files.hpp"
#include "core/text.hpp"

namespace commroof::job {
namespace {

std::string await_file(const std::string& path) {
  const Stopwatch waited;
  while (true) {
    if (auto content = read_file(path)) return std::move(*content);
    // A pause in proportion to the wait so far adds little delay and little load.
    std::this_thread::sleep_for(std::min(waited.elapsed() / 16, Seconds(0.02)));
  }
}

}  // namespace

std::vector<std::string> FolderGroup::all_gather(std::string_view mine) {
  ++round_;
  write_file_atomically(file_of(round_, rank()), mine, Durability::scratch);
  std::vector<std::string> parts;
  parts.reserve(static_cast<std::size_t>(size()));
  for (int member = 0; member < size(); ++member) parts.push_back(await_file(file_of(round_, member)));
  // Everyone has written this round, so everyone has read the last.
  unlink(file_of(round_ - 1, rank()).c_str());
  return parts;
}

std::string FolderGroup::file_of(std::uint64_t round, int member) const {
  return textf("{}/{}.{}", folder_, round, member);
}

}  // namespace commroof::job
