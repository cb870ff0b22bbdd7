#pragma once

#include "decode/answer.hpp"

namespace commroof::decode {

/// `curves` hold the all-reduce that the engine runs. The row has its prediction, if there is one.
std::optional<Cost> cost_of(const Answer& answer, const Row& row, const Curves& curves);

/// Fills in both ways to spread a model with experts.
void compare_with_expert_parallelism(const Question& question, const Curves& curves, Row& row);

}  // namespace commroof::decode
