#pragma once

// Foreign text stays text in every format.

#include <string>
#include <string_view>

namespace commroof::render {

/// For HTML and SVG, in content and in quoted attributes.
std::string escape_xml(std::string_view text);
std::string escape_markdown(std::string_view text);
/// Quoted where needed, and never a formula to a spreadsheet.
std::string escape_csv(std::string_view text);

}  // namespace commroof::render
