#pragma once

#include <array>
#include <charconv>
#include <deque>
#include <mutex>
#include <string>

#include "plugins/recorder/interface.hpp"
#include "plugins/recorder/schedule.hpp"

namespace commroof::recorder {

void append_word(std::string& text, std::string_view word);
void append_word(std::string& text, std::integral auto number) {
  std::array<char, 24> digits{};
  text.append(digits.data(), std::to_chars(digits.begin(), digits.end(), +number).ptr);
}

/// Only the last word may have spaces in it.
void append_line(std::string& text, std::string_view kind, const auto&... words) {
  text += kind;
  ((text += ' ', append_word(text, words)), ...);
  text += '\n';
}

/// The file of one process. Any thread may add lines, which only stay in memory until `write` is called.
class RecordingFile {
 public:
  /// The times of events count from `origin`.
  RecordingFile(std::string folder, std::size_t max_bytes, Nanos origin);

  /// A fact stays in the file for good.
  void add_fact(std::string_view kind, const auto&... words) {
    std::string line;
    append_line(line, kind, words...);
    add_facts(line);
  }
  void note(Gap gap);
  /// What a CUDA graph holds. It outlasts the events, but the oldest graphs give way to new ones.
  void add_capture(std::string_view lines);
  void add_events(std::string_view lines);

  /// Appends the new lines, and that the recorder was on between these times unless they are equal. Returns
  /// false, after one warning, once the file cannot be written. Only one thread may call it.
  bool write(Nanos from, Nanos until);

  [[nodiscard]] Nanos origin() const { return origin_; }

 private:
  void add_facts(std::string_view lines);
  bool create();
  bool drop_old_events();
  bool give_up(int error);

  std::string folder_;
  std::size_t max_bytes_;
  Nanos origin_;

  std::mutex mutex_;
  std::string facts_;
  std::string captures_;
  std::string unwritten_facts_;
  std::string unwritten_events_;
  std::array<bool, names_of(Gap{}).size()> is_noted_{};
  bool has_work_ = false;

  std::string path_;
  int descriptor_ = -1;
  std::size_t size_ = 0;
  std::deque<std::size_t> batch_starts_;
  Nanos unwritten_from_ = 0;
  Nanos unwritten_until_ = 0;
};

}  // namespace commroof::recorder
