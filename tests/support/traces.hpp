#pragma once

#include "diagnosis/finding.hpp"
#include "support/reading.hpp"
#include "support/simulated_traces.hpp"
#include "util/files.hpp"

namespace commroof::test {

/// An empty text stands for a rank that left no trace.
inline Result read_traces(const Strings& traces) {
  std::vector<std::pair<std::string, std::string>> files;
  for (std::size_t rank = 0; rank < traces.size(); ++rank) {
    if (!traces[rank].empty()) files.emplace_back(fmt::format("traces/rank{}.json", rank), traces[rank]);
  }
  return read_texts(files);
}

inline void write_traces(const std::string& folder, const SimulatedTraces& job) {
  make_writable_folder(folder);
  int rank = 0;
  for (const std::string& trace : job.traces())
    write_file_atomically(fmt::format("{}/rank{}.json", folder, rank++), trace, Durability::scratch);
}

/// Returns the stragglers as in "5 gpu", or "none".
inline std::string stragglers_in(const Result& result) {
  Strings found;
  for (const diagnosis::Finding& finding : diagnosis::diagnose(result)) {
    if (finding.id == diagnosis::FindingId::straggler)
      found.push_back(fmt::format("{} {}", comma_list(finding.ranks),
                                  finding.delay_cause ? name_of(*finding.delay_cause) : "unknown"));
  }
  return found.empty() ? "none" : join(found, "; ");
}

inline std::string stragglers_in(const SimulatedTraces& job) {
  return stragglers_in(read_traces(job.traces()));
}

inline auto late_in_every_step(int late_rank, double delay_us) {
  return [=](int rank, int /*step*/) { return rank == late_rank ? delay_us : 0; };
}

}  // namespace commroof::test
