#pragma once

#include <string>
#include <vector>

namespace commroof::recorder {

/// The driver that the job has loaded. Without one, every answer is empty.
class CudaDriver {
 public:
  struct Gpu {
    std::string uuid;
    std::string name;
  };

  CudaDriver();

  [[nodiscard]] int major_version() const;
  [[nodiscard]] std::vector<Gpu> gpus() const;
  /// That of the calling thread, or -1.
  [[nodiscard]] int current_gpu() const;
  /// The kernel that a capturing stream got last, or null.
  [[nodiscard]] void* last_captured_kernel(void* stream) const;
  /// After this, nothing that the calling thread does can spoil another thread's capture of a graph.
  void ignore_captures() const;

 private:
  template <class... Arguments>
  bool call(const char* function, Arguments... arguments) const;

  void* library_;
};

}  // namespace commroof::recorder
