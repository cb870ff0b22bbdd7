#pragma once

#include <optional>
#include <string_view>

#include "result/result.hpp"

namespace commroof::readers {

/// Reads the text after "NCCL INFO ", in the form of any NCCL from 2.20 on.
std::optional<Selection> parse_selection(std::string_view message);

/// The last choice in a piece of a debug log; empty if there is none.
Choice last_choice_in(std::string_view log);

}  // namespace commroof::readers
