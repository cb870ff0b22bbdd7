#pragma once

#include "result/result.hpp"
#include "util/text.hpp"

namespace commroof::analysis {

/// A run under this share of the usual rate is slow.
inline constexpr double kSlowShare = 0.85;

/// The upper quartile, because one bad host among four spoils half of all pairs, so the median would not do.
/// Of three pairs it spoils two, and the best is taken.
double usual_rate(const std::vector<double>& rates);

/// Whether `run --pairs` measured it between two GPUs, and not between two hosts.
bool is_gpu_pair(const Run& run);

/// The GPUs of a pair of GPUs, and otherwise the run's hosts.
Strings members_of(const Run& run);

struct Pair {
  const Run* run;
  std::string first;
  std::string second;
  double busbw_gbs;
};

/// The runs of `run --pairs`.
std::vector<Pair> pairs_of(const Result& result);

}  // namespace commroof::analysis
