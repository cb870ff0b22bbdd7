#pragma once

#include <vector>

#include "bench/pattern.hpp"
#include "core/result.hpp"

namespace commroof::bench {

inline constexpr Bytes kElementSize = sizeof(float);

enum class Buffer : std::uint8_t { send, receive };

/// In elements.
struct Region {
  Buffer buffer;
  std::uint64_t offset;
  std::uint64_t count;
};

/// A region with what it should hold.
struct Segment {
  Region region;
  Pattern pattern;
};

/// One rank's call of a collective.
struct Operation {
  Collective collective;
  Region input;
  Region output;

  [[nodiscard]] bool is_in_place() const { return input.buffer == output.buffer; }
  /// What NCCL and MPI call the count.
  [[nodiscard]] std::uint64_t count() const {
    return input.count < output.count ? input.count : output.count;
  }
};

/// What one point of a sweep measures.
struct Workload {
  Collective collective;
  Bytes bytes;
  Placement placement;
  Launch launch;
};

struct Seat {
  int rank;
  int ranks;
  Bytes capacity;  ///< Of each of the two buffers.
};

/// Like nccl-tests, successive operations move through the buffers, so that they do not run from the cache.
std::vector<Operation> make_batch(const Workload& workload, const Seat& seat, int operations);

Segment input_of(const Operation& operation, const Seat& seat, std::uint32_t salt);
/// What `output` must hold after the operation.
std::vector<Segment> expected_in(const Region& output, Collective collective, const Seat& seat,
                                 std::uint32_t salt);

}  // namespace commroof::bench
