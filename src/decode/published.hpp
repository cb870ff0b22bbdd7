#pragma once

// All-reduce times that others measured, on the systems of systems.hpp.

#include "decode/curve.hpp"
#include "decode/engine.hpp"
#include "decode/systems.hpp"

namespace commroof::decode {

/// Closest where engines change from one kernel to the next.
inline constexpr std::array<Bytes, 10> kPublishedSizes{
    kKiB, 16 * kKiB, 64 * kKiB, 128 * kKiB, 256 * kKiB, 512 * kKiB, kMiB, 4 * kMiB, 16 * kMiB, 256 * kMiB};

struct PublishedTimes {
  std::string_view system;
  Kernel kernel;
  Launch launch;
  int ranks;
  std::array<double, kPublishedSizes.size()> us;
};

std::span<const PublishedTimes> published_times();

/// The kernel's curves; where it was not measured NCCL's, and failing that any. Without a kernel, all.
Curves published_curves(const System& system, std::optional<Kernel> kernel,
                        std::span<const PublishedTimes> table = published_times());

}  // namespace commroof::decode
