#pragma once

#include <string>

namespace commroof::report {

/// Whether writing to this path would replace something that is no result, CSV, report or chart of
/// commroof's. An empty file, a pipe and a device hold nothing to lose.
bool holds_foreign_content(const std::string& path);

}  // namespace commroof::report
