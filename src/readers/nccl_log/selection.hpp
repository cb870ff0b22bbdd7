#pragma once

#include "result/result.hpp"

namespace commroof::readers {

/// Reads the text after "NCCL INFO ", in the form of any NCCL from 2.20 on.
std::optional<Selection> parse_selection(std::string_view message);

/// Returns the last algorithm and protocol that NCCL chose in a piece of its log, or an empty choice.
Choice last_choice_in(std::string_view log);

}  // namespace commroof::readers
