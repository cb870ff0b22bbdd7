#pragma once

// All-reduce times that others measured. A system of data/gpus.toml need not have any.

#include <span>

#include "decode/engine.hpp"
#include "decode/latency_curve.hpp"
#include "hardware/gpus.hpp"

namespace commroof::decode {

/// The sizes lie closest together where engines change from one kernel to the next.
inline constexpr std::array<Bytes, 10> kPublishedSizes{
    kKiB, 16 * kKiB, 64 * kKiB, 128 * kKiB, 256 * kKiB, 512 * kKiB, kMiB, 4 * kMiB, 16 * kMiB, 256 * kMiB};

struct PublishedTimes {
  std::string_view system;
  AllReduceImpl all_reduce;
  Launch launch;
  int ranks;
  std::array<double, kPublishedSizes.size()> us;
};

std::span<const PublishedTimes> published_times();

/// Falls back to NCCL's curves, and then to all that there are. Without a preference it gives all.
LatencyCurves published_curves(const hardware::GpuSpec& gpu, std::optional<AllReduceImpl> preferred,
                               std::span<const PublishedTimes> table = published_times());

}  // namespace commroof::decode
