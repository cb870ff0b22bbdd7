#pragma once

#include <string_view>

namespace commroof::cli {

/// Forks, and stays behind to say so if the process is killed, crashes or is ended by a library. Launchers
/// tell that each in their own words or not at all, and none knows what the rank was doing.
class Keeper {
 public:
  /// Returns in the child, which must have had one thread. Neither process outlives its parent.
  Keeper();

  void note_whereabouts(std::string_view text) const;
  /// The exit that follows needs no explanation.
  void expect_exit() const;

 private:
  struct Board;
  Board* board_;  ///< Shared by both processes for as long as they live.
};

}  // namespace commroof::cli
