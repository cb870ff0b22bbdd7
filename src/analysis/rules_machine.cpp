// Findings from the snapshots of the machine around a measurement.

#include <algorithm>

#include "analysis/rules.hpp"
#include "core/text.hpp"

namespace commroof::analysis::rules {
namespace {

std::vector<const Gpu*> relevant_gpus(const Result& result, const Snapshot& snapshot) {
  std::vector<const Gpu*> gpus;
  for (const Gpu& gpu : snapshot.gpus) {
    const auto uses_it = [&](const Run& run) { return uses_gpu(run, gpu); };
    if (std::ranges::any_of(result.runs, uses_it)) gpus.push_back(&gpu);
  }
  return gpus;
}

void add_other_users(const Gpu& gpu, bool before, Strings& signs) {
  Strings pids;
  for (const GpuProcess& process : gpu.processes.value_or(std::vector<GpuProcess>{})) {
    pids.push_back(textf("{}", process.pid));
  }
  if (!pids.empty()) {
    add_unique(signs, textf("GPU {} was shared with process{} {}", gpu.index, pids.size() > 1 ? "es" : "",
                            join_in_prose(pids)));
    return;
  }
  // Another container's processes are not listed, but their work shows. Utilization alone lags, and would
  // blame a run that has just ended.
  constexpr int kBusyPercent = 10;
  if (before && gpu.utilization_percent >= kBusyPercent && gpu.memory_used_bytes >= 256 * kMiB) {
    signs.push_back(textf("GPU {} was {}% busy, with {} in use", gpu.index, *gpu.utilization_percent,
                          format_size(*gpu.memory_used_bytes)));
  }
}

}  // namespace

void busy_machine(const Result& result, Findings& findings) {
  constexpr double kBusyCpuPercent = 50;
  for (const Host& host : result.hosts) {
    Strings signs;
    for (const Gpu* gpu : relevant_gpus(result, host.before)) add_other_users(*gpu, true, signs);
    if (host.after) {
      for (const Gpu* gpu : relevant_gpus(result, *host.after)) add_other_users(*gpu, false, signs);
    }
    const double busy = std::max(host.before.cpu_busy_percent.value_or(0),
                                 host.after ? host.after->cpu_busy_percent.value_or(0) : 0);
    if (busy >= kBusyCpuPercent) signs.push_back(textf("other work kept the CPUs {:.0f}% busy", busy));
    if (signs.empty()) continue;
    findings.push_back({.id = "busy-machine",
                        .level = Level::warning,
                        .message = textf("On {}, {}, so times may read high.", host.name, join(signs, "; ")),
                        .remedy = "Run again when it is idle, or choose idle GPUs with --devices."});
  }
}

void throttled(const Result& result, Findings& findings) {
  for (const Host& host : result.hosts) {
    Strings signs;
    const auto look_at = [&](const Snapshot& snapshot) {
      for (const Gpu* gpu : relevant_gpus(result, snapshot)) {
        for (const std::string& reason : gpu->throttling.value_or(Strings{})) {
          if (reason != kPowerCapReason) add_unique(signs, textf("GPU {}: {}", gpu->index, reason));
        }
      }
    };
    look_at(host.before);
    if (host.after) look_at(*host.after);
    if (signs.empty()) continue;
    findings.push_back(
        {.id = "throttled",
         .level = Level::warning,
         .message = textf("On {}, clocks were held down ({}).", host.name, join(signs, "; ")),
         .remedy = "Check cooling and power; nvidia-smi -q -d PERFORMANCE shows the reasons."});
  }
}

}  // namespace commroof::analysis::rules
