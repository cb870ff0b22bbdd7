#include "bootstrap/folder_group.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <numeric>
#include <random>
#include <thread>

#include "util/error.hpp"
#include "util/files.hpp"
#include "util/text.hpp"

namespace commroof::bootstrap {
namespace {

std::string fresh_token() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}", random(), random());
}

void publish(const std::string& path, std::string_view content) {
  write_file_atomically(path, content, Durability::scratch);
}

/// Rank 0 of the command before this one, in the same job, may still be removing the folder.
void keep_published(const std::string& folder, const std::string& path, const std::string& token) {
  constexpr int kMaxTries = 5;
  for (int tries = 1; read_file(path) != token; ++tries) {
    try {
      mkdir(folder.c_str(), S_IRWXU);
      publish(path, token);
      return;
    } catch (const InputError&) {
      if (tries == kMaxTries) throw;
    }
  }
}

/// A pause in proportion to the wait so far adds little delay and little load.
void pause_before_retry(const Stopwatch& waited, const std::string& folder) {
  std::this_thread::sleep_for(std::min(waited.elapsed() / 16, Seconds(0.02)));
  // An NFS client remembers for many seconds that a file was missing, unless its folder is opened.
  const Descriptor refresh(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

std::string await_file(const std::string& folder, const std::string& path) {
  const Stopwatch waited;
  while (true) {
    if (auto content = read_file(path)) return std::move(*content);
    pause_before_retry(waited, folder);
  }
}

[[noreturn]] void give_up_on(const std::vector<int>& ranks, const std::string& folder, Seconds patience) {
  throw MeasurementError(fmt::format(
      "{} did not come to {} within {:g} s. It failed to start, or does not see that folder. Under "
      "torchrun, all hosts must spell the master's address alike.",
      describe_numbers("process", ranks), folder, patience.count()));
}

}  // namespace

FolderGroup::FolderGroup(std::string folder, int rank, int size, Seconds patience)
    : Group(rank, size), folder_(std::move(folder)) {
  if (rank == 0) {
    call_the_roll(patience);
  } else {
    answer_the_roll(patience);
  }
}

/// The roll holds the token that each process left. One that finds its own there knows that the roll is not
/// an earlier job's.
void FolderGroup::call_the_roll(Seconds patience) {
  Strings tokens(static_cast<std::size_t>(size()));
  tokens.front() = fresh_token();
  session_ = folder_ + "/" + tokens.front();
  make_writable_folder(session_);
  std::vector<int> missing(tokens.size() - 1);
  std::iota(missing.begin(), missing.end(), 1);
  std::string roll;
  for (const Stopwatch waited; !missing.empty(); pause_before_retry(waited, session_)) {
    if (waited.elapsed() > patience) give_up_on(missing, folder_, patience);
    pause_before_retry({}, folder_);
    for (const int member : missing)
      tokens[static_cast<std::size_t>(member)] =
          read_file(fmt::format("{}/{}", folder_, member)).value_or("");
    if (std::exchange(roll, join(tokens, "\n")) != roll) publish(folder_ + "/roll", roll);
    std::erase_if(missing, [&](int member) { return file_exists(file_of(0, std::to_string(member))); });
  }
}

void FolderGroup::answer_the_roll(Seconds patience) {
  constexpr Seconds kRank0SpeaksFirst{2};
  const std::string token = fresh_token();
  for (const Stopwatch waited; session_.empty(); pause_before_retry(waited, folder_)) {
    keep_published(folder_, fmt::format("{}/{}", folder_, rank()), token);
    if (waited.elapsed() > patience + kRank0SpeaksFirst) give_up_on({0}, folder_, patience);
    const std::string roll = read_file(folder_ + "/roll").value_or("");
    if (contains(roll, token)) session_ = fmt::format("{}/{}", folder_, split(roll, '\n').front());
  }
  publish(file_of(0, std::to_string(rank())), "");
}

std::vector<std::string> FolderGroup::collect(std::string_view mine) {
  ++round_;
  if (rank() != 0) {
    publish(file_of(round_, std::to_string(rank())), mine);
    return {};
  }
  Strings parts{std::string(mine)};
  for (int member = 1; member < size(); ++member) {
    const std::string path = file_of(round_, std::to_string(member));
    parts.push_back(await_file(session_, path));
    unlink(path.c_str());
  }
  // Everyone has written this round, so everyone has read the last.
  unlink(file_of(round_ - 1, "all").c_str());
  return parts;
}

std::vector<std::string> FolderGroup::all_gather(std::string_view mine) {
  Strings parts = collect(mine);
  if (rank() == 0) {
    std::string all;
    for (const std::string& part : parts) all += fmt::format("{} {}", part.size(), part);
    publish(file_of(round_, "all"), all);
    return parts;
  }
  const std::string all = await_file(session_, file_of(round_, "all"));
  for (std::string_view rest = all; !rest.empty();) {
    const std::size_t space = rest.find(' ');
    const auto length = static_cast<std::size_t>(parse_count(rest.substr(0, space)).value());
    parts.emplace_back(rest.substr(space + 1, length));
    rest = rest.substr(space + 1 + length);
  }
  return parts;
}

void FolderGroup::leave() {
  collect("");
  std::error_code ignored;
  if (rank() == 0) std::filesystem::remove_all(folder_, ignored);
}

std::string FolderGroup::file_of(std::uint64_t round, std::string_view member) const {
  return fmt::format("{}/{}.{}", session_, round, member);
}

}  // namespace commroof::bootstrap
