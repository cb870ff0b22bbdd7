#pragma once

// Records on their way through a launcher. srun forwards at most 1,024 bytes of a line at once, and puts a
// label or another task's line in between, so a long record travels in parts.

#include <functional>

#include "protocol/record.hpp"

namespace commroof {

/// Returns one or more short lines, each with a newline.
std::string record_lines(const Record& record);

/// Returns a single line, which any rank may send at any time. It truncates a message that is too long.
std::string failure_line(Failure failure);

/// Other lines and short records may come between the parts of a long one. Only rank 0 has long ones.
class RecordReader {
 public:
  explicit RecordReader(std::function<void(const Record&)> sink) : sink_(std::move(sink)) {}

  /// Returns false for an ordinary line. Throws MeasurementError for a record that was damaged on its way.
  bool parse_line(std::string_view line);

 private:
  std::function<void(const Record&)> sink_;
  std::string parts_;
};

}  // namespace commroof
