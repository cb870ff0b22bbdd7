#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "util/enum_names.hpp"

namespace commroof {

enum class Collective : std::uint8_t {
  all_reduce,
  all_gather,
  reduce_scatter,
  broadcast,
  reduce,
  alltoall,
  gather,
  scatter,
  sendrecv,
  hypercube,
  alltoallv,
};

/// How much of the message, whose size is the `size` column of nccl-tests, one rank's buffer holds.
enum class Extent : std::uint8_t { whole, one_share, all_shares };

enum class Flow : std::uint8_t { among_all, from_root, to_root };

namespace factors {
constexpr double one(double /*ranks*/) { return 1; }
constexpr double others(double ranks) { return (ranks - 1) / ranks; }
constexpr double others_twice(double ranks) { return 2 * others(ranks); }
}  // namespace factors

struct CollectiveTraits {
  std::string_view name;
  std::string_view nccl_name;  ///< As NCCL's log spells it.
  Extent send = Extent::whole;
  Extent receive = Extent::whole;
  double (*bus_factor)(double ranks) = factors::one;        ///< Turns algbw into busbw.
  double (*algorithm_factor)(double ranks) = factors::one;  ///< Turns size over time into algbw.
  bool reduces = false;
  Flow flow = Flow::among_all;
  bool point_to_point = false;  ///< Made of sends and receives, for which NCCL chooses no algorithm.
  bool works_in_place = true;   ///< If not, nccl-tests times it in place all the same, unchecked.

  [[nodiscard]] constexpr bool is_rooted() const { return flow != Flow::among_all; }
};

/// In the order of `Collective`.
inline constexpr std::array<CollectiveTraits, 11> kCollectives{{
    {.name = "all_reduce", .nccl_name = "AllReduce", .bus_factor = factors::others_twice, .reduces = true},
    {"all_gather", "AllGather", Extent::one_share, Extent::all_shares, factors::others},
    {.name = "reduce_scatter",
     .nccl_name = "ReduceScatter",
     .send = Extent::all_shares,
     .receive = Extent::one_share,
     .bus_factor = factors::others,
     .reduces = true},
    {.name = "broadcast", .nccl_name = "Broadcast", .flow = Flow::from_root},
    {.name = "reduce", .nccl_name = "Reduce", .reduces = true, .flow = Flow::to_root},
    {.name = "alltoall",
     .nccl_name = "AlltoAll",
     .send = Extent::all_shares,
     .receive = Extent::all_shares,
     .bus_factor = factors::others,
     .point_to_point = true,
     .works_in_place = false},
    {.name = "gather",
     .nccl_name = "Gather",
     .send = Extent::one_share,
     .receive = Extent::all_shares,
     .bus_factor = factors::others,
     .flow = Flow::to_root,
     .point_to_point = true},
    {.name = "scatter",
     .nccl_name = "Scatter",
     .send = Extent::all_shares,
     .receive = Extent::one_share,
     .bus_factor = factors::others,
     .flow = Flow::from_root,
     .point_to_point = true},
    {.name = "sendrecv", .nccl_name = "SendRecv", .point_to_point = true, .works_in_place = false},
    {.name = "hypercube",
     .nccl_name = "HyperCube",
     .send = Extent::one_share,
     .receive = Extent::all_shares,
     .algorithm_factor = factors::others,
     .point_to_point = true},
    {.name = "alltoallv",
     .nccl_name = "AlltoAllv",
     .send = Extent::all_shares,
     .receive = Extent::all_shares,
     .bus_factor = factors::others,
     .point_to_point = true,
     .works_in_place = false},
}};

constexpr const CollectiveTraits& traits(Collective collective) {
  return kCollectives.at(static_cast<std::size_t>(collective));
}

constexpr auto names_of(Collective /*tag*/) {
  std::array<std::string_view, kCollectives.size()> names{};
  for (std::size_t i = 0; i < names.size(); ++i) names.at(i) = kCollectives.at(i).name;
  return names;
}

/// Whether the message is cut into one share per rank.
constexpr bool is_shared_out(Collective collective) { return traits(collective).send != Extent::whole; }

/// In any tool's spelling: all_reduce, allreduce, AllReduce, All-to-All.
std::optional<Collective> find_collective(std::string_view name);

}  // namespace commroof
