#pragma once

#include <cstdint>
#include <string>

namespace commroof {

/// A library loaded at run time. It stays loaded: NCCL, NVML and MPI leave threads and exit handlers behind.
class SharedLibrary {
 public:
  enum class Scope : std::uint8_t { local, global };

  /// On failure the object is false and error() says why.
  explicit SharedLibrary(const std::string& name, Scope scope = Scope::local);

  explicit operator bool() const { return handle_ != nullptr; }
  [[nodiscard]] const std::string& error() const { return error_; }
  /// The file that was really loaded.
  [[nodiscard]] std::string path() const;

  /// Sets the pointer, to null if the symbol is missing.
  template <class Function>
  bool find(const char* symbol, Function*& function) const {
    function = reinterpret_cast<Function*>(address_of(symbol));
    return function != nullptr;
  }

 private:
  [[nodiscard]] void* address_of(const char* symbol) const;

  void* handle_;
  std::string error_;
};

}  // namespace commroof
