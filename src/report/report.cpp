#include "report/report.hpp"

#include <algorithm>

#include "diagnosis/verdict.hpp"
#include "report/decode/ceiling_section.hpp"
#include "report/export/csv.hpp"
#include "report/headline.hpp"
#include "report/machine_section.hpp"
#include "report/sweeps/curve_tables.hpp"
#include "report/sweeps/log_section.hpp"
#include "report/sweeps/rank_section.hpp"
#include "report/sweeps/side_by_side.hpp"
#include "report/wording.hpp"
#include "result/parts.hpp"
#include "util/files.hpp"

namespace commroof::report {
namespace {

void add_curves(Document& document, const CurveGroup& all, const std::string& name) {
  const CurveGroup group = thin_out(all, kMaxCurvesInChart);
  if (!group.family.empty()) document.add(Paragraph{"In " + group.family + ":"});
  if (group.curves.size() < all.curves.size()) {
    document.add(Paragraph{fmt::format("These are {} of {} runs, spread from the slowest to the fastest.",
                                       group.curves.size(), all.curves.size())});
  }
  Bullets summaries;
  for (std::size_t i = 0; i < group.curves.size(); ++i) {
    if (group.curves[i]->summary.peak)
      summaries.items.push_back(describe_curve(*group.curves[i], group.labels[i]));
  }
  // A run without a summary has timings that mean nothing, and a chart would lend them weight.
  if (!summaries.items.empty()) {
    document.add(std::move(summaries));
    if (std::ranges::any_of(group.curves, [](const SweepCurve* curve) { return curve->points.size() > 1; })) {
      document.add(bandwidth_chart(group, name));
      if (auto latency = latency_chart(group, name)) document.add(std::move(*latency));
    }
  }
  constexpr std::size_t kMaxCurvesInBothPlacements = 4;
  for (std::size_t i = 0; i < group.curves.size(); ++i) {
    for (const Placement placement : kPlacements) {
      if (group.curves.size() > kMaxCurvesInBothPlacements &&
          placement != group.curves[i]->points.front().placement)
        continue;
      if (Table table = points_table(*group.curves[i], group.labels[i], placement); !table.rows.empty())
        document.add(std::move(table));
    }
  }
}

void add_collective_sections(Document& document, const std::vector<CurveGroup>& groups) {
  constexpr int kMaxGroupsShown = 10;
  Strings collectives;
  for (const CurveGroup& group : groups) add_unique(collectives, group.collective);
  for (const std::string& collective : collectives) {
    document.add(Heading{collective});
    int shown = 0;
    for (const CurveGroup& group : groups) {
      if (group.collective != collective || ++shown > kMaxGroupsShown) continue;
      add_curves(document, group, shown == 1 ? collective : fmt::format("{}-{}", collective, shown));
    }
    if (shown > kMaxGroupsShown)
      document.add(Paragraph{fmt::format("{} more sets of runs are not charted; result.csv has them.",
                                         shown - kMaxGroupsShown)});
  }
}

Bullets method_of(const Result& result, Bytes floor_limit) {
  Bullets method;
  const auto has_intervals = [](const Run& run) {
    return !run.points.empty() && run.points.front().time_low_us && run.repeats.empty();
  };
  if (std::ranges::any_of(result.runs, has_intervals)) {
    method.items.emplace_back(
        "A time with an interval is the median over batches of operations queued back to back, each batch as "
        "long as its slowest rank took. The 95% interval, the band in the charts, holds within one process: "
        "another run can differ by more.");
  }
  if (std::ranges::any_of(result.runs, [](const Run& run) { return !run.repeats.empty(); })) {
    method.items.emplace_back(
        "A study's time is the median over its processes, each of which gave the time of operations queued "
        "back to back. From six processes on it has a 95% interval, the band in the charts.");
  }
  const auto is_mean = [&](const Run& run) {
    return !run.points.empty() && !has_intervals(run) && !label_value(run, kPairLabel) && run.repeats.empty();
  };
  if (std::ranges::any_of(result.runs, is_mean)) {
    method.items.emplace_back(
        "A time without an interval is as its tool printed it: a mean over operations, with no spread "
        "known.");
  }
  method.items.insert(
      method.items.end(),
      {fmt::format(
           "The floor is the median time of the sizes up to {}. Summaries and charts use the out-of-place "
           "figures where there are any.",
           format_size(floor_limit)),
       "algbw is size over time. busbw is algbw times nccl-tests' factor for the collective: a convention, "
       "which equals the traffic on a link only for the Ring algorithm with the Simple protocol. GB/s is "
       "10^9 bytes a second.",
       "Link traffic is what one GPU sends or receives, whichever is more; across nodes, what one node does. "
       "It is derived from the algorithm and protocol that NCCL logged, not counted. Between ranks that "
       "share a GPU the same traffic stays in the GPU's memory.",
       "The fit T = alpha + M/B minimises the relative error over all sizes. B is an algbw."});
  return method;
}

void add_method_section(Document& document, const Result& result, Bytes floor_limit) {
  if (main_part(result) != ResultPart::serving) {
    document.add(Heading{"How to read this"});
    document.add(method_of(result, floor_limit));
  }
  if (result.command) {
    document.add(
        Paragraph{fmt::format("Measured by {} in {:.0f} s: {}", result.created_by.value_or("commroof"),
                              result.wall_time_s.value_or(0), *result.command)});
  }
}

}  // namespace

Document build_diagnosis(const diagnosis::Findings& findings) {
  Document document{.title = "Verdict: " + diagnosis::verdict_of(findings).text};
  for (const diagnosis::Finding& finding : findings) document.add(callout_of(finding));
  return document;
}

Document build_summary(const Result& result, const diagnosis::Findings& findings) {
  Document document =
      headline(result, findings, curves_of(result, analysis::kDefaultFloorLimit), Detail::brief);
  if (!result.study && !result.tune) add_ceilings_in_brief(document, result);
  return document;
}

Document build_overview(const Result& result, const diagnosis::Findings& findings, Bytes floor_limit) {
  const std::vector<SweepCurve> curves = curves_of(result, floor_limit);
  Document document = headline(result, findings, curves, Detail::brief);
  add_comparisons(document, group_by_family(curves));
  add_log_section(document, result);
  return document;
}

Document build_report(const Result& result, const diagnosis::Findings& findings, Bytes floor_limit) {
  const std::vector<SweepCurve> curves = curves_of(result, floor_limit);
  Document document = headline(result, findings, curves, Detail::full);
  // Among many runs the comparisons are the story; among few, the charts are.
  const bool many = curves.size() > kMaxCurvesInChart;
  if (many) add_comparisons(document, group_by_family(curves));
  add_collective_sections(document, group_for_charts(curves));
  if (!many) add_comparisons(document, group_by_family(curves));
  add_ceiling_section(document, result);
  add_tail_section(document, group_for_charts(curves));
  add_rank_section(document, group_for_charts(curves));
  if (std::ranges::any_of(findings, is_background)) document.add(Heading{"Basis of the verdict"});
  for (const diagnosis::Finding& finding : findings) {
    if (is_background(finding)) document.add(callout_of(finding));
  }
  add_machine_section(document, result);
  add_log_section(document, result);
  add_method_section(document, result, floor_limit);
  return document;
}

void write_document(const std::string& folder, const std::string& name, const Document& report) {
  const auto write_figure = [&]<class Content>(const Content& content) {
    if constexpr (Figure<Content>) {
      make_writable_folder(folder + "/charts");
      write_file_atomically(folder + "/" + chart_path(content), render_svg(content));
    }
  };
  for (const Block& block : report.blocks) std::visit(write_figure, block);
  // The HTML first, since the Markdown is known as commroof's only by the HTML beside it.
  write_file_atomically(fmt::format("{}/{}.html", folder, name), render_html(report));
  write_file_atomically(fmt::format("{}/{}.md", folder, name), render_markdown(report));
}

Strings document_paths(const std::string& folder, const std::string& name, const Document& report) {
  Strings paths{fmt::format("{}/{}.md", folder, name), fmt::format("{}/{}.html", folder, name)};
  const auto add_figure = [&]<class Content>(const Content& content) {
    if constexpr (Figure<Content>) paths.push_back(folder + "/" + chart_path(content));
  };
  for (const Block& block : report.blocks) std::visit(add_figure, block);
  return paths;
}

void write_report_files(const std::string& folder, const Result& result, const Document& report) {
  write_file_atomically(folder + "/result.csv", render_csv(result));
  write_document(folder, "report", report);
}

}  // namespace commroof::report
