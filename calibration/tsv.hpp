#pragma once

#include <functional>
#include <map>

#include "util/text.hpp"

namespace commroof::calibration {

/// Each look-up throws InputError.
struct TsvRow {
  std::map<std::string, std::string> cells;

  [[nodiscard]] const std::string& text(const std::string& column) const;
  [[nodiscard]] double positive(const std::string& column) const;
  [[nodiscard]] int count(const std::string& column) const;
};

/// An InputError from `take` gets the file and line.
void read_tsv(const std::string& path, const std::function<void(const TsvRow&)>& take);

}  // namespace commroof::calibration
