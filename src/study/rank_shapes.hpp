#pragma once

#include "study/study_file.hpp"
#include "supervisor/layout.hpp"

namespace commroof::study {

/// The parts of the whole layout that a shape asks for; none if it does not fit.
std::vector<supervisor::Layout> layouts_of(const RankShape& shape, const supervisor::Layout& whole);

std::string describe_shape(const RankShape& shape);

}  // namespace commroof::study
