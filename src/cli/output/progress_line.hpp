#pragma once

#include "supervisor/bench_job.hpp"

namespace commroof::cli {

/// On a terminal, one line that is rewritten and finally erased; elsewhere a line per stage.
class ProgressLine {
 public:
  ProgressLine();
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine();

  void show(const supervisor::Progress& progress);

 private:
  bool interactive_;
  std::string stage_;
};

/// "40 s", "3 min".
std::string describe_duration(Seconds time);

}  // namespace commroof::cli
