#include <algorithm>
#include <set>

#include "analysis/link_budget.hpp"
#include "diagnosis/rules.hpp"
#include "hardware/gpus.hpp"
#include "util/text.hpp"

namespace commroof::diagnosis::rules {
namespace {

constexpr std::size_t kMaxQuotes = 6;

std::vector<Quote> quotes_of(const Result& result, const std::vector<Clue::Kind>& kinds) {
  std::vector<Quote> quotes;
  for (const Topology& topology : result.topologies) {
    for (const Clue& clue : topology.clues) {
      if (std::ranges::find(kinds, clue.kind) != kinds.end() && quotes.size() < kMaxQuotes)
        quotes.push_back(clue.quote);
    }
  }
  return quotes;
}

Findings if_any_evidence(Finding finding) {
  return finding.evidence.empty() ? Findings{} : Findings{std::move(finding)};
}

/// One finding per host would bury the rest on a cluster.
Findings limit_to_a_few_hosts(Findings findings) {
  constexpr std::size_t kMaxHosts = 3;
  if (findings.size() > kMaxHosts) {
    findings[kMaxHosts - 1].message +=
        fmt::format(" This also applies to {}.", counted(findings.size() - kMaxHosts, "other host"));
    findings.resize(kMaxHosts);
  }
  return findings;
}

/// Tells the GPUs that any run used from the others.
class UsedGpus {
 public:
  explicit UsedGpus(const Result& result) {
    for (const Run& run : result.runs) {
      for (const Device& device : run.devices) {
        if (device.uuid) uuids_.insert(*device.uuid);
      }
    }
  }

  [[nodiscard]] std::vector<const Gpu*> in(const Snapshot& snapshot) const {
    std::vector<const Gpu*> gpus;
    for (const Gpu& gpu : snapshot.gpus) {
      if (uuids_.contains(gpu.uuid)) gpus.push_back(&gpu);
    }
    return gpus;
  }

 private:
  std::set<std::string_view> uuids_;
};

void add_other_users(const Gpu& gpu, bool before, Strings& signs) {
  Strings pids;
  for (const GpuProcess& process : gpu.processes.value_or(std::vector<GpuProcess>{})) {
    pids.push_back(fmt::format("{}", process.pid));
  }
  if (!pids.empty()) {
    add_unique(signs, fmt::format("GPU {} was shared with process{} {}", gpu.index,
                                  pids.size() > 1 ? "es" : "", join_in_prose(pids)));
    return;
  }
  // Another container's processes are not listed, but their work shows. Utilization alone lags, and would
  // blame a run that has just ended.
  constexpr int kBusyPercent = 10;
  if (before && gpu.utilization_percent >= kBusyPercent && gpu.memory_used_bytes >= 256 * kMiB) {
    signs.push_back(fmt::format("GPU {} was {}% busy, with {} in use", gpu.index, *gpu.utilization_percent,
                                format_size(*gpu.memory_used_bytes)));
  }
}

}  // namespace

Finding bound_to_one_core(const Quote& evidence) {
  return {
      .id = FindingId::cpu_affinity,
      .level = Level::warning,
      .message = "A rank is bound to one CPU core, which it has to share with NCCL's proxy thread.",
      .evidence = {evidence},
      .remedy = "Launch with mpirun --bind-to numa or --bind-to none; under Slurm, give each task more CPUs.",
      .confirm = "mpirun --report-bindings -np 2 true"};
}

Findings ranks_on_one_core(const Result& result) {
  // A test of the links has no proxy thread that would need a second core.
  if (result.runs.empty() && !result.link_tests.empty()) return {};
  const std::vector<Quote> evidence = quotes_of(result, {Clue::Kind::one_core});
  return evidence.empty() ? Findings{} : Findings{bound_to_one_core(evidence.front())};
}

Findings acs_iommu_on(const Result& result) {
  return if_any_evidence({.id = FindingId::acs_iommu_on,
                          .level = Level::warning,
                          .message = "ACS or a translating IOMMU sends peer-to-peer PCIe traffic through the "
                                     "CPU, which slows or hangs it.",
                          .evidence = quotes_of(result, {Clue::Kind::acs_on, Clue::Kind::iommu_translating}),
                          .remedy = "On bare metal, turn ACS off and boot with iommu=pt. In a virtual "
                                    "machine, enable ATS on the NICs.",
                          .confirm = "sudo lspci -vvv | grep ACSCtl; cat /proc/cmdline"});
}

Findings pcie_downgraded(const Result& result) {
  std::vector<Quote> evidence = quotes_of(result, {Clue::Kind::pcie_downgraded});
  const UsedGpus used(result);
  for (const Host& host : result.hosts) {
    for (const Gpu* gpu : used.in(host.after ? *host.after : host.before)) {
      if (!gpu->pcie || !gpu->pcie_max || gpu->pcie->width >= gpu->pcie_max->width ||
          hardware::has_placeholder_pcie(gpu->name) || evidence.size() >= kMaxQuotes)
        continue;
      evidence.push_back({.text = fmt::format("GPU {} on {} uses {} of its {} lanes", gpu->index, host.name,
                                              gpu->pcie->width, gpu->pcie_max->width)});
    }
  }
  return if_any_evidence(
      {.id = FindingId::pcie_downgraded,
       .level = Level::warning,
       .message = "A PCIe link runs at a lower width or speed than its device supports.",
       .evidence = std::move(evidence),
       .remedy = "Reseat the card, and check the slot, the riser and the BIOS.",
       .confirm = "nvidia-smi --query-gpu=index,pcie.link.width.current,pcie.link.width.max --format=csv"});
}

Findings nvlink_inactive(const Result& result) {
  std::vector<Quote> evidence;
  for (const Topology& topology : result.topologies) {
    for (const Clue& clue : topology.clues) {
      // A PCIe card without a bridge says the same, and is healthy.
      const auto gpu = std::ranges::find(topology.gpus, clue.value, &Gpu::index);
      const hardware::GpuSpec* const known =
          gpu == topology.gpus.end() ? nullptr : hardware::find_gpu(gpu->name);
      if (clue.kind == Clue::Kind::nvlinks_inactive && known != nullptr && known->nvlinks > 0)
        evidence.push_back(clue.quote);
    }
  }
  const UsedGpus used(result);
  for (const Host& host : result.hosts) {
    const std::vector<const Gpu*> gpus = used.in(host.before);
    for (const Gpu* gpu : gpus) {
      if (const int lost = analysis::lost_nvlinks(*gpu);
          lost > 0 && gpus.size() > 1 && evidence.size() < kMaxQuotes)
        evidence.push_back({.text = fmt::format("GPU {} on {} has {} down", gpu->index, host.name,
                                                counted(lost, "NVLink"))});
    }
  }
  return if_any_evidence({.id = FindingId::nvlink_inactive,
                          .level = Level::warning,
                          .message = "A GPU that is built for NVLink has links that are not active.",
                          .evidence = std::move(evidence),
                          .remedy = "Check that the fabric manager runs and that MIG is off. A virtual "
                                    "machine with one GPU has no links.",
                          .confirm = "nvidia-smi nvlink --status; systemctl status nvidia-fabricmanager"});
}

Findings nic_degraded(const Result& result) {
  const auto rdma_gigabits = [](const Host& host) {
    double sum = 0;
    for (const Nic& nic : host.nics) sum += nic.kind != kPlainEthernet ? nic.gigabits.value_or(0) : 0;
    return sum;
  };
  std::vector<double> sums;
  std::ranges::transform(result.hosts, std::back_inserter(sums), rdma_gigabits);
  std::ranges::sort(sums);
  const double usual = sums.empty() ? 0 : sums[sums.size() / 2];
  const auto count = static_cast<std::uint64_t>(std::ranges::lower_bound(sums, usual) - sums.begin());
  std::vector<Quote> evidence;
  for (const Host& host : result.hosts) {
    if (rdma_gigabits(host) < usual && evidence.size() < kMaxQuotes)
      evidence.push_back(
          {.text = fmt::format("the RDMA ports of {} add up to {:g} Gb/s", host.name, rdma_gigabits(host))});
  }
  // Results of separate runs may well be of different machines.
  if (std::ranges::none_of(result.runs, [](const Run& run) { return !run.tool && run.nodes > 1; })) return {};
  return if_any_evidence({.id = FindingId::nic_degraded,
                          .level = Level::warning,
                          .message = fmt::format("On {}, an RDMA port is down or slower than on the others.",
                                                 counted(count, "host")),
                          .evidence = std::move(evidence),
                          .expected = fmt::format("{:g} Gb/s, as on the median host", usual),
                          .remedy = "Check the cable, the transceiver and the switch's port.",
                          .confirm = "ibstat | grep -E \"^CA|State|Rate\""});
}

Findings busy_machine(const Result& result) {
  Findings findings;
  constexpr double kBusyCpuPercent = 50;
  const UsedGpus used(result);
  for (const Host& host : result.hosts) {
    Strings signs;
    for (const Gpu* gpu : used.in(host.before)) add_other_users(*gpu, true, signs);
    if (host.after) {
      for (const Gpu* gpu : used.in(*host.after)) add_other_users(*gpu, false, signs);
    }
    const double busy = std::max(host.before.cpu_busy_percent.value_or(0),
                                 host.after ? host.after->cpu_busy_percent.value_or(0) : 0);
    if (busy >= kBusyCpuPercent) signs.push_back(fmt::format("other work kept the CPUs {:.0f}% busy", busy));
    if (signs.empty()) continue;
    findings.push_back(
        {.id = FindingId::busy_machine,
         .level = Level::warning,
         .message = fmt::format("The machine was busy, so the times may be too high. On {}, {}.", host.name,
                                join(signs, "; ")),
         .remedy = host.before.gpus.size() > 1
                       ? "Run again when it is idle, or choose idle GPUs with --devices."
                       : "Run again when it is idle."});
  }
  return limit_to_a_few_hosts(std::move(findings));
}

Findings throttled(const Result& result) {
  Findings findings;
  const UsedGpus used(result);
  for (const Host& host : result.hosts) {
    Strings signs;
    const auto look_at = [&](const Snapshot& snapshot) {
      for (const Gpu* gpu : used.in(snapshot)) {
        for (const std::string& reason : gpu->throttling.value_or(Strings{})) {
          if (reason != kPowerCapReason) add_unique(signs, fmt::format("GPU {}: {}", gpu->index, reason));
        }
      }
    };
    look_at(host.before);
    if (host.after) look_at(*host.after);
    if (signs.empty()) continue;
    findings.push_back(
        {.id = FindingId::throttled,
         .level = Level::warning,
         .message = fmt::format("The GPU clocks on {} were throttled ({}).", host.name, join(signs, "; ")),
         .remedy =
             "Check the cooling and the power supply. nvidia-smi -q -d PERFORMANCE shows the reasons."});
  }
  return limit_to_a_few_hosts(std::move(findings));
}

}  // namespace commroof::diagnosis::rules
