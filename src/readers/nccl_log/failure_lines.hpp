#pragma once

#include <limits>
#include <optional>

#include "readers/input/input_file.hpp"

namespace commroof::readers {

/// Finds the lines in which a test, a framework, the driver or a launcher says that a job has failed.
class FailureLines {
 public:
  /// Returns the part of the text that shows the failure. Every line must be offered, in order.
  std::optional<std::string_view> find(std::string_view text, std::int64_t line);

 private:
  bool is_script_ = false;
  std::int64_t last_error_heading_ = -1;
  std::int64_t last_traceback_ = std::numeric_limits<std::int32_t>::min();
  std::int64_t traceback_ends_by_ = 0;  ///< It is set while a traceback has passed through a collective.
};

}  // namespace commroof::readers
