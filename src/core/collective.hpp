#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "core/enum_names.hpp"

namespace commroof {

enum class Collective : std::uint8_t { all_reduce, all_gather, reduce_scatter };

/// How much of the message, whose size is the `size` column of nccl-tests, one rank's buffer holds.
enum class Extent : std::uint8_t { whole, one_share };

struct CollectiveTraits {
  std::string_view name;
  std::string_view nccl_name;          ///< As NCCL's log spells it.
  double (*bus_factor)(double ranks);  ///< Turns algorithm bandwidth into bus bandwidth.
  Extent send;
  Extent receive;
  bool reduces;
};

namespace bus_factors {
constexpr double others(double ranks) { return (ranks - 1) / ranks; }
constexpr double others_twice(double ranks) { return 2 * others(ranks); }
}  // namespace bus_factors

/// In the order of `Collective`.
inline constexpr std::array kCollectives{
    CollectiveTraits{"all_reduce", "AllReduce", bus_factors::others_twice, Extent::whole, Extent::whole,
                     true},
    CollectiveTraits{"all_gather", "AllGather", bus_factors::others, Extent::one_share, Extent::whole, false},
    CollectiveTraits{"reduce_scatter", "ReduceScatter", bus_factors::others, Extent::whole, Extent::one_share,
                     true},
};

constexpr const CollectiveTraits& traits(Collective collective) {
  return kCollectives.at(static_cast<std::size_t>(collective));
}

constexpr auto names_of(Collective /*tag*/) {
  std::array<std::string_view, kCollectives.size()> names{};
  for (std::size_t i = 0; i < names.size(); ++i) names.at(i) = kCollectives.at(i).name;
  return names;
}

/// Whether the message is cut into one share per rank.
constexpr bool is_shared_out(Collective collective) {
  return traits(collective).send == Extent::one_share || traits(collective).receive == Extent::one_share;
}

}  // namespace commroof
