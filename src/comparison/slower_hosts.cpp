#include "comparison/slower_hosts.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "stats/quantiles.hpp"

namespace commroof::comparison {
namespace {

/// The processes of A and of B in which a host took part.
using Attendance = std::array<std::vector<std::size_t>, 2>;

/// Only the hosts that are on both sides.
std::map<Attendance, Strings> hosts_by_attendance(const Processes& a, const Processes& b) {
  std::map<std::string_view, Attendance> by_host;
  for (const auto& [side, processes] : {std::pair{0U, &a}, std::pair{1U, &b}}) {
    for (std::size_t process = 0; process < processes->hosts.size(); ++process) {
      for (const std::string& host : processes->hosts[process]) by_host[host].at(side).push_back(process);
    }
  }
  std::map<Attendance, Strings> groups;
  for (const auto& [host, attendance] : by_host) {
    if (!attendance[0].empty() && !attendance[1].empty()) groups[attendance].emplace_back(host);
  }
  return groups;
}

/// A sum of squared errors of single processes.
struct ProcessScatter {
  double squares = 0;
  double freedom = 0;

  void add(const std::vector<double>& levels) {
    if (levels.size() < 2) return;
    const auto count = static_cast<double>(levels.size() - 1);
    squares += count * std::pow(stats::standard_deviation(levels), 2);
    freedom += count;
  }
};

struct HostShift {
  const Strings* hosts;
  double value;   ///< Of the logarithm of time.
  double weight;  ///< Its standard error over that of one process.
};

/// `levels` ascend by process.
std::vector<double> levels_in(const std::vector<std::size_t>& processes, const std::vector<Sample>& levels) {
  std::vector<double> own;
  for (const std::size_t process : processes) {
    const auto found = std::ranges::lower_bound(levels, process, {}, &Sample::process);
    if (found != levels.end() && found->process == process) own.push_back(found->value);
  }
  return own;
}

/// The median's variance, over that of one value.
double variance_of_median(std::size_t count) { return (count > 2 ? 1.5 : 1) / static_cast<double>(count); }

/// Noise makes as many hosts faster as slower, and a regression does not, so the faster half shows the noise.
/// A host that was repaired is no noise.
ProcessScatter scatter_of_faster_half(const std::vector<HostShift>& shifts, double usual) {
  std::vector<double> gains;
  for (const HostShift& shift : shifts) {
    if (shift.value <= usual) gains.push_back((usual - shift.value) / shift.weight);
  }
  const double repair = std::max(0.25, 6 * stats::median(gains));
  // The host at the median, or the one next to it, tells little.
  ProcessScatter scatter{.freedom = -1};
  for (const double gain : gains) {
    if (gain > repair) continue;
    scatter.squares += gain * gain;
    scatter.freedom += 1;
  }
  return scatter;
}

/// How far above its true value noise takes a shift of that weight with probability `tail`. Each scatter
/// overstates the noise in a way of its own, so the least counts.
class NoiseReach {
 public:
  NoiseReach(std::initializer_list<ProcessScatter> scatters, double tail) {
    // Tables round their times, so equal figures do not prove that there is no noise.
    constexpr double kLeastDeviation = 0.002;
    for (const ProcessScatter& scatter : scatters) {
      if (scatter.freedom < 1) continue;
      const double deviation = std::max(std::sqrt(scatter.squares / scatter.freedom), kLeastDeviation);
      deviation_ = std::min(deviation_, deviation);
      reach_ = std::min(reach_, deviation * stats::t_quantile(scatter.freedom, tail));
    }
  }

  /// Two or three hosts leave t so wide that it would excuse even twice the time.
  [[nodiscard]] double at(double weight) const {
    return std::min(weight * reach_, std::max(std::numbers::ln2, 6 * weight * deviation_));
  }

 private:
  double deviation_ = std::numeric_limits<double>::infinity();
  double reach_ = std::numeric_limits<double>::infinity();
};

std::vector<HostChange> slower_in_range(const std::map<Attendance, Strings>& groups,
                                        const ProcessLevels& range, double tail) {
  // A small change of the whole fleet is no reason to name the hosts that noise put on top of it.
  constexpr double kSmallCommonShift = 0.05;
  std::vector<HostShift> shifts;
  std::vector<double> values;
  ProcessScatter within_hosts;
  for (const auto& [attendance, hosts] : groups) {
    const std::vector<double> before = levels_in(attendance[0], range.a);
    const std::vector<double> after = levels_in(attendance[1], range.b);
    if (before.empty() || after.empty()) continue;
    // The median, so that a host is not blamed for one slow partner.
    values.push_back(stats::median(after) - stats::median(before));
    shifts.push_back({&hosts, values.back(),
                      std::sqrt(variance_of_median(before.size()) + variance_of_median(after.size()))});
    within_hosts.add(before);
    within_hosts.add(after);
  }
  if (shifts.empty()) return {};
  std::vector<double> all_of_a;
  all_of_a.reserve(range.a.size());
  for (const Sample& level : range.a) all_of_a.push_back(level.value);
  ProcessScatter across_a;
  across_a.add(all_of_a);
  const double usual = stats::median(values);
  const NoiseReach reach({within_hosts, across_a, scatter_of_faster_half(shifts, usual)}, tail);

  std::vector<HostChange> slower;
  for (const HostShift& shift : shifts) {
    const double low = shift.value - reach.at(shift.weight);
    if (low > std::clamp(usual, 0.0, kSmallCommonShift) && shift.value >= std::log1p(kLeastChange))
      slower.push_back({*shift.hosts, range.from_bytes, range.to_bytes, std::expm1(shift.value),
                        std::expm1(low), std::expm1(usual)});
  }
  return slower;
}

/// A range's median hides a loss at under half of its sizes. Each host gets its first such stretch.
std::vector<HostChange> slower_at_a_few_sizes(const std::map<Attendance, Strings>& groups, const Processes& a,
                                              const Processes& b, double tail) {
  constexpr double kLeastLoss = 0.25;
  const std::vector<ProcessLevels> stretches = levels_by_stretch(a.times, b.times);
  std::map<Strings, HostChange> by_hosts;
  for (const ProcessLevels& stretch : stretches) {
    for (const HostChange& found :
         slower_in_range(groups, stretch, tail / static_cast<double>(stretches.size()))) {
      // What all hosts lost shows in the sizes themselves.
      if (found.change < found.usual + kLeastLoss) continue;
      HostChange& known = by_hosts.try_emplace(found.hosts, found).first->second;
      if (found.from_bytes <= known.to_bytes) known.to_bytes = found.to_bytes;
    }
  }
  std::vector<HostChange> slower;
  slower.reserve(by_hosts.size());
  for (auto& [hosts, change] : by_hosts) slower.push_back(std::move(change));
  return slower;
}

}  // namespace

std::vector<HostChange> slower_hosts(const Processes& a, const Processes& b, std::size_t comparisons) {
  constexpr double kFalseAlarms = 0.01;
  // All sizes together come first, and a part of them must be clearly worse to be named instead.
  constexpr double kClearlyWorse = 1.5;
  const auto groups = hosts_by_attendance(a, b);
  const bool is_one_place = groups.size() == 1 && groups.begin()->first[0].size() == a.hosts.size() &&
                            groups.begin()->first[1].size() == b.hosts.size();
  if (groups.empty() || is_one_place) return {};
  const std::vector<ProcessLevels> ranges = levels_by_range(a.times, b.times);
  const double tail = kFalseAlarms / static_cast<double>(groups.size() * ranges.size() * comparisons);
  std::map<Strings, HostChange> worst;
  for (const ProcessLevels& range : ranges) {
    for (const HostChange& found : slower_in_range(groups, range, tail)) {
      HostChange& known = worst.try_emplace(found.hosts, found).first->second;
      if (found.change > kClearlyWorse * known.change) known = found;
    }
  }
  for (const HostChange& found : slower_at_a_few_sizes(groups, a, b, tail))
    worst.try_emplace(found.hosts, found);
  std::vector<HostChange> all;
  all.reserve(worst.size());
  for (auto& [hosts, change] : worst) all.push_back(std::move(change));
  std::ranges::stable_sort(all, std::greater{}, &HostChange::change);
  return all;
}

}  // namespace commroof::comparison
