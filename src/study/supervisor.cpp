#include "study/supervisor.hpp"

#include <poll.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <deque>

#include "core/error.hpp"
#include "study/interrupt.hpp"

namespace commroof::study {
namespace {

constexpr Seconds kGrace{3};

class Supervisor {
 public:
  Supervisor(const std::vector<Command>& commands, const Supervision& supervision)
      : commands_(commands), supervision_(supervision) {
    for (const Command& command : commands) {
      supervision_.on_line("$ " + shell_command(command.words));
      children_.emplace_back(command);
    }
  }

  std::optional<Error> run() {
    while (!failure_ && step()) look_for_trouble();
    if (!failure_) look_for_trouble();
    if (!failure_) return std::nullopt;
    // A launcher passes SIGTERM on to its ranks, which SIGKILL would orphan.
    end_all(SIGTERM);
    end_all(SIGKILL);
    return Error(code_, *failure_);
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
      if (const auto record = decode_record(line)) {
        silence_.restart();
        if (!records_broken_) supervision_.on_record(*record);
        return;
      }
      if (line.starts_with(kErrorPrefix) && !last_words_) last_words_ = line.substr(kErrorPrefix.size());
      supervision_.on_line(line);
    } catch (const Error& error) {
      // After a lost record, later ones could land in the wrong run.
      records_broken_ = true;
      if (!failure_) failure_ = error.what();
    }
  }

  void look_for_trouble() {
    for (std::size_t i = 0; i < children_.size() && !failure_; ++i) {
      const int status = children_[i].status().value_or(0);
      if (status == 0) continue;
      read_output();
      if (last_words_ && WIFEXITED(status) && WEXITSTATUS(status) == static_cast<int>(ExitCode::bad_input)) {
        code_ = ExitCode::bad_input;
      }
      const std::string& program = commands_[i].words.front();
      const std::string who =
          children_.size() > 1 ? textf("rank {}", i) : program.substr(program.rfind('/') + 1);
      failure_ = last_words_.value_or(textf("{} {}.", who, describe_status(status)));
    }
    if (failure_) return;
    if (was_interrupted()) failure_ = "it was interrupted.";
    if (supervision_.timeout > Seconds::zero() && silence_.elapsed() > supervision_.timeout + kGrace) {
      failure_ = textf("the workers were silent for {:.0f} s.", silence_.elapsed().count());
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
  Stopwatch silence_;
  std::optional<std::string> last_words_;
  std::optional<std::string> failure_;
  ExitCode code_ = ExitCode::cannot_measure;
  bool records_broken_ = false;
};

}  // namespace

std::optional<Error> supervise(const std::vector<Command>& commands, const Supervision& supervision) {
  return Supervisor(commands, supervision).run();
}

}  // namespace commroof::study
