#pragma once

#include "report/document.hpp"
#include "report/sweeps/curves.hpp"

namespace commroof::report {

/// A table for each thing in which runs of one family differ alone: rank count, launch mode, a label, a
/// file's name. Adds nothing if there is none.
void add_comparisons(Document& document, const std::vector<CurveGroup>& families);

}  // namespace commroof::report
