#include "report/headline.hpp"

#include <algorithm>
#include <set>

#include "diagnosis/verdict.hpp"
#include "report/serving_section.hpp"
#include "report/study/study_section.hpp"
#include "report/sweeps/curve_tables.hpp"
#include "report/sweeps/pair_section.hpp"
#include "report/tune/tune_section.hpp"
#include "report/wording.hpp"
#include "result/parts.hpp"

namespace commroof::report {
namespace {

std::string describe_checks(const Result& result) {
  std::uint64_t points = 0;
  std::uint64_t checked = 0;
  std::uint64_t wrong = 0;
  for (const Run& run : result.runs) {
    for (const Point& point : run.points) {
      ++points;
      checked += point.wrong ? 1U : 0U;
      wrong += point.wrong > 0U ? 1U : 0U;
    }
  }
  if (checked == 0) return "";
  if (wrong > 0) return fmt::format("{} of {} results were wrong.", wrong, checked);
  return checked == points ? fmt::format("All {} results were verified.", checked)
                           : fmt::format("{} of {} results were verified.", checked, points);
}

std::string describe_budget(const hardware::LinkBudget& budget) {
  const std::string signalling =
      budget.signalling_gbs ? fmt::format("{} signalling, ", format_number(*budget.signalling_gbs)) : "";
  return fmt::format("a line rate of {} each way ({}; {}about {} attainable{})",
                     format_bandwidth(budget.line_gbs), budget.links, signalling,
                     format_number(budget.attainable_gbs),
                     budget.basis == analysis::kMeasuredBasis ? "" : "; " + budget.basis);
}

std::string title_for(const Result& result) {
  std::set<std::string> setups;
  std::set<std::string> files;
  Strings libraries;
  for (const Run& run : result.runs) {
    setups.insert(describe_setup(run));
    if (run.library.version) add_unique(libraries, describe_library(run.library));
    if (run.source) files.insert(run.source->file);
  }
  if (const auto pairs = analysis::pairs_of(result); !pairs.empty() && pairs.size() == result.runs.size())
    return describe_pairs(pairs);
  if (setups.size() == 1)
    return *setups.begin() +
           (label_value(result.runs.front(), kScopeLabel) == "intra-node" ? ", within each node" : "");
  if (setups.size() == 2 && label_value(result.runs.back(), kScopeLabel))
    return describe_setup(result.runs.back());
  if (result.study && !result.runs.empty()) {
    Run widest = std::ranges::max(result.runs, {}, &Run::ranks);
    if (libraries.size() > 1) widest.library = {};
    return (std::ranges::min(result.runs, {}, &Run::ranks).ranks < widest.ranks ? "up to " : "") +
           describe_setup(widest);
  }
  if (main_part(result) == ResultPart::serving)
    return result.serving.size() == 1 ? describe_serving(result.serving.front()) : "Serving results";
  if (setups.empty()) return "No measurements";
  return counted(result.runs.size(), "run") +
         (files.size() > 1 ? fmt::format(" from {} files", files.size()) : "") +
         (libraries.size() == 1 ? fmt::format(" ({} wherever a version is given)", libraries.front()) : "");
}

std::string remarks_on(const Result& result, const std::vector<SweepCurve>& curves) {
  constexpr std::size_t kMaxBudgets = 3;
  Strings remarks;
  Strings budgets;
  for (const SweepCurve& curve : curves) {
    if (curve.summary.fit) remarks = {"The fit is T = alpha + M/B, with its median error."};
    if (curve.budget && budgets.size() < kMaxBudgets) add_unique(budgets, describe_budget(*curve.budget));
  }
  const auto has_share = [](const SweepCurve& curve) { return curve.budget && curve.summary.peak_link_gbs; };
  if (std::ranges::any_of(curves, has_share)) {
    remarks.push_back(fmt::format("Link share is the peak's link traffic over {}.", join(budgets, ", or ")));
  } else if (!budgets.empty()) {
    remarks.push_back(fmt::format(
        "The links have {}. No log names the algorithm, so their traffic is unknown; it equals busbw "
        "if that was Ring.",
        join(budgets, ", or ")));
  }
  if (std::ranges::any_of(result.runs,
                          [](const Run& run) { return label_value(run, kScopeLabel) == "intra-node"; }))
    remarks.emplace_back("Intra-node, all hosts ran at once, and the slowest counts.");
  if (std::ranges::any_of(result.runs, [](const Run& run) { return !run.inferred.empty(); })) {
    remarks.emplace_back(
        "Some collectives or counts are inferred from the rows; commroof import shows which.");
  }
  remarks.push_back(describe_checks(result));
  return std::string(trim(join(remarks, " ")));
}

/// A table's rows name only what differs between them, and another table may differ in the rest.
std::string shared_setup(const std::vector<CurveGroup>& groups) {
  Strings setups;
  for (const CurveGroup& group : groups) {
    for (const SweepCurve* curve : group.curves) add_unique(setups, describe_setup(*curve->run));
  }
  return setups.size() == 1 ? fmt::format(" ({})", setups.front()) : "";
}

/// One table for each family.
void add_headline_tables(Document& document, const std::vector<CurveGroup>& groups) {
  constexpr std::size_t kMaxRunsListed = 24;
  constexpr std::size_t kMaxFamilies = 24;
  Strings families;
  for (const CurveGroup& group : groups) add_unique(families, group.family);
  for (std::size_t i = 0; i < std::min(families.size(), kMaxFamilies); ++i) {
    std::vector<CurveGroup> members;
    bool thinned = false;
    for (const CurveGroup& group : groups) {
      if (group.family != families[i]) continue;
      members.push_back(thin_out(group, kMaxRunsListed));
      thinned = thinned || group.curves.size() > kMaxRunsListed;
    }
    Table table = headline_table(members);
    table.caption = families.size() > 1 ? families[i] + shared_setup(members) : families[i];
    if (thinned)
      table.caption =
          std::string(trim(table.caption + " A selection from the slowest to the fastest; --json has all."));
    if (!table.rows.empty()) document.add(std::move(table));
  }
  if (families.size() > kMaxFamilies)
    document.add(Paragraph{fmt::format("And {} more; --json has all.", families.size() - kMaxFamilies)});
}

/// What is only good to know shrinks to its message, and what is wrong keeps its first evidence.
diagnosis::Finding in_brief(diagnosis::Finding finding) {
  const bool info = finding.level == diagnosis::Level::info;
  finding.evidence.resize(std::min<std::size_t>(finding.evidence.size(), info ? 0 : 1));
  if (info && !has_flag(finding.id, diagnosis::kKeepsRemedyInBrief)) finding.remedy.reset();
  if (info) finding.expected.reset();
  finding.confirm.reset();
  return finding;
}

}  // namespace

bool is_background(const diagnosis::Finding& finding) {
  return finding.level == diagnosis::Level::info && !finding.evidence.empty();
}

Document headline(const Result& result, const diagnosis::Findings& findings,
                  const std::vector<SweepCurve>& curves, Detail detail) {
  Document document{.title = title_for(result)};
  if (result.study) document.title = fmt::format("Study {}: {}", result.study->name, document.title);
  if (result.tune) document.title = "Tuning: " + document.title;
  // A study's arms are not meant to be normal, and a server has no figure that is.
  if (!result.study && !result.tune && main_part(result) != ResultPart::serving)
    document.add(Paragraph{"Verdict: " + diagnosis::verdict_of(findings).text});
  for (const diagnosis::Finding& finding : findings) {
    if (!is_background(finding))
      document.add(callout_of(detail == Detail::full ? finding : in_brief(finding)));
  }
  if (result.study) add_study_section(document, result, curves, detail == Detail::full);
  if (result.tune) add_tune_section(document, result, detail == Detail::full);
  if (result.study || result.tune) {
    if (std::string checks = describe_checks(result); !checks.empty())
      document.add(Paragraph{std::move(checks)});
    return document;
  }
  add_headline_tables(document, group_by_family(curves));
  add_pair_section(document, result, detail == Detail::full);
  if (std::string remarks = remarks_on(result, curves); !remarks.empty())
    document.add(Paragraph{std::move(remarks)});
  add_serving_section(document, result);
  for (const diagnosis::Finding& finding : findings) {
    // The verdict has said what is as expected.
    if (detail == Detail::brief && is_background(finding) && finding.id != diagnosis::FindingId::as_expected)
      document.add(callout_of(in_brief(finding)));
  }
  return document;
}

}  // namespace commroof::report
