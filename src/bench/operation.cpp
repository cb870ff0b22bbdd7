#include "bench/operation.hpp"

namespace commroof::bench {
namespace {

Operation make_operation(const Workload& workload, const Seat& seat, std::uint64_t start) {
  const std::uint64_t whole = workload.bytes / kElementSize;
  const std::uint64_t share = whole / static_cast<std::uint64_t>(seat.ranks);
  const bool in_place = workload.placement == Placement::in_place;
  const auto region = [&](Buffer buffer, Extent extent) {
    if (extent != Extent::one_share) return Region{buffer, start, whole};
    // In place, a rank's share sits at its own position within the whole.
    return Region{buffer, start + (in_place ? share * static_cast<std::uint64_t>(seat.rank) : 0), share};
  };
  const CollectiveTraits& kind = traits(workload.collective);
  return {.collective = workload.collective,
          .input = region(in_place ? Buffer::receive : Buffer::send, kind.send),
          .output = region(Buffer::receive, kind.receive)};
}

Pattern pattern_of(std::uint32_t rank, const Seat& seat, std::uint32_t salt, std::uint64_t first_index = 0) {
  return {.salt = salt,
          .ranks = static_cast<std::uint32_t>(seat.ranks),
          .rank = rank,
          .first_index = first_index};
}

}  // namespace

std::vector<Operation> make_batch(const Workload& workload, const Seat& seat, int operations) {
  const std::uint64_t slots = workload.bytes == 0 ? 1 : seat.capacity / workload.bytes;
  std::vector<Operation> batch;
  batch.reserve(static_cast<std::size_t>(operations));
  for (std::uint64_t i = 0; i < static_cast<std::uint64_t>(operations); ++i) {
    batch.push_back(make_operation(workload, seat, i % slots * (workload.bytes / kElementSize)));
  }
  return batch;
}

Segment input_of(const Operation& operation, const Seat& seat, std::uint32_t salt) {
  return {operation.input, pattern_of(static_cast<std::uint32_t>(seat.rank), seat, salt)};
}

std::vector<Segment> expected_in(const Region& output, Collective collective, const Seat& seat,
                                 std::uint32_t salt) {
  const CollectiveTraits& kind = traits(collective);
  if (kind.reduces) {
    const auto shares_before = static_cast<std::uint64_t>(kind.receive == Extent::one_share ? seat.rank : 0);
    return {{output, pattern_of(Pattern::kSumOfAllRanks, seat, salt, shares_before * output.count)}};
  }
  const auto ranks = static_cast<std::uint32_t>(seat.ranks);
  const std::uint64_t share = output.count / ranks;
  std::vector<Segment> segments;
  segments.reserve(ranks);
  for (std::uint32_t source = 0; source < ranks; ++source) {
    segments.push_back(
        {{output.buffer, output.offset + (source * share), share}, pattern_of(source, seat, salt)});
  }
  return segments;
}

}  // namespace commroof::bench
