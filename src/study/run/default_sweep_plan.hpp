#pragma once

#include "supervisor/layout.hpp"

namespace commroof::study {

/// What `commroof run` measures on a layout.
struct DefaultSweepPlan {
  std::vector<Collective> collectives{Collective::all_reduce, Collective::all_gather,
                                      Collective::reduce_scatter};
  SizeRange sizes{};
  std::vector<Launch> launches{};
  Strings sampling_flags{};
  std::vector<Note> notes{};  ///< Where it falls short of the full sweep, and why.
};

/// Throws MeasurementError if the host's memory is too short.
DefaultSweepPlan plan_default_sweep(const supervisor::Layout& layout, const Host& host, bool quick,
                       std::optional<Bytes> max_bytes);

}  // namespace commroof::study
