#include "report/report.hpp"

#include <algorithm>

#include "core/files.hpp"
#include "report/csv.hpp"
#include "report/curve_tables.hpp"
#include "report/machine_section.hpp"
#include "report/wording.hpp"

namespace commroof::report {
namespace {

std::string describe_checks(const Result& result) {
  std::uint64_t checked = 0;
  std::uint64_t wrong = 0;
  for (const Run& run : result.runs) {
    for (const Point& point : run.points) {
      checked += point.wrong ? 1U : 0U;
      wrong += point.wrong > 0U ? 1U : 0U;
    }
  }
  if (checked == 0) return "No result was verified.";
  return wrong == 0 ? textf("All {} results were verified.", checked)
                    : textf("{} of {} results were wrong.", wrong, checked);
}

std::string describe_budget(const analysis::LinkBudget& budget) {
  const std::string signalling =
      budget.signalling_gbs ? textf("{} signalling, ", format_number(*budget.signalling_gbs)) : "";
  return textf(
      "Link share is the peak's link traffic over the line rate of {} each way ({}; {}about {} attainable).",
      format_bandwidth(budget.line_gbs), budget.links, signalling, format_number(budget.attainable_gbs));
}

Document headline(const Result& result, const analysis::Findings& findings,
                  const std::vector<CurveGroup>& groups) {
  Document document{.title =
                        result.runs.empty() ? "Nothing was measured" : describe_setup(result.runs.front())};
  for (const analysis::Finding& finding : findings) document.add(finding);
  Strings remarks;
  if (Table table = headline_table(groups); !table.rows.empty()) {
    document.add(std::move(table));
    remarks.emplace_back("The fit is T = alpha + M/B, with its median error.");
    if (const auto& budget = groups.front().curves.front().budget)
      remarks.push_back(describe_budget(*budget));
  }
  remarks.push_back(describe_checks(result));
  document.add(Paragraph{join(remarks, " ")});
  return document;
}

void add_collective_section(Document& document, const CurveGroup& group) {
  document.add(Heading{group.name});
  Bullets summaries;
  for (const Curve& curve : group.curves) {
    if (curve.summary.peak) summaries.items.push_back(describe_curve(curve));
  }
  // A run without a summary has timings that mean nothing, and a chart would lend them weight.
  if (!summaries.items.empty()) {
    document.add(std::move(summaries));
    document.add(bandwidth_chart(group));
    if (auto latency = latency_chart(group)) document.add(std::move(*latency));
  }
  for (const Curve& curve : group.curves) {
    for (const Placement placement : kPlacements) {
      if (Table table = points_table(curve, placement); !table.rows.empty()) document.add(std::move(table));
    }
  }
}

void add_method_section(Document& document, const Result& result, Bytes floor_limit) {
  document.add(Heading{"How to read this"});
  document.add(Bullets{{
      "Time is per operation, with operations queued back to back as in nccl-tests. It is the median over "
      "batches, "
      "each as long as its slowest rank took. Its 95% interval, the band in the charts, holds within one "
      "process: "
      "another run can differ by more.",
      textf("The floor is the median time of the sizes up to {}. Summaries and charts use the out-of-place "
            "figures.",
            format_size(floor_limit)),
      "algbw is size over time. busbw is algbw times nccl-tests' factor for the collective: a convention, "
      "which equals "
      "the traffic on a link only for the Ring algorithm with the Simple protocol. GB/s is 10^9 bytes a "
      "second.",
      "Link traffic is what one GPU sends or receives, whichever is more. It is derived from the algorithm "
      "and protocol "
      "that NCCL logged in a separate, untimed pass; it is not counted. Between ranks that share a GPU the "
      "same "
      "traffic stays in the GPU's memory.",
      "The fit T = alpha + M/B minimises the relative error over all sizes. B is an algbw.",
  }});
  if (result.command) {
    document.add(Paragraph{textf("Measured by {} in {:.0f} s: {}", result.created_by.value_or("commroof"),
                                 result.wall_time_s.value_or(0), *result.command)});
  }
}

}  // namespace

Document build_summary(const Result& result, const analysis::Findings& findings, Bytes floor_limit) {
  return headline(result, findings, group_curves(result, floor_limit));
}

Document build_report(const Result& result, const analysis::Findings& findings, Bytes floor_limit) {
  const std::vector<CurveGroup> groups = group_curves(result, floor_limit);
  Document document = headline(result, findings, groups);
  for (const CurveGroup& group : groups) add_collective_section(document, group);
  add_machine_section(document, result);
  add_method_section(document, result, floor_limit);
  return document;
}

void write_report_files(const std::string& folder, const Result& result, const Document& report) {
  write_file_atomically(folder + "/result.csv", render_csv(result));
  for (const Block& block : report.blocks) {
    if (const auto* chart = std::get_if<Chart>(&block)) {
      make_writable_folder(folder + "/charts");
      write_file_atomically(folder + "/" + chart_path(*chart), render_svg(*chart));
    }
  }
  write_file_atomically(folder + "/report.md", render_markdown(report));
  write_file_atomically(folder + "/report.html", render_html(report));
}

}  // namespace commroof::report
