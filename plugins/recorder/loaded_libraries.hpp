#pragma once

#include <dlfcn.h>
#include <link.h>

#include <functional>
#include <string>
#include <vector>

namespace commroof::recorder {

/// `visit` must not load a library.
void for_each_library(const std::function<void(const dl_phdr_info&)>& visit);
/// The paths of the libraries in this process whose file names begin like that.
std::vector<std::string> loaded_libraries(std::string_view prefix);

template <class Function>
bool find_function(void* library, const char* name, Function*& function) {
  function = reinterpret_cast<Function*>(dlsym(library, name));
  return function != nullptr;
}

}  // namespace commroof::recorder
