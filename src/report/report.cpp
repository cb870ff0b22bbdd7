#include "report/report.hpp"

#include <algorithm>
#include <stdexcept>

#include "diagnosis/verdict.hpp"
#include "report/decode/ceiling_section.hpp"
#include "report/export/csv.hpp"
#include "report/host_section.hpp"
#include "report/job_section.hpp"
#include "report/link_section.hpp"
#include "report/machine_section.hpp"
#include "report/self_test_section.hpp"
#include "report/serving_section.hpp"
#include "report/study/study_section.hpp"
#include "report/sweeps/sections.hpp"
#include "report/traces/idle_section.hpp"
#include "report/traces/trace_section.hpp"
#include "report/tune/tune_section.hpp"
#include "report/wording.hpp"
#include "result/parts.hpp"
#include "util/files.hpp"

namespace commroof::report {
namespace {

enum class ReportLength : std::uint8_t { summary, overview, full };

struct ReportInput {
  const Result& result;
  const diagnosis::Findings& findings;
  std::vector<SweepCurve> curves;
  ReportLength length;
  bool has_host_table = false;

  [[nodiscard]] bool in_full() const { return length == ReportLength::full; }
};

/// Information about particular runs need not be read before their figures.
bool is_background(const diagnosis::Finding& finding) {
  return finding.level == diagnosis::Level::info && !finding.evidence.empty() &&
         !has_flag(finding.id, diagnosis::kNamesAWall);
}

/// Information shrinks to its message, and a problem keeps its first evidence.
Callout brief_callout_of(diagnosis::Finding finding) {
  const bool info = finding.level == diagnosis::Level::info;
  finding.evidence.resize(std::min<std::size_t>(finding.evidence.size(), info ? 0 : 1));
  if (info && !has_flag(finding.id, diagnosis::kKeepsRemedyInBrief)) finding.remedy.reset();
  if (info) finding.expected.reset();
  finding.confirm.reset();
  return callout_of(finding);
}

Banner banner_of(const diagnosis::Verdict& verdict) {
  constexpr std::array kToneByKind{Banner::Tone::good, Banner::Tone::bad, Banner::Tone::unknown};
  return {kToneByKind.at(static_cast<std::size_t>(verdict.kind)), "Verdict: " + verdict.text};
}

void add_measurements(Document& document, const ReportInput& input) {
  // In a large fleet, a selection of the runs would only repeat the table of hosts.
  if (!input.has_host_table || input.curves.size() <= kMaxRunsListed)
    add_summary_section(document, input.result, input.curves, input.in_full());
  add_serving_section(document, input.result);
  add_link_section(document, input.result, input.in_full());
  for (const diagnosis::Finding& finding : input.findings) {
    // A full report has a section for the background, and the verdict has said what is as expected.
    if (!input.in_full() && is_background(finding) && finding.id != diagnosis::FindingId::as_expected)
      document.add(brief_callout_of(finding));
  }
  if (input.length == ReportLength::summary) add_ceilings_in_brief(document, input.result);
}

/// What the traces lack comes after their charts, so that those are on the first screen.
bool is_remark_on_traces(const Result& result, const diagnosis::Finding& finding) {
  return !result.jobs.empty() && finding.level == diagnosis::Level::info && !is_background(finding) &&
         !finding.headline;
}

void add_traces(Document& document, const ReportInput& input) {
  const Result& result = input.result;
  add_trace_sections(document, result, input.in_full());
  for (const diagnosis::Finding& finding : input.findings) {
    if (is_remark_on_traces(result, finding)) document.add(callout_of(finding));
  }
  add_job_section(document, result);
  add_measurements(document, input);
}

/// How a report opens if its result is mainly about this part.
struct PartReport {
  ResultPart part;
  /// The arms of an experiment are not meant to be normal.
  bool has_verdict;
  std::string (*title)(const Result&);
  void (*add_sections)(Document&, const ReportInput&);
};

constexpr std::array kPartReports{
    PartReport{ResultPart::sweeps, true, describe_runs, add_measurements},
    PartReport{ResultPart::job_evidence, true, describe_job_evidence,
               [](Document& document, const ReportInput& input) { add_job_section(document, input.result); }},
    PartReport{ResultPart::traced_jobs, true, describe_traced_jobs, add_traces},
    PartReport{ResultPart::serving, true, describe_servers, add_measurements},
    PartReport{ResultPart::link_tests, true, describe_link_tests, add_measurements},
    PartReport{ResultPart::self_tests, true, describe_self_tests,
               [](Document& document, const ReportInput& input) {
                 add_self_test_section(document, input.result);
                 if (input.length != ReportLength::summary) add_measurements(document, input);
               }},
    PartReport{ResultPart::study, false,
               [](const Result& result) {
                 return fmt::format("Study {}: {}", result.study->name, describe_runs(result));
               },
               [](Document& document, const ReportInput& input) {
                 add_study_section(document, input.result, input.curves, input.in_full());
                 document.add_paragraph(describe_checks(input.result));
               }},
    PartReport{ResultPart::tune, false,
               [](const Result& result) { return "Tuning: " + describe_runs(result); },
               [](Document& document, const ReportInput& input) {
                 add_tune_section(document, input.result, input.in_full());
                 document.add_paragraph(describe_checks(input.result));
               }},
};

Document start_report(ReportInput input) {
  const auto* const part = std::ranges::find(
      kPartReports, main_part(input.result).value_or(ResultPart::sweeps), &PartReport::part);
  if (part == kPartReports.end()) throw std::logic_error("A part of the result has no row in kPartReports.");
  Document document{.title = part->title(input.result)};
  if (part->has_verdict) document.add(banner_of(diagnosis::verdict_of(input.findings)));
  add_idle_section(document, input.result, input.in_full());
  input.has_host_table = add_host_section(document, input.result, input.findings, input.in_full());
  for (const diagnosis::Finding& finding : input.findings) {
    const bool is_about_a_job = part->part == ResultPart::job_evidence;
    if (part->part == ResultPart::traced_jobs && is_remark_on_traces(input.result, finding)) continue;
    if (!is_background(finding) || (is_about_a_job && !input.in_full()))
      document.add(input.in_full() || is_about_a_job ? callout_of(finding) : brief_callout_of(finding));
  }
  part->add_sections(document, input);
  return document;
}

/// Calls `visit(path, chart)` for each chart.
void for_each_chart(const std::string& folder, const Document& report, const auto& visit) {
  const auto if_drawn = [&]<class Content>(const Content& content) {
    if constexpr (Drawable<Content>) visit(folder + "/" + chart_path(content), content);
  };
  for (const Block& block : report.blocks) std::visit(if_drawn, block);
}

}  // namespace

Document build_diagnosis(const Result& result, const diagnosis::Findings& findings) {
  Document document{.blocks = {banner_of(diagnosis::verdict_of(findings))}};
  add_idle_section(document, result, false);
  add_host_section(document, result, findings, false);
  for (const diagnosis::Finding& finding : findings) document.add(callout_of(finding));
  add_self_test_section(document, result);
  add_gains_section(document, result);
  return document;
}

Document build_summary(const Result& result, const diagnosis::Findings& findings) {
  return start_report(
      {result, findings, curves_of(result, findings, analysis::kDefaultFloorLimit), ReportLength::summary});
}

Document build_overview(const Result& result, const diagnosis::Findings& findings, Bytes floor_limit) {
  const ReportInput input{result, findings, curves_of(result, findings, floor_limit), ReportLength::overview};
  Document document = start_report(input);
  add_side_by_side_section(document, group_by_family(input.curves));
  add_log_section(document, result);
  return document;
}

Document build_report(const Result& result, const diagnosis::Findings& findings, Bytes floor_limit) {
  const ReportInput input{result, findings, curves_of(result, findings, floor_limit), ReportLength::full};
  const std::vector<CurveGroup> charted = group_for_charts(input.curves);
  Document document = start_report(input);
  // The tables come first if the charts cannot show every run.
  const bool many = input.curves.size() > kMaxCurvesInChart;
  if (many) add_side_by_side_section(document, group_by_family(input.curves));
  add_collective_sections(document, charted);
  if (!many) add_side_by_side_section(document, group_by_family(input.curves));
  add_ceiling_section(document, result);
  add_tail_section(document, charted);
  add_rank_section(document, charted);
  if (std::ranges::any_of(findings, is_background)) document.add(Heading{"Basis of the verdict"});
  for (const diagnosis::Finding& finding : findings) {
    if (is_background(finding)) document.add(callout_of(finding));
  }
  add_machine_section(document, result);
  add_log_section(document, result);
  add_glossary_section(document, result, floor_limit);
  if (result.command) {
    document.add(
        Paragraph{fmt::format("Measured by {} in {:.0f} s: {}", result.created_by.value_or("commroof"),
                              result.wall_time_s.value_or(0), *result.command)});
  }
  return document;
}

void write_document(const std::string& folder, const std::string& name, const Document& report) {
  for_each_chart(folder, report, [&](const std::string& path, const auto& chart) {
    make_writable_folder(folder + "/charts");
    write_file_atomically(path, render_svg(chart));
  });
  // The HTML comes first, since the Markdown is known as commroof's only by the HTML beside it.
  write_file_atomically(fmt::format("{}/{}.html", folder, name), render_html(report));
  write_file_atomically(fmt::format("{}/{}.md", folder, name), render_markdown(report));
}

Strings document_paths(const std::string& folder, const std::string& name, const Document& report) {
  Strings paths{fmt::format("{}/{}.md", folder, name), fmt::format("{}/{}.html", folder, name)};
  for_each_chart(folder, report,
                 [&](const std::string& path, const auto& /*chart*/) { paths.push_back(path); });
  return paths;
}

void write_report_files(const std::string& folder, const Result& result, const Document& report) {
  write_file_atomically(folder + "/result.csv", render_csv(result));
  write_document(folder, "report", report);
}

}  // namespace commroof::report
