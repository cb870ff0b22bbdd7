#include "plugins/recorder/recording_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <utility>

namespace commroof::recorder {
namespace {

constexpr std::size_t kMaxFactBytes = 16 << 20;
constexpr std::size_t kMaxCaptureBytes = 8 << 20;
constexpr std::size_t kMaxUnwrittenBytes = 64 << 20;

std::string name_of_host() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  return gethostname(name.data(), name.size() - 1) == 0 ? name.data() : "host";
}

/// The innermost launcher comes first, as in `srun torchrun`.
std::pair<long, long> rank_from_launcher() {
  constexpr std::array<std::array<const char*, 2>, 4> kVariables{
      {{"RANK", "WORLD_SIZE"},
       {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
       {"PMI_RANK", "PMI_SIZE"},
       {"SLURM_PROCID", "SLURM_NTASKS"}}};
  for (const auto& [rank_variable, size_variable] : kVariables) {
    const char* const rank = std::getenv(rank_variable);
    const char* const size = std::getenv(size_variable);
    if (rank != nullptr && size != nullptr)
      return {std::strtol(rank, nullptr, 10), std::strtol(size, nullptr, 10)};
  }
  return {-1, -1};
}

bool write_whole(int descriptor, std::string_view text) {
  while (!text.empty()) {
    const ssize_t count = ::write(descriptor, text.data(), text.size());
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) text.remove_prefix(static_cast<std::size_t>(count));
  }
  return true;
}

bool copy_part(int source, std::size_t from, std::size_t until, int target) {
  std::string part(1 << 20, '\0');
  while (from < until) {
    const ssize_t count =
        pread(source, part.data(), std::min(part.size(), until - from), static_cast<off_t>(from));
    if (count <= 0 || !write_whole(target, {part.data(), static_cast<std::size_t>(count)})) return false;
    from += static_cast<std::size_t>(count);
  }
  return true;
}

}  // namespace

void append_word(std::string& text, std::string_view word) {
  constexpr std::size_t kMaxWordBytes = 1000;
  if (word.empty()) text += '-';
  for (const char letter : word.substr(0, kMaxWordBytes))
    text += static_cast<unsigned char>(letter) < ' ' ? '?' : letter;
}

RecordingFile::RecordingFile(std::string folder, std::size_t max_bytes, Nanos origin)
    : folder_(std::move(folder)), max_bytes_(max_bytes), origin_(origin) {
  const auto [rank, ranks] = rank_from_launcher();
  add_fact(kFirstWords, kFileVersion);
  add_fact("process", origin, getpid(), rank, ranks, name_of_host());
}

void RecordingFile::add_facts(std::string_view lines) {
  {
    const std::scoped_lock lock(mutex_);
    if (facts_.size() < kMaxFactBytes) {
      facts_ += lines;
      unwritten_facts_ += lines;
      has_work_ = has_work_ || lines.starts_with("comm ");
      return;
    }
  }
  note(Gap::lost_records);
}

void RecordingFile::note(Gap gap) {
  const auto index = static_cast<std::size_t>(gap);
  const std::scoped_lock lock(mutex_);
  if (std::exchange(is_noted_.at(index), true)) return;
  for (std::string* const text : {&facts_, &unwritten_facts_})
    append_line(*text, "gap", names_of(gap).at(index));
  has_work_ = true;
}

void RecordingFile::add_capture(std::string_view lines) {
  const std::scoped_lock lock(mutex_);
  if (captures_.size() > kMaxCaptureBytes) captures_.erase(0, captures_.find('\n', kMaxCaptureBytes / 2) + 1);
  captures_ += lines;
  if (unwritten_facts_.size() < kMaxUnwrittenBytes) unwritten_facts_ += lines;
}

void RecordingFile::add_events(std::string_view lines) {
  {
    const std::scoped_lock lock(mutex_);
    if (unwritten_events_.size() < kMaxUnwrittenBytes) {
      unwritten_events_ += lines;
      has_work_ = has_work_ || !lines.empty();
      return;
    }
  }
  note(Gap::lost_records);
}

/// Containers can share a host's name and repeat its process numbers, so no file is ever replaced.
bool RecordingFile::create() {
  constexpr int kMaxNamesakes = 100'000;
  std::error_code ignored;
  std::filesystem::create_directories(folder_, ignored);
  std::string host = name_of_host();
  std::ranges::replace(host, '/', '_');
  for (int number = 1; descriptor_ < 0 && number < kMaxNamesakes; ++number) {
    path_ = folder_ + "/" + host + "-" + std::to_string(getpid()) +
            (number > 1 ? "-" + std::to_string(number) : "") + std::string(kFileEnding);
    descriptor_ = open(path_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor_ < 0 && errno != EEXIST) break;
  }
  return descriptor_ >= 0;
}

/// Keeps the newer half. A kill at any moment leaves the old file or the new one.
bool RecordingFile::drop_old_events() {
  while (batch_starts_.size() > 1 && size_ - batch_starts_.front() > max_bytes_ / 2)
    batch_starts_.pop_front();
  const std::size_t first = batch_starts_.front();
  std::string text;
  {
    const std::scoped_lock lock(mutex_);
    text = facts_ + captures_;
  }
  const std::size_t head = text.size();
  const std::filesystem::path path = path_;
  const std::string hidden = path.parent_path() / ("." + path.filename().string());
  const int replacement = open(hidden.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (replacement < 0) return false;
  if (!write_whole(replacement, text) || !copy_part(descriptor_, first, size_, replacement) ||
      std::rename(hidden.c_str(), path_.c_str()) != 0) {
    const int error = errno;
    close(replacement);
    unlink(hidden.c_str());
    errno = error;
    return false;
  }
  close(std::exchange(descriptor_, replacement));
  for (std::size_t& start : batch_starts_) start = start - first + head;
  size_ = size_ - first + head;
  return true;
}

bool RecordingFile::give_up(int error) {
  (void)dprintf(STDERR_FILENO, "warning: commroof stops recording, because it cannot write %s: %s.\n",
                path_.c_str(), std::strerror(error));
  if (descriptor_ < 0) return false;
  // Taking back what was written of the last batch may make room for the note.
  std::string line;
  append_line(line, "gap", names_of(Gap{}).at(static_cast<std::size_t>(Gap::cut_short)));
  const auto whole = static_cast<off_t>(size_);
  if (size_ == 0) {
    unlink(path_.c_str());
  } else if (ftruncate(descriptor_, whole) == 0 && lseek(descriptor_, whole, SEEK_SET) == whole) {
    (void)write_whole(descriptor_, line);
  }
  close(std::exchange(descriptor_, -1));
  return false;
}

bool RecordingFile::write(Nanos from, Nanos until) {
  if (until > from) {
    if (from != unwritten_until_) unwritten_from_ = from;
    unwritten_until_ = until;
  }
  std::string batch;
  {
    const std::scoped_lock lock(mutex_);
    // A process that never uses its GPU leaves no file, and an idle one writes little.
    const bool is_overdue = unwritten_until_ - unwritten_from_ > (until > from ? 5000 * kMillisecond : 0);
    if (!has_work_ || (unwritten_facts_.empty() && unwritten_events_.empty() && !is_overdue)) return true;
    batch = std::exchange(unwritten_facts_, {});
    if (unwritten_until_ > unwritten_from_) append_line(batch, "recorded", unwritten_from_, unwritten_until_);
    batch += std::exchange(unwritten_events_, {});
  }
  unwritten_from_ = unwritten_until_;
  if ((descriptor_ < 0 && !create()) || !write_whole(descriptor_, batch)) return give_up(errno);
  batch_starts_.push_back(std::exchange(size_, size_ + batch.size()));
  if (size_ - batch_starts_.front() > max_bytes_ && batch_starts_.size() > 1 && !drop_old_events())
    return give_up(errno);
  return true;
}

}  // namespace commroof::recorder
