#pragma once

#include "hardware/links.hpp"
#include "result/result.hpp"

namespace commroof::decode {

/// How a time was found, from the most to the least reliable.
enum class TimeBasis : std::uint8_t { given, measured, interpolated, extrapolated, modelled };
constexpr std::array<std::string_view, 5> names_of(TimeBasis /*tag*/) {
  return {"given", "measured", "interpolated", "extrapolated", "modelled"};
}

struct LatencyPoint {
  Bytes bytes;
  double time_us;
  std::optional<double> traffic_multiple{};  ///< It is known only where a log names the algorithm.
};

/// A collective's time by its message size.
struct LatencyCurve {
  Collective collective = Collective::all_reduce;
  std::string library{};  ///< An example is "NCCL 2.29.2".
  std::string origin{};
  std::string gpu{};
  std::optional<Launch> launch{};
  std::optional<Medium> medium = Medium::gpus;
  int ranks = 0;  ///< This is 0 for a time from --latency-us, which holds for every size and rank count.
  int nodes = 1;
  int max_ranks = 0;  ///< The same kind of link would join this many, so the curve may be scaled that far.
  std::optional<hardware::LinkBudget> link{};
  std::vector<LatencyPoint> points{};  ///< Their sizes ascend.
  std::optional<Bytes> launch_bound_up_to{};
  bool is_own_kernel = false;
  bool is_modelled = false;

  [[nodiscard]] bool crosses_links() const { return medium == Medium::gpus; }
};

using LatencyCurves = std::vector<LatencyCurve>;

/// An all-reduce that was timed together with the residual add and the RMSNorm after it.
struct NormCurve {
  LatencyCurve with_norm;
  int hidden_size;
  std::optional<LatencyCurve> without_norm{};  ///< The same all-reduce, if it was timed alone too.
};

/// The time of one operation, read off a curve.
struct CollectiveTime {
  const LatencyCurve* curve;
  Bytes bytes;
  double time_us;
  double fixed_us;  ///< A tiny message would take this part of the time too.
  TimeBasis basis;
  std::optional<double> traffic_multiple{};
};

/// Gives nothing where the curve cannot tell: far from its sizes, or over another kind of link.
std::optional<CollectiveTime> time_at(const LatencyCurve& curve, int ranks, Bytes bytes);
/// Uses the curve with the nearest rank count, and among those the first with the most reliable basis.
std::optional<CollectiveTime> time_at(const LatencyCurves& curves, int ranks, Bytes bytes,
                                      std::optional<Launch> launch);
/// Among the nearest curves this prefers one under CUDA graphs, since engines decode that way.
std::optional<CollectiveTime> time_at(const LatencyCurves& curves, int ranks, Bytes bytes);

/// Leaves out the runs that time something else: pairs, chains, epilogues, wrong results, and ranks that took
/// turns.
LatencyCurves curves_in(const Result& result, Collective collective);
std::vector<NormCurve> norm_curves_in(const Result& result);

}  // namespace commroof::decode
