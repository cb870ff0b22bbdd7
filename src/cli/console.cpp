#include "cli/console.hpp"

#include <sys/ioctl.h>

#include <algorithm>

#include "core/environment.hpp"
#include "core/error.hpp"
#include "core/files.hpp"

namespace commroof::cli {

void print_result(std::string_view text, int descriptor) {
  if (!write_all(descriptor, text))
    throw OutputError(textf("cannot write to standard output: {}.", errno_text(errno)));
}

void print_diagnostic(std::string_view text) { (void)write_all(STDERR_FILENO, text); }

void print_error(std::string_view message) { print_diagnostic(textf("error: {}\n", printable(message))); }

report::TerminalStyle style_of(int descriptor) {
  report::TerminalStyle style;
  if (isatty(descriptor) == 0) return style;
  if (winsize size{}; ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col > 0) {
    style.width = std::clamp<std::size_t>(size.ws_col, 20, 110);
    style.splits_tables = style.width == size.ws_col;
  }
  style.colour = environment_value("NO_COLOR").value_or("").empty() && environment_value("TERM") != "dumb";
  return style;
}

}  // namespace commroof::cli
