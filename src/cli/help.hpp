#pragma once

// The commands' descriptions as --help, as a man page and as the manual's reference.

#include "cli/command.hpp"

namespace commroof::cli {

std::string render_overview(std::size_t width);
std::string render_help(const Command& command, std::size_t width);
std::string render_man_page();
std::string render_reference();

}  // namespace commroof::cli
