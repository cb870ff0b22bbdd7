#include "comparison/processes.hpp"

#include <set>
#include <tuple>

#include "stats/quantiles.hpp"

namespace commroof::comparison {
namespace {

struct ProcessCycles {
  const Run* first;
  std::vector<RepeatTimesBySize> times{};
};

/// Equal times from different hosts are separate runs. A CSV names no hosts, so it is a copy of any of them.
bool is_repeated_input(const Run& run, std::set<Strings>& hosts_with_these_times) {
  const Strings hosts = hosts_of(run);
  const bool is_first = hosts_with_these_times.empty();
  const bool is_new = hosts_with_these_times.insert(hosts).second;
  return !is_new || (!is_first && hosts_with_these_times.contains({}));
}

std::vector<ProcessCycles> cycles_by_process(const std::vector<const Run*>& runs, Placement placement) {
  std::vector<ProcessCycles> all;
  std::map<std::tuple<std::string, std::string, int>, std::size_t> places;
  std::map<RepeatTimesBySize, std::set<Strings>> seen;
  for (const Run* run : runs) {
    RepeatTimesBySize times = times_of(*run, placement);
    if (times.empty() || is_repeated_input(*run, seen[times])) continue;
    std::size_t place = all.size();
    if (run->repeats.empty() && !run->devices.empty() && run->devices.front().pid) {
      const Device& device = run->devices.front();
      place = places.try_emplace({run->source.value_or(Source{}).file, device.host, *device.pid}, place)
                  .first->second;
    }
    if (place == all.size()) all.push_back({run});
    all[place].times.push_back(std::move(times));
  }
  return all;
}

RepeatTimesBySize median_of_cycles(std::vector<RepeatTimesBySize> cycles) {
  if (cycles.size() == 1) return std::move(cycles.front());
  RepeatTimesBySize merged;
  for (const RepeatTimesBySize& cycle : cycles) {
    for (const auto& [bytes, times] : cycle) merged[bytes].push_back(times.front());
  }
  for (auto& [bytes, times] : merged) times = {stats::median(times)};
  return merged;
}

}  // namespace

ProcessTimes processes_of(const std::vector<const Run*>& runs, Placement placement) {
  ProcessTimes all;
  for (ProcessCycles& cycles : cycles_by_process(runs, placement)) {
    const RepeatTimesBySize own = median_of_cycles(std::move(cycles.times));
    const std::size_t first = all.hosts.size();
    for (const auto& [bytes, times] : own) {
      for (std::size_t i = 0; i < times.size(); ++i) all.times[bytes].push_back({first + i, times[i]});
    }
    all.hosts.resize(first + own.begin()->second.size(), hosts_of(*cycles.first));
  }
  return all;
}

void align_sizes(ProcessTimesBySize& times, const ProcessTimesBySize& reference) {
  std::vector<Bytes> unmatched;
  for (const auto& [bytes, own] : times) {
    if (!reference.contains(bytes)) unmatched.push_back(bytes);
  }
  for (const Bytes bytes : unmatched) {
    const auto near = reference.lower_bound(bytes - (bytes / 100));
    if (near == reference.end() || near->first > bytes + (bytes / 100) || times.contains(near->first))
      continue;
    auto entry = times.extract(bytes);
    entry.key() = near->first;
    times.insert(std::move(entry));
  }
}

}  // namespace commroof::comparison
