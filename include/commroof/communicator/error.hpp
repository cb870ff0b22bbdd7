#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace commroof::kernel {

class Error : public std::runtime_error {
 public:
  enum class Code : std::uint8_t {
    invalid_call,  ///< The arguments are wrong, or differ between the ranks.
    unsupported,   ///< These GPUs or ranks cannot run the all-reduce. Nothing is broken.
    cuda_error,
    data_loss,  ///< CUDA grants peer access, but the data does not arrive.
    timeout,    ///< A peer did not make the same call before the deadline.
  };

  explicit Error(const std::string& message, Code code = Code::invalid_call)
      : std::runtime_error(message), code_(code) {}
  [[nodiscard]] Code code() const { return code_; }

 private:
  Code code_;
};

}  // namespace commroof::kernel
