// Each built-in study has tables of its own.

#include <algorithm>

#include "comparison/stability.hpp"
#include "report/study/study_section.hpp"
#include "report/wording.hpp"

namespace commroof::report {
namespace {

std::string time_cell(const Point* point) {
  return point != nullptr ? format_number(point->time_us) : kUnknown;
}
std::string busbw_cell(const Point* point) {
  return point != nullptr ? cell(point->busbw_gbs, format_number) : kUnknown;
}

std::string describe_effect(const comparison::Stability::Effect& effect) {
  return fmt::format("{} (interval {} to {})", format_change(effect.change), format_change(effect.low),
                     format_change(effect.high));
}

std::string describe_load(const comparison::Stability& stability, const Run& run) {
  if (!run.repeats.front().cpu_busy_percent) return "The load on remote hosts was not recorded.";
  if (!stability.of_load)
    return fmt::format("The effect of other work on the machine could not be measured, because {}.",
                       stability.loaded_repeats == 0 ? "none was running" : "it ran during every repeat");
  return fmt::format("Other work on the machine {} the time: the {} beside it differed by {}.",
                     stability.of_load->is_real() ? "changes" : "was not shown to change",
                     counted(stability.loaded_repeats, "repeat"), describe_effect(*stability.of_load));
}

/// The table has a row for each shape and metric, and a column for each variant of each collective.
Table library_table(const std::vector<ArmGroup>& groups) {
  constexpr std::array<std::pair<const char*, Bytes>, 3> kMetrics{
      {{"µs at 1 KiB", kKiB}, {"busbw at 1 GiB", kGiB}, {"busbw at 4 GiB", 4 * kGiB}}};
  Table table{.columns = {long_title("nodes", "× GPUs", kLeft), {"metric", "", kLeft}}};
  std::map<std::tuple<int, int, std::size_t>, std::map<std::size_t, std::string>> cells;
  for (const ArmGroup& group : groups) {
    for (const SweepCurve* curve : group.curves) {
      const Table::Column column{label_value(*curve->run, kVariantLabel).value_or(""), group.collective};
      const auto same = std::ranges::find_if(table.columns, [&](const auto& other) {
        return other.title == column.title && other.unit == column.unit;
      });
      const auto place = static_cast<std::size_t>(same - table.columns.begin());
      if (place == table.columns.size()) table.columns.push_back(column);
      const int nodes =
          curve->run->medium == Medium::time_sliced_gpu ? 1 : std::max(curve->run->nodes.value_or(1), 1);
      for (std::size_t metric = 0; metric < kMetrics.size(); ++metric) {
        if (const Point* const point = point_near(*curve, kMetrics.at(metric).second))
          cells[{nodes, curve->run->ranks.value_or(0) / nodes, metric}][place] =
              metric == 0 ? time_cell(point) : busbw_cell(point);
      }
    }
  }
  for (const auto& [key, values] : cells) {
    const auto& [nodes, each, metric] = key;
    Strings& row =
        table.rows.emplace_back(Strings{fmt::format("{} × {}", nodes, each), kMetrics.at(metric).first});
    row.resize(table.columns.size(), kUnknown);
    for (const auto& [place, text] : values) row[place] = text;
  }
  return table;
}

Table transposed(const Table& table) {
  Table turned{.columns = {{"collective", "", kLeft}, {"library", "", kLeft}}};
  for (const Strings& row : table.rows) turned.add_column_group(row[0], {{row[1]}});
  for (std::size_t column = 2; column < table.columns.size(); ++column) {
    Strings& row = turned.rows.emplace_back(Strings{table.columns[column].unit, table.columns[column].title});
    for (const Strings& old : table.rows) row.push_back(old[column]);
  }
  return turned;
}

}  // namespace

void add_scaling_table(Document& document, const ArmGroup& group) {
  const bool has_links = group.curves.front()->run->medium == Medium::gpus;
  Table table{
      .caption = group.collective + ": each arm at its peak bandwidth",
      .columns = {{"arm", "", kLeft}, {"algorithm", "", kLeft}, {"busbw", "GB/s"}, {"algbw", "GB/s"}}};
  table.add_column_group(
      has_links ? "link traffic" : "traffic",
      {{"derived", "GB/s"}, {"NVLink", "GB/s"}, {"PCIe", "GB/s"}, long_title("of line", "rate")});
  for (const SweepCurve* curve : group.curves) {
    const Point& peak = curve->summary.peak.value();
    table.rows.push_back(
        {arm_of(*curve), cell(peak.choice.algorithm), busbw_cell(&peak), format_number(peak.algbw_gbs),
         cell(curve->summary.peak_link_gbs, format_number), cell(peak.counted_nvlink_gbs, format_number),
         cell(peak.counted_pcie_gbs, format_number),
         cell(analysis::share_of(curve->summary.peak_link_gbs, curve->budget), format_percent)});
  }
  document.add_filled(std::move(table));
  document.add(Paragraph{
      "The application gets algbw, and busbw is algbw times a factor that grows with the ranks. Traffic is "
      "derived from the algorithm, and any NVLink or PCIe figures are the GPUs' counters."});
}

void add_latency_tables(Document& document, const ArmGroup& group, const StudyRecord& record) {
  constexpr Bytes kTypical = 16 * kKiB;
  Table tails{.caption = group.collective + ": the latency of each arm",
              .columns = {{"arm", "", kLeft}, {"floor", "µs"}}};
  tails.add_column_group(
      "single operations of " + format_size(kTypical),
      {{"p50", "µs"}, {"p99", "µs"}, {"max", "µs"}, {"timer cost", "µs"}, {"enqueue", "µs"}});
  Table models{.caption = group.collective + ": the time of one operation among many back to back, in µs",
               .columns = {{"", "", kLeft}, {"size"}}};
  for (const NamedSize& named : record.named_sizes)
    models.rows.push_back({named.name, format_size(named.bytes)});
  for (const SweepCurve* curve : group.curves) {
    Strings& row =
        tails.rows.emplace_back(Strings{arm_of(*curve), cell(curve->summary.floor_us, format_number)});
    if (const Point* const point = point_near(*curve, kTypical); point != nullptr && point->single) {
      row.insert(row.end(), {format_number(point->single->p50_us), cell(point->single->p99_us, format_number),
                             format_number(point->single->max_us), format_number(point->single->cost_us),
                             cell(point->enqueue_us, format_number)});
    }
    row.resize(tails.columns.size(), kUnknown);
    // The name takes two lines, so that five arms fit in a terminal.
    const std::string arm = arm_of(*curve);
    const std::size_t comma = arm.find(", ");
    models.columns.push_back({arm.substr(0, comma), comma == std::string::npos ? "" : arm.substr(comma + 2)});
    for (std::size_t i = 0; i < models.rows.size(); ++i)
      models.rows[i].push_back(time_cell(point_near(*curve, record.named_sizes[i].bytes)));
  }
  document.add_filled(std::move(tails));
  document.add_filled(std::move(models));
}

void add_symmetric_table(Document& document, const ArmGroup& group) {
  Table table{.caption = group.collective + ": the arms, sorted by their latency floor",
              .columns = {{"arm", "", kLeft},
                          {"floor", "µs"},
                          {"peak busbw", "GB/s"},
                          long_title("symmetric kernels", "in NCCL's log")}};
  std::vector<const SweepCurve*> curves = group.curves;
  std::ranges::stable_sort(curves, {}, [](const SweepCurve* curve) { return curve->summary.floor_us; });
  Strings kernels;
  for (const SweepCurve* curve : curves) {
    std::size_t proven = 0;
    for (const Point& point : curve->points) {
      if (algorithm_of(point.choice) != AlgorithmKind::symmetric) continue;
      ++proven;
      add_unique(kernels, point.choice.algorithm.value());
    }
    table.rows.push_back(
        {arm_of(*curve), cell(curve->summary.floor_us, format_number),
         busbw_cell(&curve->summary.peak.value()),
         proven == 0 ? kUnknown : fmt::format("{} of {} sizes", proven, curve->points.size())});
  }
  document.add_filled(std::move(table));
  document.add(Paragraph{kernels.empty()
                             ? "NCCL's log shows no symmetric kernel."
                             : fmt::format("NCCL ran these symmetric kernels: {}.", join_in_prose(kernels))});
}

void add_stability(Document& document, const SweepCurve& curve) {
  const Run& run = *curve.run;
  const auto stability = comparison::stability_of(run);
  if (!stability) {
    document.add(Paragraph{"Stability cannot be judged from fewer than 3 repeats. Raise --repeats."});
    return;
  }
  Table repeats{.columns = {{"repeat"},
                            {"start", "s"},
                            long_title("time against", "the median"),
                            {"spikes"},
                            {"CPUs busy", "%"},
                            long_title("other GPU", "processes")},
                .folded_under = "Every repeat"};
  int spikes = 0;
  for (std::size_t i = 0; i < run.repeats.size(); ++i) {
    const Repeat& repeat = run.repeats[i];
    spikes += stability->spikes[i];
    repeats.rows.push_back({fmt::format("{}", i + 1),
                            fmt::format("{:.0f}", repeat.started_s - run.repeats.front().started_s),
                            format_change(stability->levels[i]), fmt::format("{}", stability->spikes[i]),
                            cell(repeat.cpu_busy_percent, format_number), cell(repeat.gpu_processes)});
    if (stability->spikes[i] > 0) repeats.mark_last_row_bad();
  }
  document.add(
      Paragraph{fmt::format("{}, {}: {} repeats, each in a process of its own, were spread over {} s.",
                            curve.collective, arm_of(curve), run.repeats.size(), repeats.rows.back()[1])});
  Strings facts{fmt::format("The time varies by {} between processes (one standard deviation).",
                            format_percent(stability->spread))};
  if (const auto& drift = stability->drift)
    facts.push_back(fmt::format("{}: the time changed by {} from the first repeat to the last.",
                                drift->is_real() ? "There is drift" : "No drift was shown",
                                describe_effect(*drift)));
  facts.push_back(stability->recurring.empty()
                      ? "No size has a recurring spike."
                      : fmt::format("Spikes recur at {}, which points to the library's algorithm there.",
                                    list_sizes(stability->recurring)));
  const bool follows_load = stability->of_load && stability->of_load->is_real();
  facts.push_back(spikes == 0
                      ? "There were no sporadic spikes of 25% or more."
                      : fmt::format("Sporadic spikes hit {} of {} points, at {}. The likely cause is {}.",
                                    spikes, run.repeats.size() * curve.points.size(),
                                    counted(stability->spiked.size(), "size"),
                                    follows_load ? "other load" : "launch jitter, not the library"));
  facts.push_back(describe_load(*stability, run));
  document.add(Bullets{std::move(facts)});
  document.add_filled(std::move(repeats));
}

void add_library_tables(Document& document, const std::vector<ArmGroup>& groups, bool in_full) {
  // A page has room for one collective's columns, and a terminal not even for those.
  std::vector<Table> tables;
  if (in_full) {
    for (const ArmGroup& group : groups) tables.push_back(library_table({group}));
  } else {
    tables.push_back(transposed(library_table(groups)));
  }
  tables.front().caption =
      groups.front().curves.front()->run->medium == Medium::time_sliced_gpu
          ? "The ranks time-sliced one GPU, so this shows only which libraries work, not how fast they are"
          : "busbw is in GB/s";
  for (Table& table : tables) document.add_filled(std::move(table));
}

}  // namespace commroof::report
