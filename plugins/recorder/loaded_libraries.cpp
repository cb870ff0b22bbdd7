#include "plugins/recorder/loaded_libraries.hpp"

#include <pthread.h>

#include <filesystem>
#include <mutex>

namespace commroof::recorder {

void for_each_library(const std::function<void(const dl_phdr_info&)>& visit) {
  // A child that is forked meanwhile would inherit the loader's lock, and hang in its first dlopen.
  static std::mutex no_fork;
  [[maybe_unused]] static const int kRegistered =
      pthread_atfork([] { no_fork.lock(); }, [] { no_fork.unlock(); }, [] { no_fork.unlock(); });
  const std::scoped_lock lock(no_fork);
  const auto* visitor = &visit;
  dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t /*size*/, void* data) {
        (**static_cast<decltype(visitor)*>(data))(*library);
        return 0;
      },
      static_cast<void*>(&visitor));
}

std::vector<std::string> loaded_libraries(std::string_view prefix) {
  std::vector<std::string> paths;
  for_each_library([&](const dl_phdr_info& library) {
    if (std::filesystem::path(library.dlpi_name).filename().string().starts_with(prefix))
      paths.emplace_back(library.dlpi_name);
  });
  return paths;
}

}  // namespace commroof::recorder
