#include <algorithm>
#include <bit>
#include <map>
#include <utility>

#include "analysis/pairs.hpp"
#include "diagnosis/rules.hpp"
#include "util/text.hpp"

namespace commroof::diagnosis::rules {
namespace {

struct GpusOfHost {
  int count = 0;
  std::vector<Subject*> runs{};
};

/// Only a whole list of devices tells how many GPUs each host had.
std::map<std::string, int> gpus_by_host(const Run& run) {
  std::map<std::string, int> counts;
  if (run.medium != Medium::gpus || run.devices.empty() || analysis::is_gpu_pair(run)) return counts;
  if (std::cmp_equal(run.devices.size(), run.ranks.value_or(0))) {
    for (const Device& device : run.devices) ++counts[device.host];
  } else if (run.nodes == 1 && run.ranks && hosts_of(run).size() == 1) {
    counts[run.devices.front().host] = *run.ranks;
  }
  // Containers can give several hosts one name.
  if (std::cmp_less(counts.size(), run.nodes.value_or(0))) counts.clear();
  return counts;
}

std::optional<Finding> fewer_gpus_than_peers(const std::map<std::string, GpusOfHost>& hosts) {
  std::map<int, std::size_t> hosts_with;
  for (const auto& [name, gpus] : hosts) ++hosts_with[gpus.count];
  const auto [usual, peers] = *hosts_with.rbegin();
  Finding finding{
      .id = FindingId::missing_gpu,
      .level = Level::warning,
      .expected = fmt::format("{}, as on {}", counted(usual, "GPU"), counted(peers, "other host")),
      .remedy =
          "Check that the host sees all of its GPUs and that the job was given them. A GPU that "
          "has fallen off the bus leaves an Xid line in dmesg.",
      .confirm = "nvidia-smi -L; sudo dmesg | grep Xid"};
  for (const auto& [name, gpus] : hosts) {
    // People try 2, 4 and 8 GPUs on whichever host is free, so such a count stands out only from a majority.
    const bool is_power_of_two = std::has_single_bit(static_cast<unsigned>(gpus.count));
    if (gpus.count == usual || (is_power_of_two && (peers < 2 || 2 * peers <= hosts.size()))) continue;
    finding.hosts.push_back(name);
    for (Subject* subject : gpus.runs) subject->add_to(finding);
    if (finding.evidence.size() < kMaxHostsQuoted) {
      finding.evidence.push_back(
          {gpus.runs.front()->source(), fmt::format("{} ran with {}", name, counted(gpus.count, "GPU"))});
    }
  }
  if (finding.hosts.empty()) return std::nullopt;
  finding.message = fmt::format("{} ran with fewer GPUs than the other hosts.", name_some(finding.hosts));
  return finding;
}

}  // namespace

Findings missing_gpu(Diagnosis& diagnosis) {
  std::map<std::string, std::map<std::string, GpusOfHost>> by_model;
  for (Subject& subject : diagnosis.subjects) {
    for (const auto& [host, count] : gpus_by_host(subject.run)) {
      GpusOfHost& gpus =
          by_model[subject.run.devices.front().name.value_or("")][distinct_name_of(host, subject.run)];
      gpus.count = std::max(gpus.count, count);
      gpus.runs.push_back(&subject);
    }
  }
  Findings findings;
  for (const auto& [model, hosts] : by_model) {
    if (std::optional<Finding> finding = fewer_gpus_than_peers(hosts))
      findings.push_back(std::move(*finding));
  }
  return findings;
}

}  // namespace commroof::diagnosis::rules
