#pragma once

#include <optional>
#include <string_view>

#include "core/result.hpp"

namespace commroof::readers {

/// One line in which NCCL says how it will run an operation.
struct Selection {
  std::optional<Collective> collective{};  ///< Not named before NCCL 2.23.
  Bytes bytes = 0;
  bool bytes_are_per_rank = false;  ///< From 2.24, for all-gather and reduce-scatter.
  Choice choice{};
};

/// Reads the text after "NCCL INFO ", in the form of any NCCL from 2.20 on.
std::optional<Selection> parse_selection(std::string_view message);

/// The last choice in a piece of a debug log; empty if there is none.
Choice last_choice_in(std::string_view log);

}  // namespace commroof::readers
