#include <algorithm>

#include "diagnosis/rules.hpp"
#include "stats/quantiles.hpp"
#include "util/text.hpp"

namespace commroof::diagnosis::rules {
namespace {

/// This takes the lower median, so that a straggler among two ranks is not compared with itself.
template <class Figure>
double usual_time(const std::vector<RankTime>& times, Figure figure) {
  std::vector<double> values;
  std::ranges::transform(times, std::back_inserter(values), figure);
  return stats::lower_median(std::move(values));
}

std::string name_stragglers(const Run& run, std::vector<int> ranks) {
  constexpr std::size_t kMaxHostsNamed = 4;
  std::ranges::sort(ranks);
  Strings hosts;
  for (const Device& device : run.devices) {
    if (std::ranges::binary_search(ranks, device.rank)) add_unique(hosts, device.host);
  }
  return fmt::format("{} on {}", describe_numbers("rank", ranks),
                     hosts.size() > kMaxHostsNamed ? counted(hosts.size(), "host") : join_in_prose(hosts));
}

/// Its fastest round must be slow too, so that a neighbour's passing load names no one.
std::optional<Finding> finishes_late(const Run& run) {
  // In these collectives the ranks do different amounts of work.
  if (!run.collective || traits(*run.collective).is_rooted() || run.collective == Collective::hypercube)
    return std::nullopt;
  const double usual = usual_time(run.rank_times, &RankTime::time_us);
  std::vector<int> late;
  for (const RankTime& time : run.rank_times) {
    if (time.fastest_us > (1.15 * usual) + 20) late.push_back(time.rank);
  }
  if (late.empty()) return std::nullopt;
  const RankTime slowest = std::ranges::max(run.rank_times, {}, &RankTime::time_us);
  return Finding{
      .message = fmt::format("The job has a straggler: {} finished late in every round.",
                             name_stragglers(run, late)),
      .evidence = {{.text = fmt::format("{} of {}: rank {} took {}, and the median rank {}",
                                        name_of(*run.collective), format_size(slowest.bytes), slowest.rank,
                                        format_time(slowest.time_us), format_time(usual))}},
      .remedy = "Check that host's clocks, links and other load.",
      .confirm = "commroof run --pairs"};
}

std::optional<Finding> starts_late(const Run& run) {
  const auto enqueue = [](const RankTime& time) { return time.enqueue_us.value_or(0); };
  const double usual = usual_time(run.rank_times, enqueue);
  std::vector<int> late;
  for (const RankTime& time : run.rank_times) {
    if (enqueue(time) > (3 * usual) + 20) late.push_back(time.rank);
  }
  // A root starts a transfer for every rank.
  if (run.root) std::erase(late, *run.root);
  if (late.empty()) return std::nullopt;
  const RankTime slowest = std::ranges::max(run.rank_times, {}, enqueue);
  return Finding{
      .message = fmt::format(
          "The job has a straggler: {} started operations late, and in eager mode all ranks wait for that.",
          name_stragglers(run, late)),
      .evidence = {{.text = fmt::format("rank {} took {} to enqueue an operation, and the median rank {}",
                                        slowest.rank, format_time(enqueue(slowest)), format_time(usual))}},
      .remedy = "Check that rank's CPU: its binding, its clock, and what else runs there."};
}

/// nccl-tests prints no enqueue time, but a thread needs some microseconds for each GPU that it launches on.
std::optional<Finding> launch_bound_by_one_thread(const Subject& subject) {
  constexpr int kManyGpus = 4;
  constexpr double kHighFloorUs = 25;
  const Run& run = subject.run;
  if (run.launch != Launch::eager || !(run.gpus_per_thread >= kManyGpus) || run.nodes != 1 ||
      !(subject.summary.floor_us >= kHighFloorUs) || (subject.model && describe_latency(subject).empty()))
    return std::nullopt;
  std::optional<std::string> expected;
  if (subject.model) {
    healthy::Setup own_threads = subject.model->setup;
    own_threads.gpus_per_thread = 1;
    expected = fmt::format("about {} with a thread for each GPU",
                           format_time(healthy_time(own_threads, kKiB).time_us));
  }
  return Finding{
      .id = FindingId::launch_bound,
      .message = fmt::format("One thread launches on {} GPUs in turn, so the times of small messages "
                             "probably show the CPU's launch overhead, not the GPUs or links.",
                             *run.gpus_per_thread),
      .evidence = {{subject.source(),
                    fmt::format("small messages take {}", format_time(*subject.summary.floor_us))}},
      .expected = std::move(expected),
      .remedy =
          "To measure latency, give each GPU a thread (-t N -g 1) or a process, or use CUDA graphs (-G)."};
}

}  // namespace

std::optional<Finding> straggler_in_run(const Subject& subject) {
  const Run& run = subject.run;
  if (run.rank_times.size() < 2 || run.medium == Medium::time_sliced_gpu) return std::nullopt;
  std::optional<Finding> finding = starts_late(run);
  if (!finding) finding = finishes_late(run);
  if (finding) {
    finding->id = FindingId::straggler;
    finding->level = Level::warning;
  }
  return finding;
}

std::optional<Finding> launch_bound(const Subject& subject) {
  const Run& run = subject.run;
  const std::optional<Point> last = analysis::last_launch_bound_point(run);
  if (!last) return launch_bound_by_one_thread(subject);
  return Finding{.id = FindingId::launch_bound,
                 .message = fmt::format("Small {} operations are launch-bound: their times show the CPU's "
                                        "launch overhead, not the GPUs or links.",
                                        name_of(run.launch)),
                 .evidence = {{.text = fmt::format("{}, up to {}: {} of its {} is enqueue time",
                                                   run.collective ? name_of(*run.collective) : "the run",
                                                   format_size(last->bytes), format_time(*last->enqueue_us),
                                                   format_time(last->time_us))}},
                 .remedy = run.launch == Launch::eager
                               ? "Use CUDA graphs, and a thread or process for each GPU."
                               : "Put more operations into each graph."};
}

}  // namespace commroof::diagnosis::rules
