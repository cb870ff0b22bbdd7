#include "analysis/finding.hpp"

#include <algorithm>

#include "analysis/rules.hpp"

namespace commroof::analysis {

Findings diagnose(const Result& result) {
  constexpr std::array kRules{rules::wrong_results, rules::run_aborted,          rules::busy_machine,
                              rules::throttled,     rules::medium_without_links, rules::chosen_conditions};
  Findings findings;
  for (const auto rule : kRules) rule(result, findings);
  std::ranges::stable_sort(findings, std::greater{}, &Finding::level);
  return findings;
}

}  // namespace commroof::analysis
