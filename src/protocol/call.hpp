#pragma once

#include "result/collective.hpp"
#include "result/datatype.hpp"

namespace commroof {

/// The arguments of a collective that are equal on all ranks. A reduction or root that it lacks is ignored.
struct Call {
  Collective collective = Collective::all_reduce;
  Datatype datatype = Datatype::float32;
  Reduction reduction = Reduction::sum;
  int root = 0;
};

}  // namespace commroof
