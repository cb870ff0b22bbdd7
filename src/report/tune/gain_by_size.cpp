#include <algorithm>
#include <span>

#include "report/tune/tune_section.hpp"
#include "report/wording.hpp"

namespace commroof::report {
namespace {

/// These are one collective's runs: the defaults, and then each confirmed stage on top of the one before.
struct StageRuns {
  Collective collective;
  std::vector<const Run*> runs{};
  const Run* tuned = nullptr;  ///< This is the last stage that needs no change to the application, if any.
  const Run* application = nullptr;
};

std::vector<StageRuns> stage_runs_of(const Result& result) {
  std::vector<StageRuns> all;
  for (const Run& run : result.runs) {
    if (!run.collective) continue;
    auto stages = std::ranges::find(all, *run.collective, &StageRuns::collective);
    if (stages == all.end()) stages = all.insert(stages, {*run.collective});
    if (!stages->runs.empty())
      (label_value(run, kArmLabel) == name_of(TuneStage::application) ? stages->application : stages->tuned) =
          &run;
    stages->runs.push_back(&run);
  }
  return all;
}

const Point* point_of_size(const Run* run, Bytes bytes) {
  if (run == nullptr) return nullptr;
  const auto found = std::ranges::find(run->points, bytes, &Point::bytes);
  return found == run->points.end() || found->time_us <= 0 ? nullptr : &*found;
}

std::optional<Speedup> speedup_at(const TuneRecord& record, Collective collective, Bytes bytes) {
  const auto found = std::ranges::find_if(record.by_size, [&](const SizeSpeedup& own) {
    return own.collective == collective && own.bytes == bytes;
  });
  return found == record.by_size.end() ? std::nullopt : std::optional(found->speedup);
}

/// Returns text such as "RING LL 4".
std::string choice_with_channels(const Point* point) {
  if (point == nullptr || !point->choice.algorithm) return kUnknown;
  const Choice& choice = point->choice;
  const std::string kernel = algorithm_of(choice) == AlgorithmKind::symmetric
                                 ? choice.algorithm->substr(choice.algorithm->find('_') + 1)
                                 : describe_choice(choice);
  return choice.channels ? fmt::format("{} {}", kernel, *choice.channels) : kernel;
}

Table size_table(const TuneRecord& record, const StageRuns& stages) {
  Table table{.caption = fmt::format("{}: the algorithm, protocol and channels at each size",
                                     name_of(stages.collective)),
              .columns = {{"size"}}};
  table.add_column_group("defaults", {{"choice", "", kLeft}, {"time", "µs"}});
  table.add_column_group(record.tried.empty() ? "tuned" : "with the list",
                         {{"choice", "", kLeft}, {"time", "µs"}, {"speedup"}, {"±"}});
  table.add_column_group("application", {{"time", "µs"}});
  const auto time = [](const Point* point) {
    return point == nullptr ? kUnknown : format_number(point->time_us);
  };
  for (const Point& point : stages.runs.front()->points) {
    const Point* const tuned = point_of_size(stages.tuned, point.bytes);
    const auto speedup = speedup_at(record, stages.collective, point.bytes);
    table.rows.push_back(
        {format_size(point.bytes), choice_with_channels(&point), time(&point), choice_with_channels(tuned),
         time(tuned), cell(speedup, [](const Speedup& own) { return format_speedup(own.factor); }),
         cell(speedup, [](const Speedup& own) { return format_speedup((own.high - own.low) / 2); }),
         time(point_of_size(stages.application, point.bytes))});
    if (speedup && speedup->is_loss()) table.mark_last_row_bad();
  }
  return table;
}

Chart gain_chart(const TuneRecord& record, const StageRuns& stages) {
  const Run& defaults = *stages.runs.front();
  Chart chart{.name = fmt::format("{}-gain", name_of(stages.collective)),
              .title = fmt::format("{}: gain by size", name_of(stages.collective)),
              .subtitle = describe_setup(defaults),
              .value_label = "times as fast as the defaults",
              .rules = {{"defaults", 1, Chart::Stroke::dashed}}};
  for (const Run* run : std::span(stages.runs).subspan(1)) {
    Chart::Series series{
        .label = (chart.series.empty() ? "" : "and ") + label_value(*run, kArmLabel).value_or(""),
        .colour = chart.series.size()};
    for (const Point& before : defaults.points) {
      const Point* const after = point_of_size(run, before.bytes);
      if (after == nullptr) continue;
      Chart::Mark& mark = series.marks.emplace_back(
          Chart::Mark{static_cast<double>(before.bytes), before.time_us / after->time_us});
      if (const auto speedup = speedup_at(record, stages.collective, before.bytes);
          speedup && run == stages.tuned)
        mark = {mark.x, speedup->factor, speedup->low, speedup->high};
      mark.tooltip = fmt::format("{}: {} times as fast, {}", format_size(before.bytes),
                                 format_speedup(mark.value), choice_with_channels(after));
    }
    if (!series.marks.empty()) chart.series.push_back(std::move(series));
  }
  return chart;
}

void note_more_sms(Strings& costs, const Run& defaults, const Run* run, std::string_view whose) {
  std::size_t sizes = 0;
  std::pair<int, int> most;
  for (const Point& before : defaults.points) {
    const Point* const after = point_of_size(run, before.bytes);
    if (after == nullptr || !before.choice.channels || after->choice.channels <= before.choice.channels)
      continue;
    ++sizes;
    most = std::max(most, {*after->choice.channels, *before.choice.channels});
  }
  if (sizes == 0) return;
  costs.push_back(fmt::format(
      "{} use more SMs at {} of {} (up to {} instead of {}), which leaves fewer for overlapping kernels.",
      whose, sizes, counted(defaults.points.size(), "size"), most.first, most.second));
}

}  // namespace

void add_gain_by_size(Document& document, const Result& result) {
  const TuneRecord& record = result.tune.value();
  for (const StageRuns& stages : stage_runs_of(result)) {
    const Run& defaults = *stages.runs.front();
    if (Chart chart = gain_chart(record, stages); !chart.series.empty() && defaults.points.size() > 1)
      document.add(std::move(chart));
    document.add_filled(size_table(record, stages));
    Strings costs;
    note_more_sms(costs, defaults, stages.tuned, "The new settings");
    note_more_sms(costs, defaults, stages.application, "The application changes");
    std::vector<Bytes> slower;
    for (const SizeSpeedup& own : record.by_size) {
      if (own.collective == stages.collective && own.speedup.is_loss()) slower.push_back(own.bytes);
    }
    if (!slower.empty()) costs.push_back(fmt::format("NCCL gets slower at {}.", list_sizes(slower)));
    if (!costs.empty()) document.add(Bullets{std::move(costs)});
  }
}

}  // namespace commroof::report
