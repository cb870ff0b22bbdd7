#include "report/traces/idle_section.hpp"

#include "analysis/traces/idle_comparison.hpp"
#include "report/wording.hpp"

namespace commroof::report {
namespace {

Strings row_of_idle_call(const analysis::IdleCall& idle) {
  const analysis::JobCall& call = idle.call;
  return {std::string(name_of(call.collective)),
          format_size(call.bytes),
          call.nodes > 1 ? fmt::format("{} on {}", call.ranks, *call.nodes) : fmt::format("{}", call.ranks),
          format_calls(call.calls),
          cell(idle.job_us, format_number),
          idle.run->medium == Medium::time_sliced_gpu ? kUnknown : format_number(idle.idle_us),
          cell(idle.healthy, [](const healthy::HealthyTime& time) { return format_number(time.time_us); }),
          idle.job_us && !idle.job_doubt ? fmt::format("{:.2f}", *idle.job_us / idle.idle_us) : kUnknown};
}

}  // namespace

void add_idle_section(Document& document, const Result& result, bool in_full) {
  constexpr std::size_t kMaxBriefRows = 12;
  const std::optional<analysis::IdleComparison> comparison = analysis::compare_with_idle(result);
  if (!comparison || comparison->calls.empty()) return;
  Table table{.caption = fmt::format("The calls of the average rank in {}, and the transfer time of one",
                                     period_of(result.jobs.front())),
              .columns = {{"collective", "", kLeft},
                          {"size"},
                          {"ranks"},
                          {"calls"},
                          {"in job", "µs"},
                          {"idle", "µs"},
                          {"healthy", "µs"},
                          long_title("job /", "idle")}};
  Strings setups;
  for (const analysis::IdleCall& idle : comparison->calls) {
    add_unique(setups, describe_setup(*idle.run));
    if (!in_full && table.rows.size() == kMaxBriefRows) continue;
    table.rows.push_back(row_of_idle_call(idle));
    if (idle.is_slow_when_idle || idle.is_slower_in_job)
      table.mark_last_row_bad(idle.is_slow_when_idle ? "machine" : "job");
  }
  const std::size_t unlisted = comparison->calls.size() - table.rows.size();
  document.add_filled(std::move(table));
  document.add(Paragraph{fmt::format(
      "The idle times are from {}{}.{}", join(setups, "; "),
      comparison->calls.front().run->launch == Launch::graph ? ", under CUDA graphs" : "",
      unlisted > 0 ? fmt::format(" The full report has {} more.", counted(unlisted, "row")) : "")});
}

}  // namespace commroof::report
