#include "report/sweeps/curve_tables.hpp"

#include "analysis/traffic.hpp"
#include "report/wording.hpp"

namespace commroof::report {
namespace {

using analysis::CostModel;

std::string describe_peak(const SweepCurve& curve) {
  const Point& peak = curve.summary.peak.value();
  const std::string bandwidth = peak.busbw_gbs
                                    ? fmt::format("busbw {} (algbw {})", format_bandwidth(*peak.busbw_gbs),
                                                  format_number(peak.algbw_gbs))
                                    : "algbw " + format_bandwidth(peak.algbw_gbs);
  std::string text = fmt::format("peak {} at {}", bandwidth, format_size(peak.bytes));
  if (peak.choice.algorithm) text += " with " + describe_choice(peak.choice);
  if (curve.summary.peak_link_gbs && curve.run->medium == Medium::gpus) {
    text += ", which puts " + format_bandwidth(*curve.summary.peak_link_gbs) +
            (curve.run->nodes > 1 ? " on a node's NICs" : " on a GPU's links");
  }
  if (const auto share = analysis::share_of(curve.summary.peak_link_gbs, curve.budget)) {
    text += fmt::format(", {} of their line rate", format_percent(*share));
  }
  return text;
}

std::string describe_fit(const CostModel& fit) {
  return fmt::format("The fit T = {} + M / ({}) has a median error of {}, and is off by {} at worst ({})",
                     format_time(fit.alpha_us), format_bandwidth(fit.algbw_gbs),
                     format_percent(fit.median_error), format_percent(fit.worst_error),
                     format_size(fit.worst_bytes));
}

std::string describe_check(std::uint64_t wrong) { return wrong == 0 ? "ok" : fmt::format("{} wrong", wrong); }

}  // namespace

Table headline_table(const std::vector<CurveGroup>& groups) {
  Table table{.columns = {{"collective", "", kLeft},
                          {"run", "", kLeft},
                          {"floor", "µs"},
                          {"peak busbw", "GB/s"},
                          {"peak algbw", "GB/s"},
                          long_title("link", "share"),
                          long_title("half", "peak at"),
                          {"alpha", "µs"},
                          {"B", "GB/s"},
                          long_title("fit", "error")}};
  for (const CurveGroup& group : groups) {
    for (std::size_t i = 0; i < group.curves.size(); ++i) {
      const SweepCurve& curve = *group.curves[i];
      const analysis::Summary& summary = curve.summary;
      if (!summary.peak) continue;
      table.rows.push_back(
          {group.collective, group.labels[i], cell(summary.floor_us, format_number),
           cell(summary.peak->busbw_gbs, format_number),
           summary.peak->busbw_gbs ? kUnknown : format_number(summary.peak->algbw_gbs),
           cell(analysis::share_of(summary.peak_link_gbs, curve.budget), format_percent),
           cell(summary.half_peak_bytes, format_size),
           cell(summary.fit, [](const CostModel& fit) { return format_number(fit.alpha_us); }),
           cell(summary.fit, [](const CostModel& fit) { return format_number(fit.algbw_gbs); }),
           cell(summary.fit, [](const CostModel& fit) { return format_percent(fit.median_error); })});
    }
  }
  table.drop_empty_columns();
  return table;
}

Table points_table(const SweepCurve& curve, const std::string& label, Placement placement) {
  const Run& run = *curve.run;
  Table table{.columns = {{"size"},
                          {"time", "µs"},
                          {"95% interval", "µs"},
                          {"samples"},
                          {"algbw", "GB/s"},
                          {"busbw", "GB/s"},
                          {run.medium == Medium::gpus ? "link" : "traffic", "GB/s"},
                          {"NVLink counted", "GB/s"},
                          {"PCIe counted", "GB/s"},
                          {"algorithm", "", kLeft},
                          {"protocol", "", kLeft},
                          {"channels"},
                          {"check"}},
              .folded_under = fmt::format("Every size: {}, {}", label, in_prose(placement))};
  const auto time = [](double us) { return fmt::format("{:.{}f}", us, us < 100 ? 2 : 1); };
  for (const Point& point : run.points) {
    constexpr std::size_t kMaxRows = 300;
    if (point.placement != placement) continue;
    if (table.rows.size() == kMaxRows) {
      table.caption = fmt::format("The first {} rows; result.csv has all.", kMaxRows);
      break;
    }
    const bool has_interval = point.time_low_us && point.time_high_us;
    table.rows.push_back(
        {format_size(point.bytes), time(point.time_us),
         has_interval ? fmt::format("{} to {}", time(*point.time_low_us), time(*point.time_high_us))
                      : kUnknown,
         cell(point.samples), format_number(point.algbw_gbs), cell(point.busbw_gbs, format_number),
         cell(analysis::link_gbs(run, point), format_number), cell(point.counted_nvlink_gbs, format_number),
         cell(point.counted_pcie_gbs, format_number), cell(point.choice.algorithm),
         cell(point.choice.protocol), cell(point.choice.channels),
         point.max_error ? fmt::format("error {:g}", *point.max_error) : cell(point.wrong, describe_check)});
  }
  table.drop_empty_columns();
  return table;
}

std::string describe_curve(const SweepCurve& curve, const std::string& label) {
  const analysis::Summary& summary = curve.summary;
  Strings parts;
  if (summary.floor_us) parts.push_back("floor " + format_time(*summary.floor_us));
  parts.push_back(describe_peak(curve));
  if (summary.half_peak_bytes)
    parts.push_back("half of the peak from " + format_size(*summary.half_peak_bytes));
  return fmt::format("{}: {}.{}", label, join(parts, "; "),
                     summary.fit ? " " + describe_fit(*summary.fit) + "." : "");
}

}  // namespace commroof::report
