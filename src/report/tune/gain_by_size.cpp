#include <algorithm>
#include <span>

#include "report/tune/tune_section.hpp"
#include "report/wording.hpp"

namespace commroof::report {
namespace {

/// One collective's runs, each on top of the one before.
struct StageRuns {
  Collective collective;
  std::vector<const Run*> runs{};
  const Run* tuned =
      nullptr;  ///< The last that needs no change to the application, if that is not the defaults.
  const Run* application = nullptr;
};

std::vector<StageRuns> stage_runs_of(const Result& result) {
  std::vector<StageRuns> all;
  for (const Run& run : result.runs) {
    if (!run.collective) continue;
    auto runs_by_stage = std::ranges::find(all, *run.collective, &StageRuns::collective);
    if (runs_by_stage == all.end()) runs_by_stage = all.insert(runs_by_stage, {*run.collective});
    if (!runs_by_stage->runs.empty())
      (label_value(run, kArmLabel) == name_of(TuneStage::application) ? runs_by_stage->application : runs_by_stage->tuned) =
          &run;
    runs_by_stage->runs.push_back(&run);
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

/// "RING LL 4".
std::string choice_with_channels(const Point* point) {
  if (point == nullptr || !point->choice.algorithm) return kUnknown;
  const Choice& choice = point->choice;
  const std::string kernel = algorithm_of(choice) == AlgorithmKind::symmetric
                                 ? choice.algorithm->substr(choice.algorithm->find('_') + 1)
                                 : describe_choice(choice);
  return choice.channels ? fmt::format("{} {}", kernel, *choice.channels) : kernel;
}

Table size_table(const TuneRecord& record, const StageRuns& runs_by_stage) {
  Table table{.caption = fmt::format("{}, with the algorithm, protocol and channels that ran",
                                     name_of(runs_by_stage.collective)),
              .columns = {{"size"},
                          {"defaults", "", kLeft},
                          {"", "µs"},
                          {record.tried.empty() ? "tuned" : "with the list", "", kLeft},
                          {"", "µs"},
                          long_title("speed-", "up"),
                          {"", "±"},
                          {"app.", "µs"}}};
  const auto time = [](const Point* point) {
    return point == nullptr ? kUnknown : format_number(point->time_us);
  };
  for (const Point& point : runs_by_stage.runs.front()->points) {
    const Point* const tuned = point_of_size(runs_by_stage.tuned, point.bytes);
    const auto speedup = speedup_at(record, runs_by_stage.collective, point.bytes);
    table.rows.push_back(
        {format_size(point.bytes), choice_with_channels(&point), time(&point), choice_with_channels(tuned),
         time(tuned), cell(speedup, [](const Speedup& own) { return format_speedup(own.factor); }),
         cell(speedup, [](const Speedup& own) { return format_speedup((own.high - own.low) / 2); }),
         time(point_of_size(runs_by_stage.application, point.bytes))});
  }
  return table;
}

Chart gain_chart(const TuneRecord& record, const StageRuns& runs_by_stage) {
  const Run& defaults = *runs_by_stage.runs.front();
  Chart chart{.name = fmt::format("{}-gain", name_of(runs_by_stage.collective)),
              .title = fmt::format("{}: gain by size", name_of(runs_by_stage.collective)),
              .subtitle = describe_setup(defaults),
              .value_label = "times as fast as the defaults",
              .rules = {{"defaults", 1, Chart::Stroke::dashed}}};
  for (const Run* run : std::span(runs_by_stage.runs).subspan(1)) {
    Chart::Series series{
        .label = (chart.series.empty() ? "" : "and ") + label_value(*run, kArmLabel).value_or(""),
        .colour = chart.series.size()};
    for (const Point& before : defaults.points) {
      const Point* const after = point_of_size(run, before.bytes);
      if (after == nullptr) continue;
      Chart::Mark& mark = series.marks.emplace_back(
          Chart::Mark{static_cast<double>(before.bytes), before.time_us / after->time_us});
      if (const auto speedup = speedup_at(record, runs_by_stage.collective, before.bytes);
          speedup && run == runs_by_stage.tuned)
        mark = {mark.bytes, speedup->factor, speedup->low, speedup->high};
      mark.tooltip = fmt::format("{}: {} times as fast, {}", format_size(before.bytes),
                                 format_speedup(mark.value), choice_with_channels(after));
    }
    if (!series.marks.empty()) chart.series.push_back(std::move(series));
  }
  return chart;
}

std::optional<std::string> more_sms(const Run& defaults, const Run* run, std::string_view whose) {
  std::size_t sizes = 0;
  std::pair<int, int> most;
  for (const Point& before : defaults.points) {
    const Point* const after = point_of_size(run, before.bytes);
    if (after == nullptr || !before.choice.channels || after->choice.channels <= before.choice.channels)
      continue;
    ++sizes;
    most = std::max(most, {*after->choice.channels, *before.choice.channels});
  }
  if (sizes == 0) return std::nullopt;
  return fmt::format(
      "{} takes more SMs at {} of {}, up to {} in place of {}. Kernels that run beside the collective lose "
      "them.",
      whose, sizes, counted(defaults.points.size(), "size"), most.first, most.second);
}

}  // namespace

void add_gain_by_size(Document& document, const Result& result) {
  const TuneRecord& record = result.tune.value();
  for (const StageRuns& runs_by_stage : stage_runs_of(result)) {
    const Run& defaults = *runs_by_stage.runs.front();
    if (Chart chart = gain_chart(record, runs_by_stage); !chart.series.empty() && defaults.points.size() > 1)
      document.add(std::move(chart));
    document.add_filled(size_table(record, runs_by_stage));
    Bullets costs;
    for (const auto& cost : {more_sms(defaults, runs_by_stage.tuned, "This"),
                             more_sms(defaults, runs_by_stage.application, "The change to the application")}) {
      if (cost) costs.items.push_back(*cost);
    }
    std::vector<Bytes> slower;
    for (const SizeSpeedup& own : record.by_size) {
      if (own.collective == runs_by_stage.collective && own.speedup.is_loss()) slower.push_back(own.bytes);
    }
    if (!slower.empty()) costs.items.push_back(fmt::format("It is slower at {}.", list_sizes(slower)));
    if (!costs.items.empty()) document.add(std::move(costs));
  }
}

}  // namespace commroof::report
