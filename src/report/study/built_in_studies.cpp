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

void answer_scaling(Document& document, const ArmGroup& group) {
  const bool has_links = group.curves.front()->run->medium == Medium::gpus;
  Table table{.caption = group.collective + " at its peak, in GB/s",
              .columns = {{"arm", "", kLeft},
                          {"ran", "", kLeft},
                          {"busbw", "GB/s"},
                          {"algbw", "GB/s"},
                          {has_links ? "link" : "traffic", "derived"},
                          {"NVLink", "counted"},
                          {"PCIe", "counted"},
                          long_title("link", "share")}};
  for (const SweepCurve* curve : group.curves) {
    const Point& peak = curve->summary.peak.value();
    table.rows.push_back(
        {arm_of(*curve), cell(peak.choice.algorithm), busbw_cell(&peak), format_number(peak.algbw_gbs),
         cell(curve->summary.peak_link_gbs, format_number), cell(peak.counted_nvlink_gbs, format_number),
         cell(peak.counted_pcie_gbs, format_number),
         cell(analysis::share_of(curve->summary.peak_link_gbs, curve->budget), format_percent)});
  }
  document.add_filled(std::move(table));
  document.add(
      Paragraph{"busbw is algbw times a factor that grows with the ranks. The application gets algbw, and "
                "the links carry what "
                "the algorithm sends."});
}

void answer_latency(Document& document, const ArmGroup& group, const StudyRecord& record) {
  constexpr Bytes kTypical = 16 * kKiB;
  Table tails{.caption = fmt::format("{}: the floor, and single operations of {} where they were timed",
                                     group.collective, format_size(kTypical)),
              .columns = {{"arm", "", kLeft},
                          {"floor", "µs"},
                          {"p50", "µs"},
                          {"p99", "µs"},
                          {"max", "µs"},
                          {"cost of timing", "µs"},
                          {"enqueue", "µs"}}};
  Table models{.caption = "Pipelined time at named sizes, in µs", .columns = {{"", "", kLeft}, {"size"}}};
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
    // On two lines, so that five arms fit in a terminal.
    const std::string arm = arm_of(*curve);
    const std::size_t comma = arm.find(", ");
    models.columns.push_back({arm.substr(0, comma), comma == std::string::npos ? "" : arm.substr(comma + 2)});
    for (std::size_t i = 0; i < models.rows.size(); ++i)
      models.rows[i].push_back(time_cell(point_near(*curve, record.named_sizes[i].bytes)));
  }
  document.add_filled(std::move(tails));
  document.add_filled(std::move(models));
}

void answer_symmetric(Document& document, const ArmGroup& group) {
  Table table{.caption = group.collective + ", from the lowest floor up",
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
                             ? "No symmetric kernel is known to have run."
                             : fmt::format("The symmetric kernels that ran: {}.", join_in_prose(kernels))});
}

std::string describe_effect(const comparison::Stability::Effect& effect) {
  return fmt::format("{} (interval {} to {})", format_change(effect.change), format_change(effect.low),
                     format_change(effect.high));
}

std::string describe_load(const comparison::Stability& stability, const Run& run) {
  if (!run.repeats.front().cpu_busy_percent) return "Load: that of other hosts was not recorded.";
  if (!stability.of_load)
    return fmt::format("Load: {} repeat ran beside other work, so its effect was not seen.",
                       stability.loaded_repeats == 0 ? "no" : "every");
  return fmt::format("Load: the times {} follow it; the {} beside other work differ by {}.",
                     stability.of_load->is_real() ? "do" : "were not shown to",
                     counted(static_cast<std::uint64_t>(stability.loaded_repeats), "repeat"),
                     describe_effect(*stability.of_load));
}

void answer_stability(Document& document, const SweepCurve& curve) {
  const Run& run = *curve.run;
  const auto stability = comparison::stability_of(run);
  if (!stability) {
    document.add(Paragraph{"Stability needs at least three repeats."});
    return;
  }
  Table repeats{.columns = {{"repeat"},
                            {"start", "s"},
                            long_title("time against", "the usual"),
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
  }
  document.add(Paragraph{fmt::format("{}, {}: {} processes over {} s.", curve.collective, arm_of(curve),
                                     run.repeats.size(), repeats.rows.back()[1])});
  Bullets answers{{fmt::format("Between processes the time varies by {} (one standard deviation).",
                               format_percent(stability->spread))}};
  if (const auto& drift = stability->drift)
    answers.items.push_back(fmt::format("Drift: {}; from first to last, {}.",
                                        drift->is_real() ? "yes" : "none shown", describe_effect(*drift)));
  answers.items.push_back(stability->recurring.empty()
                              ? "Spikes that recur at a size: none."
                              : fmt::format("Spikes recur at {}, which points at the library's choice there.",
                                            list_sizes(stability->recurring)));
  answers.items.push_back(
      spikes == 0
          ? "Spikes that come and go: none of 25% or more."
          : fmt::format("Spikes that come and go: {} of {} points, at {}. That points at {}.", spikes,
                        run.repeats.size() * curve.points.size(), counted(stability->spiked.size(), "size"),
                        stability->of_load && stability->of_load->is_real()
                            ? "the other work"
                            : "launch jitter, not the library"));
  answers.items.push_back(describe_load(*stability, run));
  document.add(std::move(answers));
  document.add_filled(std::move(repeats));
}

/// Rows of nodes x GPUs and a metric; a column for each variant of each collective.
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
  for (const Strings& row : table.rows) turned.columns.push_back({row[1], row[0]});
  for (std::size_t column = 2; column < table.columns.size(); ++column) {
    Strings& row = turned.rows.emplace_back(Strings{table.columns[column].unit, table.columns[column].title});
    for (const Strings& old : table.rows) row.push_back(old[column]);
  }
  return turned;
}

void answer_libraries(Document& document, const StudyView& study) {
  // A page has room for one collective's columns, and a terminal not even for those.
  std::vector<Table> tables;
  if (study.in_full) {
    for (const ArmGroup& group : study.groups) tables.push_back(library_table({group}));
  } else {
    tables.push_back(transposed(library_table(study.groups)));
  }
  tables.front().caption =
      study.groups.front().curves.front()->run->medium == Medium::time_sliced_gpu
          ? "Time-sliced: these show which libraries work and verify, and their times are the "
            "GPU's time slices"
          : "In place, but for alltoall, which has no such form; busbw in GB/s";
  for (Table& table : tables) document.add_filled(std::move(table));
}

}  // namespace

void answer_question(Document& document, const StudyView& study) {
  const StudyKind kind = study.record.kind;
  if (kind == StudyKind::libraries) answer_libraries(document, study);
  for (const ArmGroup& group : study.groups) {
    if (!std::ranges::all_of(group.curves,
                             [](const SweepCurve* curve) { return curve->summary.peak.has_value(); }))
      continue;
    if (kind == StudyKind::algorithms) answer_algorithms(document, group);
    if (kind == StudyKind::scaling) answer_scaling(document, group);
    if (kind == StudyKind::latency) answer_latency(document, group, study.record);
    if (kind == StudyKind::symmetric) answer_symmetric(document, group);
    answer_backends(document, group);
    for (const SweepCurve* curve : group.curves) {
      if (kind == StudyKind::stability) answer_stability(document, *curve);
    }
  }
}

}  // namespace commroof::report
