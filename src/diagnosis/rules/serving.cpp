#include "analysis/serving.hpp"

#include <algorithm>

#include "diagnosis/rules.hpp"

namespace commroof::diagnosis::rules {

Findings failed_requests(const Result& result) {
  constexpr std::size_t kMaxQuoted = 8;
  Finding finding{.id = FindingId::failed_requests, .level = Level::warning};
  std::uint64_t failed = 0;
  std::uint64_t sent = 0;
  std::vector<RequestFault> faults;
  for (const ServingRun& run : result.serving) {
    for (const analysis::LoadLevel& level : analysis::levels_of(run)) {
      const ServingPoint all = level.typical();
      failed += static_cast<std::uint64_t>(all.failed.value_or(0));
      sent +=
          static_cast<std::uint64_t>(all.failed.value_or(0)) + static_cast<std::uint64_t>(all.ok.value_or(0));
      const auto quote = [&](const std::string& what) {
        finding.evidence.push_back(
            {{run.source.value_or(Source{}).file, all.line},
             fmt::format("{}: {}", analysis::describe_load(*level.points.front()), what)});
      };
      if (all.failed > 0 && all.faults.empty()) quote(fmt::format("{} failed", *all.failed));
      for (const RequestFault& fault : all.faults) {
        quote(fmt::format("{} × {} ({})", fault.count, name_of(fault.kind), fault.example));
        add_fault(faults, fault);
      }
    }
  }
  if (failed == 0) return {};
  Strings ways;
  Strings remedies;
  for (const RequestFault& fault : faults) {
    ways.push_back(fmt::format("{} × {}", fault.count, name_of(fault.kind)));
    add_unique(remedies, remedy_for(fault.kind));
  }
  finding.message = fmt::format("{} of {} failed{}. The figures leave them out.", failed,
                                counted(sent, "request"), ways.size() > 1 ? ": " + join(ways, ", ") : "");
  finding.evidence.resize(std::min(finding.evidence.size(), kMaxQuoted));
  finding.remedy = remedies.empty() ? "See the server's log." : join(remedies, " ");
  return {finding};
}

}  // namespace commroof::diagnosis::rules
