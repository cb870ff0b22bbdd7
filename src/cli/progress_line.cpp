#include "cli/progress_line.hpp"

#include <cmath>

#include "cli/console.hpp"

namespace commroof::cli {
namespace {

constexpr std::string_view kEraseLine = "\r\x1b[K";

std::string describe_time_left(Seconds left) {
  const double seconds = std::ceil(left.count());
  return seconds < 100 ? textf(", about {} s left", seconds) : textf(", about {:.0f} min left", seconds / 60);
}

}  // namespace

ProgressLine::ProgressLine()
    : interactive_(isatty(STDERR_FILENO) != 0 && environment_value("TERM") != "dumb") {}

ProgressLine::~ProgressLine() {
  if (interactive_) print_diagnostic(kEraseLine);
}

void ProgressLine::show(const study::Progress& progress) {
  if (std::exchange(stage_, progress.stage) == progress.stage && !interactive_) return;
  std::string line = textf("[{:3.0f}%] {}", 100 * progress.fraction_done.value_or(0), progress.stage);
  if (interactive_ && !progress.detail.empty()) line += ", " + progress.detail;
  if (progress.time_left) line += describe_time_left(*progress.time_left);
  print_diagnostic(interactive_ ? std::string(kEraseLine) + line.substr(0, style_of(STDERR_FILENO).width - 1)
                                : line + "\n");
}

}  // namespace commroof::cli
