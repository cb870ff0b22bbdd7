#include "cli/output/progress_line.hpp"

#include <cmath>

#include "render/document.hpp"
#include "util/console.hpp"

namespace commroof::cli {
namespace {

constexpr std::string_view kEraseLine = "\r\x1b[K";

}  // namespace

std::string describe_duration(Seconds time) {
  const double seconds = std::ceil(time.count());
  return seconds < 100 ? fmt::format("{} s", seconds) : fmt::format("{:.0f} min", seconds / 60);
}

ProgressLine::ProgressLine()
    : interactive_(isatty(STDERR_FILENO) != 0 && environment_value("TERM") != "dumb") {}

ProgressLine::~ProgressLine() {
  if (interactive_) print_diagnostic(kEraseLine);
}

void ProgressLine::show(const supervisor::Progress& progress) {
  if (std::exchange(stage_, progress.stage) == progress.stage && !interactive_) return;
  std::string line = fmt::format("[{:3.0f}%] {}", 100 * progress.fraction_done.value_or(0), progress.stage);
  if (interactive_ && !progress.detail.empty()) line += ", " + printable(progress.detail);
  if (progress.time_left) line += fmt::format(", about {} left", describe_duration(*progress.time_left));
  print_diagnostic(interactive_
                       ? std::string(kEraseLine) + line.substr(0, render::style_of(STDERR_FILENO).width - 1)
                       : line + "\n");
}

}  // namespace commroof::cli
