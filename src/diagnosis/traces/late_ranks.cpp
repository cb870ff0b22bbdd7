#include <algorithm>

#include "diagnosis/traces/trace_findings.hpp"
#include "util/rank_list.hpp"

namespace commroof::diagnosis {
namespace {

/// How one kind of delay is put into words.
struct DelayWords {
  const char* of_one;
  const char* of_several;
  std::string evidence;
  const char* remedy;
  const char* confirm = nullptr;
};

DelayWords words_for_slow_gpu(const Straggler& late) {
  constexpr double kMinSlowdown = 1.02;
  constexpr double kUnevenLoad = 1.1;
  if (late.more_copy_us > late.more_compute_us / 2) {
    return {"its copies take longer", "their copies take longer",
            fmt::format("its copies take {} longer", format_time(late.more_copy_us)),
            "Check that its inputs are in pinned memory on the GPU's own NUMA node, and that its PCIe link "
            "has its full width.",
            "nvidia-smi --query-gpu=index,pcie.link.gen.current,pcie.link.width.current --format=csv"};
  }
  if (late.alltoall_factor > kUnevenLoad) {
    return {"it gets more work", "they get more work",
            fmt::format("its all-to-alls carry {} more data, and it computes for {} longer",
                        format_percent(*late.alltoall_factor - 1), format_time(late.more_compute_us)),
            "Balance the load of the experts or embedding tables over the ranks."};
  }
  if (late.extra_kernel &&
      (late.extra_kernels_us >= late.more_compute_us / 2 || !(late.kernel_slowdown > kMinSlowdown))) {
    return {"its GPU runs extra kernels", "their GPUs run extra kernels",
            fmt::format("it spends {} on kernels that the others do not run, above all {}",
                        format_time(late.extra_kernels_us), *late.extra_kernel),
            "Find what launches those kernels, and spread that work over the ranks or drop it."};
  }
  return {"its GPU computes more slowly", "their GPUs compute more slowly",
          late.kernel_slowdown > kMinSlowdown
              ? fmt::format("the same kernels take {} longer on its GPU",
                            format_percent(*late.kernel_slowdown - 1))
              : fmt::format("it computes for {} longer", format_time(late.more_compute_us)),
          "Check whether that GPU is throttled or shared, and whether that rank gets larger inputs. If the "
          "delay stays with the GPU when the ranks are placed differently, drain its host.",
          "nvidia-smi -q -d PERFORMANCE,CLOCK,PIDS"};
}

DelayWords words_for(const TracedJob& job, const Straggler& late) {
  if (late.cause == DelayCause::gpu) return words_for_slow_gpu(late);
  if (late.cause == DelayCause::host) {
    return {"its CPU launches work late", "their CPUs launch work late",
            fmt::format("its GPU waits {} longer for its CPU to launch work", format_time(late.more_idle_us)),
            "Find what that process does on the CPU that the others do not: loading data, logging, "
            "collecting garbage, or sharing its cores.",
            "py-spy top --pid PID"};
  }
  return {nullptr, nullptr, "the traces do not show why",
          job.profiler == Profiler::inspector
              ? "Record a few steps of every rank with torch.profiler."
              : "Open a trace of it from torch.profiler beside that of another rank, and see what its GPU "
                "waits for while it is idle."};
}

std::string evidence_of_delay(const TracedJob& job, const Straggler& late) {
  return fmt::format(
      "in {}, {} waits {} in collectives, and a typical rank {}, some of it beside compute; {}",
      period_of(job), job.ranks.at(late.index).name, format_time(late.wait_us),
      format_time(late.typical_wait_us), words_for(job, late).evidence);
}

Finding finding_for(const TracedJob& job, const std::vector<const Straggler*>& late) {
  constexpr std::size_t kMaxEvidence = 4;
  const Straggler& worst = *late.front();
  Finding finding{.id = FindingId::straggler, .level = Level::warning, .delay_cause = worst.cause};
  std::vector<std::size_t> indices;
  for (const Straggler* one : late) {
    const TracedRank& rank = job.ranks.at(one->index);
    indices.push_back(one->index);
    if (rank.rank) finding.ranks.push_back(*rank.rank);
    if (rank.host) finding.hosts.push_back(*rank.host);
    if (finding.evidence.size() < kMaxEvidence)
      finding.evidence.push_back({rank.source, evidence_of_delay(job, *one)});
  }
  sort_unique(finding.ranks);
  sort_unique(finding.hosts);
  std::string who = describe_traced_ranks(job, indices);
  if (!finding.ranks.empty()) who.front() = 'R';
  if (!finding.ranks.empty() && !finding.hosts.empty())
    who += " on " + name_some(finding.hosts, kMaxEvidence);
  const bool is_one = late.size() == 1;
  const DelayWords words = words_for(job, worst);
  const char* const cause = is_one ? words.of_one : words.of_several;
  finding.headline = fmt::format("{} {} the others waiting{}.", who, is_one ? "keeps" : "keep",
                                 cause != nullptr ? fmt::format(", because {}", cause) : "");
  finding.message =
      fmt::format("{} That costs up to {} of {}, which takes {}.", *finding.headline,
                  with_share_of_step(worst.cost_us, job), period_of(job), format_time(job.step_us));
  finding.remedy = fmt::format("{}{}", words.remedy, worst.cause ? " The network is not the cause." : "");
  if (words.confirm != nullptr) finding.confirm = words.confirm;
  return finding;
}

}  // namespace

Findings find_late_ranks(const TracedJob& job) {
  std::vector<std::vector<const Straggler*>> by_cause;
  for (const Straggler& late : job.stragglers) {
    auto same =
        std::ranges::find(by_cause, late.cause, [](const auto& known) { return known.front()->cause; });
    (same == by_cause.end() ? by_cause.emplace_back() : *same).push_back(&late);
  }
  Findings findings;
  for (const auto& late : by_cause) findings.push_back(finding_for(job, late));
  return findings;
}

}  // namespace commroof::diagnosis
