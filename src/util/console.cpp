#include "util/console.hpp"

#include "util/error.hpp"
#include "util/files.hpp"

namespace commroof {

void print_result(std::string_view text, int descriptor) {
  if (!write_all(descriptor, text))
    throw OutputError(fmt::format("cannot write to standard output: {}.", errno_text(errno)));
}

void print_diagnostic(std::string_view text) { (void)write_all(STDERR_FILENO, text); }

void print_error(std::string_view message) {
  print_diagnostic(fmt::format("error: {}\n", printable(message)));
}

}  // namespace commroof
