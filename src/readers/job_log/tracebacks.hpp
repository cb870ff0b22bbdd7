#pragma once

#include <map>

#include "catalogue/signature.hpp"
#include "readers/input/input_file.hpp"

namespace commroof::readers {

/// Follows the Python tracebacks of many ranks, which run into each other.
class Tracebacks {
 public:
  struct Open {
    std::int64_t last_line = 0;
    bool is_uncaught = false;  ///< PyTorch's hook printed it, which runs only when the process ends.
    bool is_in_collective = false;
    std::optional<std::string> frame{};
    int merit = 0;
    std::optional<int> rank{};  ///< The one that its heading names.

    [[nodiscard]] catalogue::Place place() const {
      return is_in_collective ? catalogue::Place::collective_traceback : catalogue::Place::traceback;
    }
  };

  /// Every line that `read_line` accepts matches one of these.
  static Strings patterns();

  /// Returns whether the line is the heading or a frame of a traceback.
  bool read_line(const InputLine& line);
  /// The traceback that an exception on this line would end, or null.
  [[nodiscard]] const Open* open_at(const InputLine& line) const;
  void close(const InputLine& line);

 private:
  std::map<std::string, Open> by_tag_;
  std::int64_t ignored_heading_ = 0;
};

}  // namespace commroof::readers
