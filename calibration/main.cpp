#include <unistd.h>

#include "decode/calibrate_decode.hpp"
#include "healthy/calibrate_healthy.hpp"
#include "util/error.hpp"
#include "util/files.hpp"
#include "util/text.hpp"

namespace commroof::calibration {
namespace {

std::string calibrate(const Strings& words) {
  if (words.size() == 4 && words[0] == "decode") return calibrate_decode(words[1], words[2], words[3]);
  if (words.size() == 3 && words[0] == "healthy") return calibrate_healthy(words[1], words[2]);
  throw InputError(
      "usage: commroof-calibrate decode DATA-FOLDER MODELS-FOLDER CHECKOUT, or commroof-calibrate healthy "
      "CURVES-FOLDER CHECKOUT");
}

}  // namespace
}  // namespace commroof::calibration

int main(int count, char** words) try {
  const std::string report = commroof::calibration::calibrate({words + 1, words + count});
  return commroof::write_all(STDOUT_FILENO, report) ? 0 : 2;
} catch (const std::exception& error) {
  (void)commroof::write_all(STDERR_FILENO, fmt::format("error: {}\n", error.what()));
  return 2;
}
