#include "result/library.hpp"

#include "util/enum_names.hpp"

namespace commroof {

LibraryFamily family_of(const Library& library) {
  return parse_name<LibraryFamily>(library.name.value_or("")).value_or(LibraryFamily::other);
}

std::string describe_library(const Library& library) {
  return std::string(trim(library.name.value_or("") + " " + library.version.value_or("")));
}

Library own_kernel_library() { return {std::string(name_of(LibraryFamily::own_kernel)), COMMROOF_VERSION}; }

}  // namespace commroof
