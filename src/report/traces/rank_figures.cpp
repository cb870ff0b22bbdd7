// The tables and charts that have a row for each rank.

#include <algorithm>
#include <set>

#include "report/traces/trace_section.hpp"

namespace commroof::report {
namespace {

constexpr double kMicrosecondsInMs = 1000;

/// Ranks that share a row: each straggler alone, and the others of a large job in blocks.
struct RankBlock {
  std::size_t first = 0;
  std::size_t count = 0;
  std::string label{};
  bool is_straggler = false;
};

std::string label_of_block(const TracedJob& job, const RankBlock& block) {
  const TracedRank& first = job.ranks[block.first];
  const TracedRank& last = job.ranks[block.first + block.count - 1];
  if (block.count == 1) return first.name;
  if (first.rank && last.rank) return fmt::format("ranks {}-{}", *first.rank, *last.rank);
  return fmt::format("{} and {} more", first.name, block.count - 1);
}

std::size_t shade_of_wait(double share_of_step) {
  constexpr std::array kEdges{0.02, 0.05, 0.15};
  return static_cast<std::size_t>(std::ranges::upper_bound(kEdges, share_of_step) - kEdges.begin());
}

std::vector<RankBlock> blocks_of_ranks(const TracedJob& job) {
  constexpr std::size_t kBlocks = 16;
  constexpr std::size_t kMaxStragglersApart = 8;
  std::set<std::size_t> late;
  std::set<std::size_t> starts{job.ranks.size()};
  for (const Straggler& straggler : job.stragglers) {
    if (late.size() < kMaxStragglersApart) starts.insert({straggler.index, straggler.index + 1});
    late.insert(straggler.index);
  }
  for (std::size_t first = 0; first < job.ranks.size(); first += ((job.ranks.size() - 1) / kBlocks) + 1)
    starts.insert(first);
  std::vector<RankBlock> blocks;
  for (auto start = starts.begin(); *start < job.ranks.size(); ++start) {
    RankBlock& block = blocks.emplace_back(RankBlock{*start, *std::next(start) - *start});
    block.label = label_of_block(job, block);
    block.is_straggler = block.count == 1 && late.contains(block.first);
  }
  return blocks;
}

}  // namespace

Bars empty_step_bars(std::string name, std::string title) {
  Bars bars{.name = std::move(name), .title = std::move(title), .value_label = "ms"};
  for (const StepPart& part : kStepParts) bars.parts.push_back({part.name, part.colour});
  return bars;
}

Bars::Bar step_bar(std::string label, const TimeSplit& split, std::string text) {
  Bars::Bar bar{.label = std::move(label), .text = std::move(text)};
  for (const StepPart& part : kStepParts) bar.values.push_back(split.*part.time_us / kMicrosecondsInMs);
  return bar;
}

void add_breakdown(Document& document, const TracedJob& job, const std::string& suffix) {
  const std::optional<TimeSplit> mean = mean_split(job);
  if (!mean) return;
  const std::string title = fmt::format("Where the time of {} goes", period_of(job));
  Bars bars = empty_step_bars("step" + suffix, title);
  bars.subtitle = "Transfers and waiting count only while no compute hides them.";
  Table table{.caption = title, .columns = {{"", "", kLeft}}};
  const auto is_shown = [&](const StepPart& part) { return (*mean).*part.time_us > 0; };
  for (const StepPart& part : kStepParts) {
    if (is_shown(part))
      table.columns.push_back({.title = part.short_name, .unit = "ms", .group = part.group});
  }
  for (const RankBlock& block : blocks_of_ranks(job)) {
    const auto split = mean_split(std::span(job.ranks).subspan(block.first, block.count));
    if (!split) continue;
    if (block.count > 1)
      bars.subtitle =
          "A bar for several ranks shows their mean. Transfers and waiting count only while no compute hides "
          "them.";
    bars.bars.push_back(step_bar(block.label, *split, block.is_straggler ? "straggler" : ""));
    Strings& row = table.rows.emplace_back(Strings{block.label});
    for (const StepPart& part : kStepParts) {
      if (is_shown(part))
        row.push_back(
            fmt::format("{:.{}f}", (*split).*part.time_us / kMicrosecondsInMs, job.step_us < 1e4 ? 3 : 1));
    }
    if (block.is_straggler) table.mark_last_row_bad("straggler");
  }
  document.add(std::move(bars));
  document.add(std::move(table));
}

void add_wait_map(Document& document, const TracedJob& job, const std::string& suffix) {
  const std::vector<RankBlock> blocks = blocks_of_ranks(job);
  Matrix matrix{
      .name = "waits" + suffix,
      .title = "Who waits for whom",
      .subtitle =
          fmt::format("A rank in a row waits this many ms of {} for the ranks in a column, hidden or not.",
                      period_of(job)),
      .shades = {fmt::format("under 2% of {}", period_of(job)), "2 to 5%", "5 to 15%", "15% or more"},
      .blank = "no wait"};
  for (std::size_t row = 0; row < blocks.size(); ++row) {
    matrix.labels.push_back(blocks[row].label);
    std::map<std::size_t, double> by_column;
    for (const TracedRank& rank : std::span(job.ranks).subspan(blocks[row].first, blocks[row].count)) {
      for (const WaitForRank& wait : rank.waits_for) {
        const auto column =
            std::ranges::upper_bound(blocks, wait.index, {}, &RankBlock::first) - blocks.begin() - 1;
        by_column[static_cast<std::size_t>(column)] += wait.wait_us / static_cast<double>(blocks[row].count);
      }
    }
    for (const auto& [column, wait_us] : by_column) {
      matrix.cells.push_back({row, column,
                              fmt::format("{:.{}f}", wait_us / kMicrosecondsInMs, job.step_us < 1e4 ? 2 : 1),
                              shade_of_wait(wait_us / job.step_us),
                              fmt::format("{} waiting for {}: {}", blocks[row].label, blocks[column].label,
                                          format_time(wait_us))});
    }
  }
  if (!matrix.cells.empty()) document.add(std::move(matrix));
}

void add_example_step(Document& document, const TracedJob& job, const std::string& suffix) {
  Lanes lanes{
      .name = "timeline" + suffix,
      .title = job.steps_us.empty() ? "The trace, from start to end" : "One typical step, from start to end",
      .value_label = "ms",
      .length = job.example_step_us.value_or(0) / kMicrosecondsInMs};
  for (const StepPart& part : kStepParts) lanes.parts.push_back({part.name, part.colour});
  for (const TracedRank& rank : job.ranks) {
    if (!rank.example_step) continue;
    Lanes::Lane& lane = lanes.lanes.emplace_back(Lanes::Lane{rank.name});
    for (const char letter : *rank.example_step)
      lane.slices.push_back(std::min(kSliceLetters.find(letter), kSliceLetters.size() - 1));
  }
  if (lanes.lanes.size() > 1)
    lanes.subtitle = "The ranks' clocks are aligned by the ends of their collectives.";
  if (lanes.lanes.size() < job.ranks.size())
    lanes.subtitle += fmt::format(" It shows {} of {} ranks.", lanes.lanes.size(), job.ranks.size());
  if (!lanes.lanes.empty() && lanes.length > 0) document.add(std::move(lanes));
}

}  // namespace commroof::report
