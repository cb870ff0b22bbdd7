#pragma once

#include "result/collective.hpp"
#include "result/datatype.hpp"

namespace commroof {

enum class BackendKind : std::uint8_t { nccl, mpi, kernel };
constexpr std::array<std::string_view, 3> names_of(BackendKind /*tag*/) { return {"nccl", "mpi", "kernel"}; }

/// What all ranks pass to a collective alike. A reduction or root that it does not use is ignored.
struct Call {
  Collective collective = Collective::all_reduce;
  Datatype datatype = Datatype::float32;
  Reduction reduction = Reduction::sum;
  int root = 0;
};

}  // namespace commroof
