#pragma once

// Records on their way through a launcher. srun forwards at most 1,024 bytes of a line at once, and puts a
// label or another task's line in between, so a long record travels in parts.

#include <functional>

#include "protocol/record.hpp"

namespace commroof {

/// One or more short lines, each with its line end.
std::string record_lines(const Record& record);

/// One line, which any rank may send at any time. A message that is too long for it is cut.
std::string failure_line(Failure failure);

/// Other lines and short records may come between the parts of a long one. Only rank 0 has long ones.
class RecordReader {
 public:
  explicit RecordReader(std::function<void(const Record&)> sink) : sink_(std::move(sink)) {}

  /// False for an ordinary line. Throws MeasurementError for a record that was damaged on its way.
  bool take(std::string_view line);

 private:
  std::function<void(const Record&)> sink_;
  std::string parts_;
};

}  // namespace commroof
