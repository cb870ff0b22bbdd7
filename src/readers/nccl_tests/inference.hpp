#pragma once

#include "readers/reading.hpp"

namespace commroof::readers {

/// What the user says about runs that do not say it themselves.
struct Given {
  std::optional<Collective> collective{};
  std::optional<int> ranks{};
  std::optional<int> nodes{};
};

/// Works out the collective and the counts of ranks and nodes as far as the rows allow, and joins the debug
/// lines to the rows. Empties the draft. Throws InputError if the rows contradict what is given.
Run settle(Draft& draft, const Given& given);

}  // namespace commroof::readers
