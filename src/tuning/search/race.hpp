#pragma once

#include "tuning/search/knobs.hpp"

namespace commroof::tuning {

struct RaceOutcome {
  std::vector<Knob> winners;  ///< Each on top of those before it. They are not confirmed yet.
  std::vector<TuneCandidate> candidates;
  std::string remark;
};

/// Runs the knobs against a control in shuffled rounds of fresh processes, and drops the hopeless ones. A
/// clear winner joins the control, and the others run again on top of it.
RaceOutcome race(Lab& lab, const Goal& goal, Lever lever, const Setup& start, const std::vector<Knob>& knobs,
                 Seconds deadline);

}  // namespace commroof::tuning
