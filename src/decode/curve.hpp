#pragma once

#include "hardware/known_hardware.hpp"
#include "result/result.hpp"

namespace commroof::decode {

/// From the firmest to the loosest.
enum class Basis : std::uint8_t { given, measured, interpolated, extrapolated };
constexpr std::array<std::string_view, 4> names_of(Basis /*tag*/) {
  return {"given", "measured", "interpolated", "extrapolated"};
}

struct Sample {
  Bytes bytes;
  double time_us;
  std::optional<double> traffic_multiple{};  ///< If the algorithm is known.
};

/// A collective's time by its size.
struct Curve {
  std::string kernel{};  ///< Whose it is, such as "NCCL 2.29.2".
  std::string origin{};  ///< Where the times come from.
  std::string gpu{};     ///< Its name, if a run states it.
  std::optional<Launch> launch{};
  std::optional<Medium> medium = Medium::gpus;
  int ranks = 0;  ///< 0 for one time that the user gave, which holds for every size and rank count.
  int nodes = 1;
  int most_ranks = 0;  ///< That the same kind of link would join.
  std::optional<hardware::LinkBudget> link{};
  std::vector<Sample> samples{};  ///< Ascending.
  std::optional<Bytes> launch_bound_up_to{};
  bool is_own_kernel = false;

  [[nodiscard]] bool crosses_links() const { return medium == Medium::gpus; }
};

using Curves = std::vector<Curve>;

/// One operation, read off a curve.
struct Timing {
  const Curve* curve;
  double time_us;
  double fixed_us;  ///< What a tiny message would take too.
  Basis basis;
  std::optional<double> traffic_multiple{};
};

/// Nothing where the curve cannot tell: far from its sizes, or over another kind of link.
std::optional<Timing> read_curve(const Curve& curve, int ranks, Bytes bytes);

/// From the first of the curves with the firmest basis.
std::optional<Timing> read_curves(const Curves& curves, int ranks, Bytes bytes, std::optional<Launch> launch);
/// Of the nearest curves, one under graphs if there is one, since engines decode that way.
std::optional<Timing> read_curves(const Curves& curves, int ranks, Bytes bytes);

/// Leaves out the runs that time something else: pairs, chains, wrong results, and ranks that took turns.
Curves curves_in(const Result& result, Collective collective);

}  // namespace commroof::decode
