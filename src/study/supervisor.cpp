#include "study/supervisor.hpp"

#include <poll.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <deque>

#include "core/error.hpp"
#include "core/record_stream.hpp"
#include "core/secrets.hpp"
#include "study/hang.hpp"
#include "study/interrupt.hpp"

namespace commroof::study {
namespace {

constexpr Seconds kGrace{3};

class Supervisor {
 public:
  Supervisor(const std::vector<Command>& commands, const Supervision& supervision)
      : commands_(commands), supervision_(supervision), hosts_by_rank_(supervision.hosts_by_rank) {
    for (const Command& command : commands) {
      supervision_.on_line("$ " + shell_command(without_secrets(command.words)));
      children_.emplace_back(command);
    }
  }

  std::optional<Error> run() {
    while (!failure_ && step()) look_for_trouble();
    if (!failure_) look_for_trouble();
    // A site's wrapper around the launcher may lose the exit code.
    if (!failure_ && last_words_) fail(*last_words_);
    if (!failure_) return std::nullopt;
    // A launcher passes SIGTERM on to its ranks, which SIGKILL would orphan.
    end_all(SIGTERM);
    end_all(SIGKILL);
    return failure_;
  }

 private:
  /// Waits briefly for output and handles it. False once every child has ended and been read.
  bool step() {
    const bool running = std::ranges::any_of(children_, [](Child& child) { return !child.status(); });
    std::vector<pollfd> watched;
    for (const Child& child : children_) {
      for (const int descriptor : child.descriptors()) watched.push_back({descriptor, POLLIN, 0});
    }
    if (running) poll(watched.data(), watched.size(), 20);
    read_output();
    return running;
  }

  void read_output() {
    for (Child& child : children_) child.read_lines([this](std::string_view line) { handle(line); });
  }

  void handle(std::string_view line) {
    try {
      if (records_.take(line)) return;
      if (!supervision_.has_records) silence_.restart();
      note_words(line);
      supervision_.on_line(line);
    } catch (const Error& error) {
      // After a lost record, later ones could land in the wrong run.
      records_broken_ = true;
      if (!failure_) failure_ = Error(error.code(), error.what() + where_it_stood());
    }
  }

  void take(const Record& record) {
    silence_.restart();
    if (const auto* beat = std::get_if<Heartbeat>(&record)) activity_ = beat->activity;
    if (const auto* arrival = std::get_if<Arrival>(&record)) {
      absent_.resize(std::max(absent_.size(), static_cast<std::size_t>(arrival->processes)), true);
      absent_.at(static_cast<std::size_t>(arrival->process)) = false;
    }
    if (const auto* stall = std::get_if<Stall>(&record)) {
      if (stalls_.empty()) since_first_stall_.restart();
      stalls_.push_back(*stall);
    }
    if (const auto* device = std::get_if<Device>(&record)) {
      const auto rank = static_cast<std::size_t>(device->rank);
      hosts_by_rank_.resize(std::max(hosts_by_rank_.size(), rank + 1));
      hosts_by_rank_[rank] = device->host;
    }
    if (!records_broken_) supervision_.on_record(record);
  }

  /// Keeps a worker's last words, and the first of the launcher's own in case no worker has any.
  void note_words(std::string_view line) {
    constexpr std::size_t kMostLauncherLines = 4;
    // A launcher's tag may stand in front, as in "[1,0]<stderr>:" or "3: ". A time of day there is Slurm's,
    // whose errors can be harmless.
    const std::size_t at = line.find(kErrorPrefix);
    const bool is_tag = at != std::string_view::npos &&
                        (at == 0 || line.starts_with('[') || is_digit(trim(line).front())) &&
                        !contains(trim(line.substr(0, at)), " ") && !contains(line.substr(0, at), "-");
    if (is_tag && !last_words_) last_words_ = line.substr(at + kErrorPrefix.size());
    const std::string_view text = trim(line);
    const bool is_prose =
        std::ranges::any_of(text, [](char c) { return std::isalpha(static_cast<unsigned char>(c)) != 0; });
    if (is_prose && !text.starts_with('#') && !is_digit(text.front()) && !contains(text, " NCCL ") &&
        other_words_.size() < kMostLauncherLines)
      other_words_.emplace_back(text.substr(0, 300));
    // Launchers name the process that failed at the end of a long message.
    constexpr std::array<std::string_view, 5> kCulprits{"Process name:", "process rank ", "RUNNING AT",
                                                        ": task ", "local_rank: "};
    if (culprit_.empty() &&
        std::ranges::any_of(kCulprits, [&](std::string_view words) { return contains(text, words); }))
      culprit_ = text.substr(0, 300);
    // What came before the latest row was no cause of the end.
    if (!text.empty() && (text.starts_with('#') || is_digit(text.front())) && !is_tag && !has_ended())
      other_words_.clear();
  }

  bool has_ended() {
    return std::ranges::any_of(children_, [](Child& child) { return child.status().has_value(); });
  }

  [[nodiscard]] std::string where_it_stood() const {
    return activity_.empty() ? "" : textf(" Rank 0 was {}.", activity_);
  }

  void fail(const std::string& message, ExitCode code = ExitCode::cannot_measure) {
    if (!failure_) failure_ = Error(code, message);
  }

  [[nodiscard]] std::string launchers_words() const {
    // Open MPI's form is "Process name: [[job,step],rank]".
    const auto rank = culprit_.starts_with("Process name:")
                          ? parse_count(split(split(culprit_, ',').back(), ']').front())
                          : std::nullopt;
    if (rank) {
      const auto index = static_cast<std::size_t>(*rank);
      return textf(" The first to fail was {}.", index < hosts_by_rank_.size()
                                                     ? describe_ranks_on(*rank, 1, hosts_by_rank_[index])
                                                     : textf("rank {}", *rank));
    }
    if (!culprit_.empty()) return " It said: " + culprit_;
    return other_words_.empty() ? "" : " It said: " + join(other_words_, " ");
  }

  /// Under load, mpirun often ends without saying which process failed.
  [[nodiscard]] std::string who_was_absent() const {
    std::vector<int> ranks;
    for (std::size_t rank = 0; rank < absent_.size(); ++rank) {
      if (absent_[rank]) ranks.push_back(static_cast<int>(rank));
    }
    if (ranks.empty() || !culprit_.empty() || children_.size() > 1) return "";
    return textf(" No sign of life came from {}.", describe_ranks(ranks, hosts_by_rank_));
  }

  void look_at_exit(std::size_t child) {
    const int status = children_[child].status().value_or(0);
    if (status == 0) return;
    read_output();
    if (last_words_) {
      const bool is_bad_input =
          WIFEXITED(status) && WEXITSTATUS(status) == static_cast<int>(ExitCode::bad_input);
      fail(*last_words_, is_bad_input ? ExitCode::bad_input : ExitCode::cannot_measure);
      return;
    }
    const std::string& program = commands_[child].words.front();
    const std::string who = children_.size() > 1 ? describe_ranks_on(static_cast<int>(child), 1, host_name())
                                                 : program.substr(program.rfind('/') + 1);
    fail(textf("{} {}.{}{}{}", who, describe_status(status), who_was_absent(), where_it_stood(),
               launchers_words()));
  }

  void look_for_trouble() {
    if (was_interrupted()) fail("it was interrupted." + where_it_stood());
    if (!stalls_.empty() && (silent_ranks(stalls_).empty() || since_first_stall_.elapsed() > kGrace))
      fail(explain_hang(stalls_, hosts_by_rank_, supervision_.timeout));
    for (std::size_t child = 0; child < children_.size() && !failure_; ++child) look_at_exit(child);
    // Not every launcher ends a job when one of its processes fails.
    if (!last_words_) since_last_words_.restart();
    if (last_words_ && since_last_words_.elapsed() > kGrace) fail(*last_words_);
    if (supervision_.timeout > Seconds::zero() && silence_.elapsed() > supervision_.timeout + kGrace) {
      fail(textf("the workers were silent for {:.0f} s.{}", silence_.elapsed().count(),
                 activity_.empty() ? " None had started: is the launcher waiting for a host or a queue?"
                                   : where_it_stood()));
    }
  }

  void end_all(int signal) {
    for (Child& child : children_) child.signal(signal);
    const Stopwatch waited;
    while (step() && waited.elapsed() < kGrace) {
    }
  }

  const std::vector<Command>& commands_;
  const Supervision& supervision_;
  std::deque<Child> children_;
  RecordReader records_{[this](const Record& record) { take(record); }};
  Stopwatch silence_;
  Strings hosts_by_rank_;
  std::string activity_;
  std::vector<bool> absent_;  ///< By process.
  std::vector<Stall> stalls_;
  Stopwatch since_first_stall_;
  std::optional<std::string> last_words_;
  Stopwatch since_last_words_;
  Strings other_words_;
  std::string culprit_;
  std::optional<Error> failure_;
  bool records_broken_ = false;
};

}  // namespace

std::optional<Error> supervise(const std::vector<Command>& commands, const Supervision& supervision) {
  return Supervisor(commands, supervision).run();
}

}  // namespace commroof::study
