#pragma once

#include <optional>

#include "system/nvml_api.hpp"
#include "util/shared_library.hpp"
#include "util/text.hpp"

namespace commroof::system {

/// Any function may be missing from an old driver or unsupported on a GPU, so every answer is optional.
class Nvml {
 public:
  [[nodiscard]] bool is_installed() const { return static_cast<bool>(library_); }

  /// The arguments' types must be those of the function's parameters.
  template <class... Arguments>
  nvml::Status call(const char* symbol, Arguments... arguments) const {
    constexpr nvml::Status kFunctionNotFound = 13;
    nvml::Status (*function)(Arguments...) = nullptr;
    return library_.find(symbol, function) ? function(arguments...) : kFunctionNotFound;
  }

  /// Calls a function whose last parameter receives the answer.
  template <class Answer, class... Arguments>
  std::optional<Answer> get(const char* symbol, Arguments... arguments) const {
    Answer answer{};
    return call(symbol, arguments..., &answer) == nvml::kSuccess ? std::optional(answer) : std::nullopt;
  }

  template <class... Arguments>
  std::optional<std::string> get_text(const char* symbol, Arguments... arguments) const {
    constexpr unsigned kLength = 96;
    std::array<char, kLength + 1> text{};
    if (call(symbol, arguments..., text.data(), kLength) != nvml::kSuccess) return std::nullopt;
    return text.data();
  }

  std::optional<nvml::Field> whole_field(nvml::Handle gpu, unsigned id, unsigned link) const {
    nvml::Field field{.id = id, .scope = link};
    const bool known =
        call("nvmlDeviceGetFieldValues", gpu, 1, &field) == nvml::kSuccess && field.status == nvml::kSuccess;
    return known ? std::optional(field) : std::nullopt;
  }

  std::optional<unsigned> field(nvml::Handle gpu, unsigned id, unsigned link = 0) const {
    const auto whole = whole_field(gpu, id, link);
    return whole ? std::optional(whole->value) : std::nullopt;
  }

  [[nodiscard]] std::string explain(nvml::Status status) const {
    const char* (*error_string)(nvml::Status) = nullptr;
    return library_.find("nvmlErrorString", error_string) ? error_string(status)
                                                          : fmt::format("error {}", status);
  }

 private:
  SharedLibrary library_{"libnvidia-ml.so.1"};
};

}  // namespace commroof::system
