#include <algorithm>

#include "analysis/link_traffic.hpp"
#include "report/sweeps/sections.hpp"
#include "report/wording.hpp"
#include "util/regex.hpp"

namespace commroof::report {
namespace {

/// The cells are those of the columns in every_size_table().
Strings point_cells(const Run& run, const Point& point) {
  const auto time = [](double us) { return fmt::format("{:.{}f}", us, us < 100 ? 2 : 1); };
  const auto check = [](std::uint64_t wrong) { return wrong == 0 ? "ok" : fmt::format("{} wrong", wrong); };
  const bool has_interval = point.time_low_us && point.time_high_us;
  return {
      time(point.time_us),
      has_interval ? fmt::format("{} to {}", time(*point.time_low_us), time(*point.time_high_us)) : kUnknown,
      cell(point.samples),
      format_number(point.algbw_gbs),
      cell(point.busbw_gbs, format_number),
      cell(analysis::link_gbs(run, point), format_number),
      cell(point.counted_nvlink_gbs, format_number),
      cell(point.counted_pcie_gbs, format_number),
      describe_choice(point.choice),
      cell(point.choice.channels),
      point.max_error ? fmt::format("error {:g}", *point.max_error) : cell(point.wrong, check)};
}

/// As in nccl-tests' table, one row has both placements of a size.
Table every_size_table(const SweepCurve& curve, const std::string& label) {
  constexpr std::size_t kMaxRows = 300;
  const std::vector<Table::Column> columns{
      {"time", "µs"},
      {"95% interval", "µs"},
      {"samples"},
      {"algbw", "GB/s"},
      {"busbw", "GB/s"},
      {curve.run->medium == Medium::gpus ? "link traffic" : "traffic", "GB/s"},
      {"NVLink counter", "GB/s"},
      {"PCIe counter", "GB/s"},
      {"algorithm", "", kLeft},
      {"channels"},
      {"check"}};
  Table table{.columns = {{"size"}}, .folded_under = "Every size: " + label};
  for (const Placement placement : kPlacements) {
    const std::size_t first = table.columns.size();
    table.add_column_group(std::string(in_prose(placement)), columns);
    for (Strings& row : table.rows) row.resize(table.columns.size());
    for (const Point& point : curve.run->points) {
      if (point.placement != placement) continue;
      const std::string size = format_size(point.bytes);
      auto row = std::ranges::find_if(
          table.rows, [&](const Strings& cells) { return cells[0] == size && cells[first].empty(); });
      if (row == table.rows.end() && table.rows.size() == kMaxRows) {
        table.caption = fmt::format("These are the first {} rows; result.csv has all.", kMaxRows);
        break;
      }
      if (row == table.rows.end()) row = table.rows.insert(row, Strings(table.columns.size()));
      row->front() = size;
      std::ranges::move(point_cells(*curve.run, point), &row->at(first));
      if (const auto problem = curve.problems.of_size.find(point.bytes);
          problem != curve.problems.of_size.end())
        table.bad_rows[static_cast<std::size_t>(row - table.rows.begin())] = problem->second;
    }
  }
  return table;
}

void add_curves(Document& document, const CurveGroup& all, const std::string& name) {
  const CurveGroup group = select_curves(all, kMaxCurvesInChart);
  if (!group.family.empty()) document.add(Paragraph{"These runs are from " + group.family + "."});
  if (group.curves.size() < all.curves.size()) {
    document.add(
        Paragraph{fmt::format("The charts show {} of the {} runs: first any with a problem, and then a "
                              "spread from the slowest to the fastest.",
                              group.curves.size(), all.curves.size())});
  }
  // A run without a summary has times that mean nothing, and a chart would lend them weight.
  if (Table summaries = summary_table({group}, true); !summaries.rows.empty()) {
    if (std::ranges::any_of(group.curves, [](const SweepCurve* curve) { return curve->points.size() > 1; })) {
      document.add(bandwidth_chart(group, name));
      if (auto latency = latency_chart(group, name)) document.add(std::move(*latency));
    }
    summaries.folded_under = "The peak and the fit in detail";
    document.add(std::move(summaries));
  }
  for (std::size_t i = 0; i < group.curves.size(); ++i)
    document.add_filled(every_size_table(*group.curves[i], group.labels[i]));
}

}  // namespace

void add_collective_sections(Document& document, const std::vector<CurveGroup>& groups) {
  constexpr int kMaxGroupsShown = 10;
  Strings collectives;
  for (const CurveGroup& group : groups) add_unique(collectives, group.collective);
  for (const std::string& collective : collectives) {
    document.add(Heading{collective});
    // The heading can be "all_reduce with RMSNorm (hidden 8192)", and a Markdown link cannot have spaces.
    static const Regex kNotInFileName(R"(\W+)");
    std::string file = kNotInFileName.replace_all(collective, "-");
    if (file.ends_with('-')) file.pop_back();
    int shown = 0;
    for (const CurveGroup& group : groups) {
      if (group.collective != collective || ++shown > kMaxGroupsShown) continue;
      add_curves(document, group, shown == 1 ? file : fmt::format("{}-{}", file, shown));
    }
    if (shown > kMaxGroupsShown)
      document.add(Paragraph{fmt::format("{} more sets of runs are not charted; result.csv has them.",
                                         shown - kMaxGroupsShown)});
  }
}

}  // namespace commroof::report
