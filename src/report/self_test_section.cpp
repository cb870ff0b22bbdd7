#include "report/self_test_section.hpp"

#include <algorithm>

#include "report/sweeps/sections.hpp"
#include "report/wording.hpp"

namespace commroof::report {

std::string describe_self_tests(const Result& result) {
  Strings counts;
  for (const auto status : {SelfTest::Status::failed, SelfTest::Status::passed, SelfTest::Status::skipped}) {
    if (const auto count = std::ranges::count(result.self_tests, status, &SelfTest::status); count > 0)
      counts.push_back(fmt::format("{} {}", count, name_of(status)));
  }
  // The later runs are of pairs and of our own kernel.
  Result first;
  if (!result.runs.empty()) first.runs = {result.runs.front()};
  return fmt::format("Self-test{}: {}", first.runs.empty() ? "" : " of " + describe_runs(first),
                     join(counts, ", "));
}

void add_self_test_section(Document& document, const Result& result) {
  if (result.self_tests.empty()) return;
  Table table{.columns = {{"self-test", "", kLeft}, {"result", "", kLeft}, {"time", "s"}}};
  std::vector<std::pair<std::string, Strings>> skipped_by_reason;
  for (const SelfTest& test : result.self_tests) {
    const bool is_skipped = test.status == SelfTest::Status::skipped;
    table.rows.push_back({test.name, std::string(name_of(test.status)),
                          is_skipped ? kUnknown : fmt::format("{:.1f}", test.seconds)});
    if (test.status == SelfTest::Status::failed) table.mark_last_row_bad();
    if (!is_skipped || !test.remark) continue;
    if (skipped_by_reason.empty() || skipped_by_reason.back().first != *test.remark)
      skipped_by_reason.emplace_back(*test.remark, Strings{});
    skipped_by_reason.back().second.push_back(test.name);
  }
  document.add(std::move(table));
  Bullets reasons;
  for (const auto& [reason, names] : skipped_by_reason)
    reasons.items.push_back(fmt::format("Skipped {}: {}", join_in_prose(names), reason));
  if (!reasons.items.empty()) document.add(std::move(reasons));
}

}  // namespace commroof::report
