#pragma once

#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <system_error>

#include "util/failure.hpp"

namespace commroof {

enum class ExitCode : std::uint8_t { fine = 0, problem_found = 1, bad_input = 2, cannot_measure = 3 };

/// The message is for the user: it says where the problem is and what to do next.
class Error : public std::runtime_error {
 public:
  Error(ExitCode code, const std::string& message) : Error(code, Failure{.message = message}) {}
  Error(ExitCode code, const Failure& failure)
      : std::runtime_error(failure.message), code_(code), failure_(std::make_shared<Failure>(failure)) {}

  [[nodiscard]] ExitCode code() const { return code_; }
  /// What a result records of it.
  [[nodiscard]] const Failure& failure() const { return *failure_; }
  [[nodiscard]] Failure::Kind kind() const { return failure_->kind; }

 private:
  ExitCode code_;
  std::shared_ptr<const Failure> failure_;  // Shared, because copying an exception must not throw.
};

/// Bad usage, or a file that cannot be read or written.
struct InputError : Error {
  explicit InputError(const std::string& message, Failure::Kind kind = Failure::Kind::other)
      : Error(ExitCode::bad_input, Failure{kind, message}) {}
};

/// A file or a stream cannot be written, for example because the disk is full.
struct OutputError : InputError {
  explicit OutputError(const std::string& message) : InputError(message, Failure::Kind::output) {}
};

struct MeasurementError : Error {
  explicit MeasurementError(const std::string& message, Failure::Kind kind = Failure::Kind::other)
      : Error(ExitCode::cannot_measure, Failure{kind, message}) {}
};

/// This machine or library refuses the configuration, and nothing is broken. A study goes on without the arm.
struct Unsupported : MeasurementError {
  explicit Unsupported(const std::string& message) : MeasurementError(message, Failure::Kind::unsupported) {}
};

struct LibraryError : MeasurementError {
  explicit LibraryError(const std::string& message)
      : MeasurementError(message, Failure::Kind::library_error) {}
};

inline std::string errno_text(int number) { return std::generic_category().message(number); }

}  // namespace commroof
