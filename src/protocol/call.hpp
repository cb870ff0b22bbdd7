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
  /// If above 0, a residual add and an RMSNorm follow the all-reduce, over rows of this many elements.
  int hidden_size = 0;
};

/// A hidden size is a multiple of this.
inline constexpr int kHiddenMultiple = 8;

constexpr bool has_rmsnorm_kernels(Datatype type) {
  return type == Datatype::float16 || type == Datatype::bfloat16;
}

/// MPI has no floating-point type narrower than float.
constexpr bool has_mpi_type(Datatype type) {
  return type <= Datatype::uint64 || size_of(type) >= sizeof(float);
}

/// Throws InputError.
int parse_hidden_size(const std::string& text);

}  // namespace commroof
