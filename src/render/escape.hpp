#pragma once

// Text from inputs must never be taken for markup, in any format.

#include <string>
#include <string_view>

namespace commroof::render {

/// This is safe for HTML and SVG, in content and in quoted attributes.
std::string escape_xml(std::string_view text);
std::string escape_markdown(std::string_view text);
/// Puts the text between backticks, using more of them than it holds in a row.
std::string markdown_code_span(std::string_view text);
/// Quotes the text where needed, and keeps a spreadsheet from taking it for a formula.
std::string escape_csv(std::string_view text);

}  // namespace commroof::render
