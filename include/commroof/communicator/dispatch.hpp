// Turns the element type, the scheme and the number of ranks of a call into template arguments.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "commroof/communicator/plan.hpp"

namespace commroof::kernel::detail {

/// One of the forms in which an operation is compiled. It serves up to MaxRanks ranks.
template <class T, int MaxRanks, Scheme How>
struct Variant {
  using Type = T;
  static constexpr int kMaxRanks = MaxRanks;
  static constexpr Scheme kScheme = How;
  static constexpr unsigned kThreads = max_threads(How, MaxRanks);
};

template <class T, int MaxRanks, class Visit>
auto with_scheme(Scheme scheme, const Visit& visit) {
  if constexpr (MaxRanks == 2) {
    if (scheme == Scheme::one_shot_pair) return visit(Variant<T, MaxRanks, Scheme::one_shot_pair>{});
  }
  if (scheme == Scheme::direct) return visit(Variant<T, MaxRanks, Scheme::direct>{});
  if (scheme == Scheme::two_shot) return visit(Variant<T, MaxRanks, Scheme::two_shot>{});
  return visit(Variant<T, MaxRanks, Scheme::one_shot>{});
}

template <class T, class Visit>
auto with_ranks(Scheme scheme, int ranks, const Visit& visit) {
  if (ranks <= 2) return with_scheme<T, 2>(scheme, visit);
  return ranks <= 4 ? with_scheme<T, 4>(scheme, visit) : with_scheme<T, kMostRanks>(scheme, visit);
}

/// Calls `visit` with the Variant that serves a call.
template <class Visit>
auto with_variant(Element element, Scheme scheme, int ranks, const Visit& visit) {
  if (element == Element::float16) return with_ranks<__half>(scheme, ranks, visit);
  if (element == Element::bfloat16) return with_ranks<__nv_bfloat16>(scheme, ranks, visit);
  return with_ranks<float>(scheme, ranks, visit);
}

}  // namespace commroof::kernel::detail
