#pragma once

#include "core/collective.hpp"
#include "core/datatype.hpp"

namespace commroof {

/// What all ranks pass to a collective alike. A reduction or root that it does not use is ignored.
struct Call {
  Collective collective = Collective::all_reduce;
  Datatype datatype = Datatype::float32;
  Reduction reduction = Reduction::sum;
  int root = 0;
};

}  // namespace commroof
