#include "backends/factory.hpp"

#include "commroof/communicator/error.hpp"

namespace commroof::backends {

Error as_error(const std::exception& error) {
  if (const auto* own = dynamic_cast<const Error*>(&error)) return *own;
  // All GPU backends check their CUDA calls with the all-reduce's `check`, which throws kernel::Error.
  const auto* const from_cuda = dynamic_cast<const kernel::Error*>(&error);
  if (from_cuda == nullptr) return {ExitCode::cannot_measure, error.what()};
  Failure failure{Failure::Kind::library_error, error.what()};
  if (from_cuda->code() == kernel::Error::Code::unsupported) failure.kind = Failure::Kind::unsupported;
  if (from_cuda->code() == kernel::Error::Code::timeout) failure.kind = Failure::Kind::hung;
  return {ExitCode::cannot_measure, failure};
}

}  // namespace commroof::backends
