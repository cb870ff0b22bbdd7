#pragma once

#include "readers/parsed_file.hpp"

namespace commroof::readers {

/// The values of --collective, --ranks and --nodes, which apply to runs that do not state their own.
struct RunDefaults {
  std::optional<Collective> collective{};
  std::optional<int> ranks{};
  std::optional<int> nodes{};
};

/// Works out the collective and the counts of ranks and nodes as far as the rows allow, and joins the debug
/// lines to the rows. Empties the draft. Throws InputError if the rows contradict the defaults.
Run infer_run(RunDraft& draft, const RunDefaults& defaults);

}  // namespace commroof::readers
