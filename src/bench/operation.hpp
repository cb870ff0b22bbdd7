#pragma once

#include "protocol/call.hpp"
#include "result/result.hpp"

namespace commroof::bench {

/// The last three exist only for an RMSNorm.
enum class Buffer : std::uint8_t { send, receive, residual, new_residual, weight };

struct Region {
  Buffer buffer;
  Bytes offset;
  Bytes bytes;

  /// Returns `count` shares of that size, starting with share number `first`.
  [[nodiscard]] Region part(Bytes share, int first, int count = 1) const {
    return {buffer, offset + (share * static_cast<Bytes>(first)), share * static_cast<Bytes>(count)};
  }
  bool operator==(const Region&) const = default;
};

/// One rank's call of a collective.
struct Operation {
  int local_id;  ///< The index of the rank among its thread's LocalRanks.
  int rank;
  Region input;
  Region output;
  Bytes share;  ///< What NCCL and MPI call the count, in bytes.

  [[nodiscard]] bool is_in_place() const { return input.buffer == output.buffer; }
};

/// What one point of a sweep measures.
struct Workload {
  Call call;
  Bytes bytes;
  Placement placement;
  Launch launch;
  bool is_chain = false;  ///< Each all-reduce takes the last one's output for its input.
};

/// The consecutive ranks that one thread drives, within their communicator.
struct LocalRanks {
  int first_rank = 0;
  int count = 1;
  int comm_size = 1;
};

/// The part of each buffer that operations use.
struct Arena {
  Bytes capacity = 0;
  std::uint64_t skipped_elements = 0;  ///< They are left out in front, to misalign the buffers.
};

/// Like nccl-tests, successive operations move through the buffers, so that they do not run from the cache.
Operation make_operation(const Workload& workload, const LocalRanks& local_ranks, const Arena& arena,
                         int local_id, std::uint64_t number);

}  // namespace commroof::bench
