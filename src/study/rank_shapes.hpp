#pragma once

#include "study/study_file.hpp"
#include "supervisor/layout.hpp"

namespace commroof::study {

/// Returns the parts of the whole layout that a shape asks for, or none if it does not fit.
std::vector<supervisor::Layout> layouts_of(const RankShape& shape, const supervisor::Layout& whole);

/// Returns the part with that many ranks. Throws if there is none, or if its ranks would time-slice a GPU.
supervisor::Layout layout_for_tp(const supervisor::Layout& whole, int tp_size);

std::string describe_shape(const RankShape& shape);

}  // namespace commroof::study
