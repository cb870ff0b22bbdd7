#include "comparison/slower_hosts.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "stats/quantiles.hpp"

namespace commroof::comparison {
namespace {

/// The processes of A and of B in which a host took part.
using ProcessesOfHost = std::array<std::vector<std::size_t>, 2>;

/// Hosts that always ran together form one group. Those that only one side has are left out.
std::map<ProcessesOfHost, Strings> group_hosts_by_processes(const ProcessTimes& a, const ProcessTimes& b) {
  std::map<std::string_view, ProcessesOfHost> by_host;
  for (const auto& [side, processes] : {std::pair{0U, &a}, std::pair{1U, &b}}) {
    for (std::size_t process = 0; process < processes->hosts.size(); ++process) {
      for (const std::string& host : processes->hosts[process]) by_host[host].at(side).push_back(process);
    }
  }
  std::map<ProcessesOfHost, Strings> groups;
  for (const auto& [host, own] : by_host) {
    if (!own[0].empty() && !own[1].empty()) groups[own].emplace_back(host);
  }
  return groups;
}

/// The variance of one process's log ratio, pooled over several groups of processes.
struct PooledVariance {
  double sum_of_squares = 0;
  double degrees_of_freedom = 0;

  void add(const std::vector<double>& ratios) {
    if (ratios.size() < 2) return;
    const auto count = static_cast<double>(ratios.size() - 1);
    sum_of_squares += count * std::pow(stats::standard_deviation(ratios), 2);
    degrees_of_freedom += count;
  }
};

struct HostShift {
  const Strings* hosts;
  double value;   ///< Of the logarithm of time.
  double weight;  ///< Its standard error over that of one process.
};

std::vector<double> ratios_of_processes(const std::vector<std::size_t>& processes,
                                        const std::vector<ProcessValue>& ratios) {
  std::vector<double> own;
  for (const std::size_t process : processes) {
    const auto found = std::ranges::lower_bound(ratios, process, {}, &ProcessValue::process);
    if (found != ratios.end() && found->process == process) own.push_back(found->value);
  }
  return own;
}

/// The median's variance, over that of one value.
double variance_of_median(std::size_t count) { return (count > 2 ? 1.5 : 1) / static_cast<double>(count); }

/// Noise makes as many hosts faster as slower, and a regression does not, so the faster half shows the noise.
/// A host that was repaired is no noise.
PooledVariance variance_of_faster_half(const std::vector<HostShift>& shifts, double usual) {
  std::vector<double> gains;
  for (const HostShift& shift : shifts) {
    if (shift.value <= usual) gains.push_back((usual - shift.value) / shift.weight);
  }
  const double repair = std::max(0.25, 6 * stats::median(gains));
  // Estimating the median costs one degree of freedom.
  PooledVariance variance{.degrees_of_freedom = -1};
  for (const double gain : gains) {
    if (gain > repair) continue;
    variance.sum_of_squares += gain * gain;
    variance.degrees_of_freedom += 1;
  }
  return variance;
}

/// How far noise raises a shift of that weight with probability `tail`. Each estimate of the variance
/// overstates the noise in a way of its own, so the smallest margin is used.
class NoiseMargin {
 public:
  NoiseMargin(std::initializer_list<PooledVariance> variances, double tail) {
    // Tables round their times, so equal figures do not prove that there is no noise.
    constexpr double kMinDeviation = 0.002;
    for (const PooledVariance& variance : variances) {
      if (variance.degrees_of_freedom < 1) continue;
      const double deviation =
          std::max(std::sqrt(variance.sum_of_squares / variance.degrees_of_freedom), kMinDeviation);
      deviation_ = std::min(deviation_, deviation);
      margin_ = std::min(margin_, deviation * stats::t_quantile(variance.degrees_of_freedom, tail));
    }
  }

  /// Two or three hosts leave t so wide that it would excuse even twice the time.
  [[nodiscard]] double at(double weight) const {
    return std::min(weight * margin_, std::max(std::numbers::ln2, 6 * weight * deviation_));
  }

 private:
  double deviation_ = std::numeric_limits<double>::infinity();
  double margin_ = std::numeric_limits<double>::infinity();
};

std::vector<HostChange> slower_hosts_in_range(const std::map<ProcessesOfHost, Strings>& groups,
                                              const LogRatios& range, double tail) {
  // A small change of the whole fleet is no reason to name the hosts that noise put on top of it.
  constexpr double kSmallCommonShift = 0.05;
  std::vector<HostShift> shifts;
  std::vector<double> values;
  PooledVariance within_hosts;
  for (const auto& [own, hosts] : groups) {
    const std::vector<double> before = ratios_of_processes(own[0], range.a);
    const std::vector<double> after = ratios_of_processes(own[1], range.b);
    if (before.empty() || after.empty()) continue;
    // The median is used so that a host is not blamed for one slow partner.
    values.push_back(stats::median(after) - stats::median(before));
    shifts.push_back({&hosts, values.back(),
                      std::sqrt(variance_of_median(before.size()) + variance_of_median(after.size()))});
    within_hosts.add(before);
    within_hosts.add(after);
  }
  if (shifts.empty()) return {};
  PooledVariance across_a;
  across_a.add(values_of_processes(range.a));
  const double usual = stats::median(values);
  const NoiseMargin margin({within_hosts, across_a, variance_of_faster_half(shifts, usual)}, tail);

  std::vector<HostChange> slower;
  for (const HostShift& shift : shifts) {
    const double low = shift.value - margin.at(shift.weight);
    if (low > std::clamp(usual, 0.0, kSmallCommonShift) && shift.value >= std::log1p(kMinChange))
      slower.push_back({*shift.hosts, range.from_bytes, range.to_bytes, std::expm1(shift.value),
                        std::expm1(low), std::expm1(usual)});
  }
  return slower;
}

/// A range's median hides a loss at under half of its sizes, so every three consecutive sizes are tested too,
/// or two large ones. A process must be slow at all of them. Each host gets its first such window.
std::map<Strings, HostChange> slower_hosts_in_windows(const std::map<ProcessesOfHost, Strings>& groups,
                                                      std::span<const LogRatios> sizes, double tail) {
  constexpr double kMinLoss = 0.25;
  std::vector<LogRatios> windows;
  for (; !sizes.empty(); sizes = sizes.subspan(1)) {
    const std::size_t length = sizes.front().from_bytes >= 64 * kMiB ? 2 : 3;
    if (length <= sizes.size())
      windows.push_back(
          reduce_sizes(sizes.first(length), [](std::vector<double> own) { return std::ranges::min(own); }));
  }
  std::map<Strings, HostChange> by_hosts;
  for (const LogRatios& window : windows) {
    for (const HostChange& found :
         slower_hosts_in_range(groups, window, tail / static_cast<double>(windows.size()))) {
      // What all hosts lost shows in the sizes themselves.
      if (found.change < found.usual + kMinLoss) continue;
      HostChange& known = by_hosts.try_emplace(found.hosts, found).first->second;
      if (found.from_bytes <= known.to_bytes) known.to_bytes = found.to_bytes;
    }
  }
  return by_hosts;
}

}  // namespace

std::vector<HostChange> slower_hosts(const ProcessTimes& a, const ProcessTimes& b, const CommonSizes& common,
                                     std::size_t comparisons) {
  constexpr double kFalseAlarms = 0.01;
  // All sizes together come first, and a part of them must be clearly worse to be named instead.
  constexpr double kClearlyWorse = 1.5;
  const auto groups = group_hosts_by_processes(a, b);
  const bool is_one_group = groups.size() == 1 && groups.begin()->first[0].size() == a.hosts.size() &&
                            groups.begin()->first[1].size() == b.hosts.size();
  if (groups.empty() || is_one_group) return {};
  const double tail = kFalseAlarms / static_cast<double>(groups.size() * common.ranges.size() * comparisons);
  std::map<Strings, HostChange> worst;
  for (const LogRatios& range : common.ranges) {
    for (const HostChange& found : slower_hosts_in_range(groups, range, tail)) {
      HostChange& known = worst.try_emplace(found.hosts, found).first->second;
      if (found.change > kClearlyWorse * known.change) known = found;
    }
  }
  worst.merge(slower_hosts_in_windows(groups, common.sizes, tail));
  std::vector<HostChange> all;
  all.reserve(worst.size());
  for (auto& [hosts, change] : worst) all.push_back(std::move(change));
  std::ranges::stable_sort(all, std::greater{}, &HostChange::change);
  return all;
}

}  // namespace commroof::comparison
