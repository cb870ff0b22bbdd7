#include "bootstrap/file_store_group.hpp"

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

/// It retries because rank 0 of the previous command in the same job may still be removing the folder.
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

/// The pause grows with the wait so far, which adds little delay and puts little load on the file system.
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

[[noreturn]] void throw_missing(const std::vector<int>& ranks, const std::string& folder, Seconds timeout) {
  throw MeasurementError(
      fmt::format("{} did not join the rendezvous in {} within {:g} s. Check that it started and can see "
                  "that folder. Under torchrun, MASTER_ADDR must be spelt the same on every host.",
                  describe_numbers("process", ranks), folder, timeout.count()));
}

}  // namespace

FileStoreGroup::FileStoreGroup(std::string folder, int rank, int size, Seconds timeout)
    : RankGroup(rank, size), folder_(std::move(folder)) {
  if (rank == 0) {
    lead_rendezvous(timeout);
  } else {
    join_rendezvous(timeout);
  }
}

/// Each process writes a random token, and rank 0 publishes the list of all tokens. A process that finds its
/// own token there knows that the list is not left over from an earlier job.
void FileStoreGroup::lead_rendezvous(Seconds timeout) {
  Strings tokens(static_cast<std::size_t>(size()));
  tokens.front() = fresh_token();
  round_folder_ = folder_ + "/" + tokens.front();
  make_writable_folder(round_folder_);
  std::vector<int> missing(tokens.size() - 1);
  std::iota(missing.begin(), missing.end(), 1);
  std::string token_list;
  for (const Stopwatch waited; !missing.empty(); pause_before_retry(waited, round_folder_)) {
    if (waited.elapsed() > timeout) throw_missing(missing, folder_, timeout);
    pause_before_retry({}, folder_);
    for (const int peer : missing)
      tokens[static_cast<std::size_t>(peer)] = read_file(fmt::format("{}/{}", folder_, peer)).value_or("");
    if (std::exchange(token_list, join(tokens, "\n")) != token_list) publish(folder_ + "/tokens", token_list);
    std::erase_if(missing, [&](int peer) { return file_exists(file_of(0, std::to_string(peer))); });
  }
}

void FileStoreGroup::join_rendezvous(Seconds timeout) {
  constexpr Seconds kRank0HeadStart{2};
  const std::string token = fresh_token();
  for (const Stopwatch waited; round_folder_.empty(); pause_before_retry(waited, folder_)) {
    keep_published(folder_, fmt::format("{}/{}", folder_, rank()), token);
    if (waited.elapsed() > timeout + kRank0HeadStart) throw_missing({0}, folder_, timeout);
    const std::string token_list = read_file(folder_ + "/tokens").value_or("");
    if (contains(token_list, token))
      round_folder_ = fmt::format("{}/{}", folder_, split(token_list, '\n').front());
  }
  publish(file_of(0, std::to_string(rank())), "");
}

Strings FileStoreGroup::gather_to_root(std::string_view mine) {
  ++round_;
  if (rank() != 0) {
    publish(file_of(round_, std::to_string(rank())), mine);
    return {};
  }
  Strings parts{std::string(mine)};
  for (int peer = 1; peer < size(); ++peer) {
    const std::string path = file_of(round_, std::to_string(peer));
    parts.push_back(await_file(round_folder_, path));
    unlink(path.c_str());
  }
  // Every process has written this round, so every process has read the previous one.
  unlink(file_of(round_ - 1, "all").c_str());
  return parts;
}

Strings FileStoreGroup::all_gather(std::string_view mine) {
  Strings parts = gather_to_root(mine);
  if (rank() == 0) {
    std::string all;
    for (const std::string& part : parts) all += fmt::format("{} {}", part.size(), part);
    publish(file_of(round_, "all"), all);
    return parts;
  }
  const std::string all = await_file(round_folder_, file_of(round_, "all"));
  for (std::string_view rest = all; !rest.empty();) {
    const std::size_t space = rest.find(' ');
    const auto length = static_cast<std::size_t>(parse_count(rest.substr(0, space)).value());
    parts.emplace_back(rest.substr(space + 1, length));
    rest = rest.substr(space + 1 + length);
  }
  return parts;
}

void FileStoreGroup::leave() {
  gather_to_root("");
  std::error_code ignored;
  if (rank() == 0) std::filesystem::remove_all(folder_, ignored);
}

std::string FileStoreGroup::file_of(std::uint64_t round, std::string_view sender) const {
  return fmt::format("{}/{}.{}", round_folder_, round, sender);
}

}  // namespace commroof::bootstrap
