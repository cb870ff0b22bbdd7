#include "study/run/pairs.hpp"

#include <algorithm>
#include <map>

namespace commroof::study {
namespace {

struct PairJob {
  std::string name;
  supervisor::Layout layout;
  supervisor::BenchRequest request;
};

std::vector<PairJob> pair_jobs_of(const supervisor::Layout& layout, const PairPlan& plan) {
  const supervisor::BenchRequest request{
      .sizes = {plan.bytes, plan.bytes},
      .placement = Placement::out_of_place,
      .more_flags = {"-n", "1", "--per-rank", "--per-rank-max-bytes", fmt::format("{}", plan.bytes)}};
  std::vector<PairJob> jobs;
  for (int round = 0; round < plan.rounds; ++round) {
    auto& own = jobs.emplace_back(PairJob{fmt::format("round-{}", round + 1), layout, request}).request;
    own.more_flags.insert(own.more_flags.end(), {"--split", fmt::format("PAIRS{}", round)});
    if (layout.medium == Medium::host_memory) continue;
    // On two nodes, busbw equals the network's rate only with Ring.
    own.environment = {{"NCCL_ALGO", "Ring"}};
    own.more_flags.emplace_back("--count-nodes");
  }
  for (std::size_t a = 0; plan.rounds == 0 && a < layout.gpus.size(); ++a) {
    for (std::size_t b = a + 1; b < layout.gpus.size(); ++b) {
      jobs.push_back(
          {fmt::format("gpus-{}-{}", layout.gpus[a].index, layout.gpus[b].index), layout, request});
      jobs.back().layout.gpus = {layout.gpus[a], layout.gpus[b]};
      jobs.back().layout.ranks = 2;
    }
  }
  return jobs;
}

/// A round counts the wrong elements of all pairs together. So a pair gets the count only if it is 0, or if
/// the first wrong element is that pair's.
Point point_of_pair(const Run& round, const Run& pair) {
  const Point& whole = round.points.front();
  Point point{.bytes = whole.bytes, .wrong = whole.wrong == 0U ? whole.wrong : std::nullopt};
  for (const Device& device : pair.devices) {
    const RankTime& own = round.rank_times.at(static_cast<std::size_t>(device.rank));
    point.time_us = std::max(point.time_us, own.time_us);
    point.samples = own.samples;
    if (whole.first_wrong && whole.first_wrong->rank == device.rank) {
      point.wrong = whole.wrong;
      point.first_wrong = whole.first_wrong;
    }
  }
  derive_bandwidths(point, Collective::all_reduce, pair.ranks.value());
  return point;
}

}  // namespace

PairPlan plan_pairs(const supervisor::Layout& layout, std::optional<Bytes> bytes, std::optional<int> rounds) {
  constexpr int kUsualRounds = 7;
  if (layout.nodes < 2 && (layout.cluster || layout.medium != Medium::gpus))
    throw InputError("--pairs needs several hosts, or several GPUs of this host and no --launcher.");
  const int all_rounds = layout.nodes % 2 == 0 ? layout.nodes - 1 : layout.nodes;
  return {.bytes = bytes.value_or(layout.medium == Medium::gpus ? kGiB : 4 * kMiB),
          .rounds = layout.nodes > 1 ? std::min(rounds.value_or(kUsualRounds), all_rounds) : 0};
}

std::vector<Run> runs_of_pairs(const Run& round, bool of_hosts, const NodeCounts& nodes) {
  std::map<int, std::vector<Device>> groups;
  for (const Device& device : round.devices) groups[device.group.value_or(0)].push_back(device);
  std::size_t whole_pair = 0;
  for (const auto& [group, devices] : groups) whole_pair = std::max(whole_pair, devices.size());
  Run common = round;
  common.devices.clear();
  common.rank_times.clear();
  common.nodes = of_hosts ? 2 : 1;
  set_label(common, {std::string(kPairLabel), of_hosts ? "hosts" : "gpus"});
  std::vector<Run> runs;
  for (auto& [group, devices] : groups) {
    Run pair = common;
    pair.ranks = static_cast<int>(devices.size());
    pair.devices = std::move(devices);
    // Among an odd number of hosts, one sits each round out.
    if (pair.devices.size() < whole_pair && hosts_of(pair).size() == 1) continue;
    const auto first_rank = static_cast<std::size_t>(pair.devices.front().rank);
    if (first_rank < nodes.by_rank.size() && nodes.by_rank[first_rank] == 1) pair.nodes = 1;
    pair.points = {point_of_pair(round, pair)};
    runs.push_back(std::move(pair));
  }
  return runs;
}

void run_pairs(const supervisor::JobContext& context, const PairPlan& plan, Result& result) {
  const std::vector<PairJob> pair_jobs = pair_jobs_of(context.layout, plan);
  const Stopwatch timing;
  int failures_in_a_row = 0;
  // One bad link fails one job, but a bad host would fail them all.
  for (std::size_t i = 0; i < pair_jobs.size() && failures_in_a_row < 2; ++i) {
    const double done = static_cast<double>(i) / static_cast<double>(pair_jobs.size());
    context.on_progress({"timing pairs, " + pair_jobs[i].name, "", done,
                         i > 0 ? std::optional(timing.elapsed() * (1 - done) / done) : std::nullopt});
    supervisor::JobContext own = context;
    own.layout = pair_jobs[i].layout;
    Result round;
    NodeCounts nodes;
    const supervisor::JobResult job =
        supervisor::run_bench(own, pair_jobs[i].name, pair_jobs[i].request, [&](const Record& record) {
          apply_record(record, round);
          if (const auto* counts = std::get_if<NodeCounts>(&record)) nodes = *counts;
          if (!std::holds_alternative<RunEnd>(record)) return;
          std::ranges::move(runs_of_pairs(round.runs.back(), plan.rounds > 0, nodes),
                            std::back_inserter(result.runs));
          context.on_checkpoint(result);
        });
    if (job.failure) {
      Failure& failure = result.failures.emplace_back(job.failure->failure());
      failure.message = fmt::format("in {}, {}", pair_jobs[i].name, failure.message);
    }
    failures_in_a_row = job.failure ? failures_in_a_row + 1 : 0;
    if (job.is_fatal()) return;
  }
}

}  // namespace commroof::study
