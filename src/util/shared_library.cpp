#include "util/shared_library.hpp"

#include <dlfcn.h>
#include <link.h>

#include "util/files.hpp"

namespace commroof {

SharedLibrary::SharedLibrary(const std::string& name, Scope scope)
    : handle_(dlopen(name.c_str(), RTLD_NOW | (scope == Scope::global ? RTLD_GLOBAL : RTLD_LOCAL))) {
  if (handle_ != nullptr) return;
  const char* const message = dlerror();
  error_ = message != nullptr ? message : name;
}

std::string SharedLibrary::path() const {
  link_map* map = nullptr;
  return dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0 ? real_path(map->l_name) : "";
}

void* SharedLibrary::address_of(const char* symbol) const {
  return handle_ != nullptr ? dlsym(handle_, symbol) : nullptr;
}

}  // namespace commroof
