#include "analysis/pairs.hpp"

#include <algorithm>

#include "stats/quantiles.hpp"

namespace commroof::analysis {

double usual_rate(const std::vector<double>& rates) {
  return rates.size() <= 3 ? std::ranges::max(rates) : stats::quantile(rates, 0.75);
}

bool is_gpu_pair(const Run& run) { return label_value(run, kPairLabel) == "gpus"; }

Strings members_of(const Run& run) {
  if (!is_gpu_pair(run)) {
    Strings hosts = hosts_of(run);
    for (std::string& host : hosts) host = distinct_name_of(host, run);
    return hosts;
  }
  Strings gpus;
  for (const Device& device : run.devices)
    gpus.push_back(fmt::format("GPU {} of {}", device.index.value_or(0), device.host));
  return gpus;
}

std::vector<Pair> pairs_of(const Result& result) {
  std::vector<Pair> pairs;
  for (const Run& run : result.runs) {
    const Strings members = label_value(run, kPairLabel) ? members_of(run) : Strings{};
    if (!members.empty() && !run.points.empty())
      pairs.push_back({&run, members.front(), members.back(), run.points.front().busbw_gbs.value_or(0)});
  }
  return pairs;
}

}  // namespace commroof::analysis
