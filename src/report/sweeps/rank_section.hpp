#pragma once

#include "report/document.hpp"
#include "report/sweeps/curves.hpp"

namespace commroof::report {

/// Single operations and enqueue times, where they were measured.
void add_tail_section(Document& document, const std::vector<CurveGroup>& groups);
/// The ranks' own times, where they were measured.
void add_rank_section(Document& document, const std::vector<CurveGroup>& groups);

}  // namespace commroof::report
