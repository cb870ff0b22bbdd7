#include "timeline/jobs.hpp"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <utility>

#include "timeline/processes.hpp"
#include "timeline/steps.hpp"

namespace commroof::timeline {
namespace {

std::string folder_of(const Timeline& timeline) {
  return std::filesystem::path(timeline.identity.source.file).parent_path();
}

bool names_communicators(const Timeline& timeline) {
  return timeline.profiler == Profiler::inspector || timeline.profiler == Profiler::recorder;
}

bool share_steps(const Timeline& a, const Timeline& b) {
  return a.steps.empty() || b.steps.empty() ||
         (a.steps.front().number <= b.steps.back().number && b.steps.front().number <= a.steps.back().number);
}

/// Timelines that belong together, with what keeps others out.
struct Batch {
  Timelines timelines{};
  std::set<int> ranks{};
  std::set<std::string> communicators{};

  explicit Batch(Timeline timeline) {
    if (timeline.identity.rank) ranks.insert(*timeline.identity.rank);
    for (const Group& group : timeline.groups) {
      if (names_communicators(timeline)) communicators.insert(group.name);
    }
    timelines.push_back(std::move(timeline));
  }

  [[nodiscard]] bool can_take(const Batch& other) const {
    const Timeline& ours = timelines.front();
    const Timeline& theirs = other.timelines.front();
    if (ours.profiler != theirs.profiler) return false;
    // NCCL's hash of a communicator is new in every run.
    if (std::ranges::any_of(other.communicators,
                            [&](const std::string& id) { return communicators.contains(id); }))
      return true;
    if (ours.profiler == Profiler::inspector || ours.world_size != theirs.world_size ||
        (ours.profiler == Profiler::recorder && !may_be_of_one_run(ours, theirs)))
      return false;
    if (ranks.empty() != other.ranks.empty() || !share_steps(ours, theirs)) return false;
    if (ranks.empty()) return folder_of(ours) == folder_of(theirs);
    return std::ranges::none_of(other.ranks, [&](int rank) { return ranks.contains(rank); });
  }

  void take(Batch& other) {
    std::ranges::move(other.timelines, std::back_inserter(timelines));
    ranks.merge(other.ranks);
    communicators.merge(other.communicators);
  }
};

void add_to_first_that_takes(std::vector<Batch>& batches, Batch batch) {
  const auto taker = std::ranges::find_if(batches, [&](const Batch& known) { return known.can_take(batch); });
  if (taker == batches.end()) {
    batches.push_back(std::move(batch));
  } else {
    taker->take(batch);
  }
}

void name_ranks(Timelines& timelines) {
  std::map<std::string, int> gpus_in_file;
  for (const Timeline& timeline : timelines) ++gpus_in_file[timeline.identity.source.file];
  for (Timeline& timeline : timelines) {
    TracedRank& rank = timeline.identity;
    const std::string file = std::filesystem::path(rank.source.file).filename();
    if (rank.rank) {
      rank.name = fmt::format("rank {}", *rank.rank);
    } else if (rank.name.empty()) {
      rank.name = gpus_in_file[rank.source.file] > 1
                      ? fmt::format("GPU {} of {}", rank.device.value_or(0), file)
                      : file;
    }
  }
}

}  // namespace

std::vector<Timelines> sort_into_jobs(Timelines timelines) {
  drop_helper_processes(timelines);
  // A rank's own clock puts its files in order.
  std::map<std::string, std::multimap<Nanos, Timeline>> by_folder;
  for (Timeline& timeline : timelines) {
    auto& of_folder = by_folder[folder_of(timeline)];
    const Nanos start = window_of(timeline).start;
    of_folder.emplace(start, std::move(timeline));
  }
  // Each folder is sorted out first, so that the ranks of two runs do not mix. A node may have a folder too.
  std::vector<Batch> batches;
  for (auto& [folder, of_folder] : by_folder) {
    std::vector<Batch> within;
    for (auto& [start, timeline] : of_folder) add_to_first_that_takes(within, Batch(std::move(timeline)));
    for (Batch& batch : within) add_to_first_that_takes(batches, std::move(batch));
  }
  // A process that came late may have joined two sets of communicators.
  for (std::size_t before = 0; before != batches.size();) {
    before = batches.size();
    for (Batch& batch : std::exchange(batches, {})) add_to_first_that_takes(batches, std::move(batch));
  }
  std::vector<Timelines> jobs;
  for (Batch& batch : batches) {
    Timelines& job = jobs.emplace_back(std::move(batch.timelines));
    if (names_communicators(job.front())) find_ranks_of_processes(job);
    name_ranks(job);
    std::ranges::stable_sort(job, {}, [](const Timeline& timeline) {
      return std::tie(timeline.identity.rank, timeline.identity.source.file, timeline.identity.device,
                      timeline.identity.name);
    });
  }
  return jobs;
}

std::string name_of_job(const Timelines& timelines) {
  std::filesystem::path common = timelines.front().identity.source.file;
  for (const Timeline& timeline : timelines) {
    const std::filesystem::path file = timeline.identity.source.file;
    while (std::ranges::mismatch(common, file).in1 != common.end())
      common = common.has_relative_path() ? common.parent_path() : "";
  }
  return common.empty() ? "." : common.string();
}

}  // namespace commroof::timeline
