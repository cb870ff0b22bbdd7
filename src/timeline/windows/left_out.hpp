#pragma once

#include "timeline/windows/matched_window.hpp"

namespace commroof::timeline {

/// Tells the summary what the whole timelines hold beyond the windows that are used.
void describe_what_is_left_out(const Timelines& timelines, const std::vector<MatchedWindow>& used,
                               TracedJob& summary);

}  // namespace commroof::timeline
