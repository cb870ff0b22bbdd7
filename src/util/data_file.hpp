#pragma once

#include <string_view>

namespace commroof {

/// A file of data/, which `commroof_embed` in CMake builds into the binary.
struct DataFile {
  std::string_view name;  ///< Without its folder and its ending.
  std::string_view text;
};

}  // namespace commroof
