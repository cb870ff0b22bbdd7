#include "analysis/consolidate_runs.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "analysis/summary.hpp"
#include "util/text.hpp"

namespace commroof::analysis {
namespace {

bool has_one_size(const Run& run) {
  return !run.points.empty() && std::ranges::all_of(run.points, [&](const Point& point) {
    return point.bytes == run.points.front().bytes;
  });
}

bool continues(const Run& sweep, const Run& next) {
  const auto shape = [](const Run& run) {
    return std::tie(run.tool, run.launch, run.datatype, run.reduction, run.root, run.labels,
                    run.library.version, run.complete);
  };
  // A single small size may not reveal the collective or the rank count.
  const auto agree = [](const auto& a, const auto& b) { return !a || !b || a == b; };
  return sweep.tool && sweep.source && next.source && sweep.source->file == next.source->file &&
         shape(sweep) == shape(next) && agree(sweep.collective, next.collective) &&
         agree(sweep.ranks, next.ranks) && hosts_of(sweep) == hosts_of(next) &&
         next.points.front().bytes > sweep.points.back().bytes;
}

void append_run(Run& sweep, Run next) {
  if (!sweep.collective) sweep.collective = next.collective;
  if (!sweep.ranks) sweep.ranks = next.ranks;
  for (const std::string& key : next.inferred) add_unique(sweep.inferred, key);
  for (Clue& clue : next.clues) add_clue(sweep.clues, std::move(clue));
  std::ranges::move(next.points, std::back_inserter(sweep.points));
}

std::vector<Run> join_single_sizes(std::vector<Run> runs) {
  std::vector<Run> joined;
  bool last_is_open = false;
  for (Run& run : runs) {
    const bool single = has_one_size(run);
    if (single && last_is_open && continues(joined.back(), run)) {
      append_run(joined.back(), std::move(run));
    } else {
      joined.push_back(std::move(run));
    }
    last_is_open = single;
  }
  return joined;
}

/// A table's figures often come again as CSV. The table says more, so the CSV copy is dropped.
void drop_copies(Result& result) {
  constexpr std::size_t kMinSizes = 6;
  std::map<std::vector<std::pair<Bytes, double>>, std::size_t> by_figures;
  std::vector<bool> is_copy(result.runs.size());
  Strings copies;
  for (std::size_t i = 0; i < result.runs.size(); ++i) {
    std::vector<std::pair<Bytes, double>> figures;
    for (const Point& point : curve_of(result.runs[i])) figures.emplace_back(point.bytes, point.time_us);
    if (figures.size() < kMinSizes) continue;
    const auto [known, is_new] = by_figures.emplace(std::move(figures), i);
    if (is_new ||
        (tool_of(result.runs[i]) == Tool::csv) == (tool_of(result.runs[known->second]) == Tool::csv))
      continue;
    const std::size_t copy = tool_of(result.runs[i]) == Tool::csv ? i : std::exchange(known->second, i);
    is_copy[copy] = true;
    add_unique(copies, split(result.runs[copy].source.value_or(Source{}).file, '/').back());
  }
  if (copies.empty()) return;
  result.notes.emplace_back(
      NoteId::duplicate_run,
      fmt::format("These files were left out because they only repeat the figures of other files: {}.",
                  join_in_prose(copies)));
  std::vector<Run> kept;
  for (std::size_t i = 0; i < result.runs.size(); ++i) {
    if (!is_copy[i]) kept.push_back(std::move(result.runs[i]));
  }
  result.runs = std::move(kept);
}

}  // namespace

Result consolidate(Result result) {
  result.runs = join_single_sizes(std::move(result.runs));
  drop_copies(result);
  return result;
}

}  // namespace commroof::analysis
