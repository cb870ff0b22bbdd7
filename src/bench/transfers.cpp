#include "bench/transfers.hpp"

#include <algorithm>
#include <bit>

#include "util/text.hpp"

namespace commroof::bench {
namespace {

/// Neighbouring blocks of ranks swap all that they have. Where the rank count is no power of two, the last
/// block is short, and its ranks serve several partners each.
std::vector<Transfer> hypercube_step(const Operation& operation, int ranks, int step) {
  const int width = 1 << step;
  const int mine = operation.rank / width * width;
  const int theirs = mine ^ width;
  if (theirs >= ranks) return {};
  const int my_width = std::min(width, ranks - mine);
  const int their_width = std::min(width, ranks - theirs);
  std::vector<Transfer> transfers;
  for (int place = operation.rank - mine; place < their_width; place += my_width)
    transfers.push_back({true, theirs + place, operation.output.part(operation.share, mine, my_width)});
  transfers.push_back({false, theirs + ((operation.rank - mine) % their_width),
                       operation.output.part(operation.share, theirs, their_width)});
  return transfers;
}

}  // namespace

int transfer_steps(Collective collective, int ranks) {
  return collective == Collective::hypercube ? barrier_steps(ranks) : 1;
}

std::vector<Transfer> transfers_of(const Call& call, const Operation& operation, int ranks, int step) {
  if (call.collective == Collective::hypercube) return hypercube_step(operation, ranks, step);
  if (call.collective == Collective::sendrecv) {
    return {{true, (operation.rank + 1) % ranks, operation.input},
            {false, (operation.rank + ranks - 1) % ranks, operation.output}};
  }
  const CollectiveTraits& kind = traits(call.collective);
  const auto flows = [&](int from, int to) {
    return kind.flow == Flow::among_all || (kind.flow == Flow::to_root ? to : from) == call.root;
  };
  const auto share_of = [&](const Region& region, Extent extent, int peer) {
    return extent == Extent::all_shares ? region.part(operation.share, peer) : region;
  };
  std::vector<Transfer> transfers;
  for (int peer = 0; peer < ranks; ++peer) {
    if (flows(operation.rank, peer))
      transfers.push_back({true, peer, share_of(operation.input, kind.send, peer)});
    if (flows(peer, operation.rank))
      transfers.push_back({false, peer, share_of(operation.output, kind.receive, peer)});
  }
  return transfers;
}

bool keeps_all_reduce(std::string_view algorithms) {
  if (algorithms.find_first_of("^:;") != std::string_view::npos) return false;
  const std::string names = "," + lowercase(algorithms) + ",";
  return contains(names, ",ring,") || contains(names, ",tree,");
}

int barrier_steps(int ranks) { return static_cast<int>(std::bit_width(static_cast<unsigned>(ranks - 1))); }

std::vector<Transfer> barrier_transfers(const Operation& operation, int ranks, int step) {
  const int distance = 1 << step;
  return {{true, (operation.rank + distance) % ranks, operation.input},
          {false, (operation.rank + ranks - distance) % ranks, operation.output}};
}

}  // namespace commroof::bench
