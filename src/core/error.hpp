#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <system_error>

namespace commroof {

enum class ExitCode : std::uint8_t { fine = 0, problem_found = 1, bad_input = 2, cannot_measure = 3 };

/// The message is for the user: it says where the problem is and what to do next.
class Error : public std::runtime_error {
 public:
  Error(ExitCode code, const std::string& message) : std::runtime_error(message), code_(code) {}
  [[nodiscard]] ExitCode code() const { return code_; }

 private:
  ExitCode code_;
};

/// Bad usage, or a file that cannot be read or written.
struct InputError : Error {
  explicit InputError(const std::string& message) : Error(ExitCode::bad_input, message) {}
};

struct MeasurementError : Error {
  explicit MeasurementError(const std::string& message) : Error(ExitCode::cannot_measure, message) {}
};

inline std::string errno_text(int number) { return std::generic_category().message(number); }

}  // namespace commroof
