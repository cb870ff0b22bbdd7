#pragma once

#include "study/study_file.hpp"
#include "supervisor/layout.hpp"

namespace commroof::study {

/// Returns the parts of the whole layout that a shape asks for, or none if it does not fit.
std::vector<supervisor::Layout> layouts_of(const RankShape& shape, const supervisor::Layout& whole);

/// Returns the part with that many ranks. Throws if there is none, or if its ranks would time-slice a GPU.
supervisor::Layout layout_for_tp(const supervisor::Layout& whole, int tp_size);

/// Returns the part for a job's group of that many ranks, on that many hosts if they are known.
std::optional<supervisor::Layout> layout_for_group(const supervisor::Layout& whole, int ranks,
                                                   std::optional<int> hosts);

/// Says why there is no such part, in words that follow "because".
std::string describe_misfit(const supervisor::Layout& whole);

std::string describe_shape(const RankShape& shape);

}  // namespace commroof::study
