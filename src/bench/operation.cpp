#include "bench/operation.hpp"

namespace commroof::bench {

Operation make_operation(const Workload& workload, const LocalRanks& local_ranks, const Arena& arena,
                         int local_id, std::uint64_t number) {
  const Bytes element = size_of(workload.call.datatype);
  const Bytes shares =
      is_shared_out(workload.call.collective) ? static_cast<Bytes>(local_ranks.comm_size) : 1;
  // A split's other groups may have another size than the one that the message was cut for.
  const Bytes share = workload.bytes / shares / element * element;
  const Bytes whole = share * shares;
  const Bytes start = (arena.skipped_elements * element) +
                      (whole == 0 || workload.is_chain ? 0 : number % (arena.capacity / whole) * whole);
  const int rank = local_ranks.first_rank + local_id;
  const bool in_place = workload.placement == Placement::in_place;
  const auto region = [&](Buffer buffer, Extent extent) {
    const Region all{buffer, start, whole};
    // In place, a rank's share sits at its own position within the whole.
    return extent == Extent::one_share ? all.part(share, in_place ? rank : 0) : all;
  };
  const CollectiveTraits& kind = traits(workload.call.collective);
  const bool goes_back = workload.is_chain && !in_place && number % 2 == 1;
  return {.local_id = local_id,
          .rank = rank,
          .input = region(in_place || goes_back ? Buffer::receive : Buffer::send, kind.send),
          .output = region(goes_back ? Buffer::send : Buffer::receive, kind.receive),
          .share = share};
}

}  // namespace commroof::bench
