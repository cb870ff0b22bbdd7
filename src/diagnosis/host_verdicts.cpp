#include "diagnosis/host_verdicts.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "analysis/summary.hpp"
#include "stats/quantiles.hpp"
#include "util/text.hpp"

namespace commroof::diagnosis {
namespace {

using HostOutcome = HostVerdict::Outcome;

Strings named_hosts_of(const Run& run) {
  Strings hosts = hosts_of(run);
  std::erase(hosts, kLocalHost);
  return hosts;
}

/// A dead host's log has no word of its name. But if the other logs are named after their hosts, so is this
/// one.
class HostsInPaths {
 public:
  explicit HostsInPaths(const Result& result) {
    std::map<std::pair<std::string, std::string>, std::size_t> uses;
    std::size_t logs = 0;
    for (const Run& run : result.runs) {
      const Strings hosts = named_hosts_of(run);
      if (hosts.empty() || !run.source) continue;
      ++logs;
      const std::string& path = run.source->file;
      const std::size_t place = hosts.size() == 1 ? path.rfind(hosts.front()) : std::string::npos;
      if (place == std::string::npos) continue;
      ++uses[{path.substr(0, place), path.substr(place + hosts.front().size())}];
      hosts_by_stem_[without_numbers(hosts.front())].insert(hosts.front());
    }
    for (const auto& [around, count] : uses) {
      if (count > 1 && 2 * count > logs) around_ = around;
    }
    std::size_t hosts = 0;
    std::size_t numbered = 0;
    for (const auto& [stem, alike] : hosts_by_stem_) {
      hosts += alike.size();
      if (alike.size() > 1) numbered += alike.size();
    }
    are_numbered_ = 2 * numbered > hosts;
  }

  [[nodiscard]] std::optional<std::string> host_of(const std::string& path) const {
    if (!around_) return std::nullopt;
    const auto& [before, after] = *around_;
    if (path.size() <= before.size() + after.size() || !path.starts_with(before) || !path.ends_with(after))
      return std::nullopt;
    const std::string host = path.substr(before.size(), path.size() - before.size() - after.size());
    // Beside node01.log and node02.log, submit.log is no host's log.
    const bool is_unlike = are_numbered_ && !hosts_by_stem_.contains(without_numbers(host));
    return contains(host, "/") || is_unlike ? std::nullopt : std::optional(host);
  }

 private:
  std::optional<std::pair<std::string, std::string>> around_;
  std::map<std::string, std::set<std::string>> hosts_by_stem_;  ///< A stem is a name without its numbers.
  bool are_numbered_ = false;  ///< Most hosts differ from another only by a number.
};

class HostJudge {
 public:
  HostJudge(const Result& result, const Findings& findings) : result_(result), paths_(result) {
    for (const Run& run : result.runs) add_run(run);
    for (const Finding& finding : findings) {
      if (finding.level != Level::info) blame(finding);
    }
    for (const Note& note : result.notes) {
      if (!note.is(NoteId::no_measurement) || (!note.host && !note.file)) continue;
      const std::size_t row = note.host ? row_of({.host = note.host}) : row_of_file(note.file.value());
      fail(rows_[row], std::string(name_of(FindingId::no_measurement)));
    }
    weigh_the_others(findings);
  }

  std::vector<HostVerdict> verdicts() && {
    std::vector<double> peaks;
    std::vector<double> floors;
    for (Row& row : rows_) {
      complete(row);
      if (row.verdict.busbw_gbs) peaks.push_back(*row.verdict.busbw_gbs);
      if (row.verdict.latency_us) floors.push_back(*row.verdict.latency_us);
    }
    const double usual_gbs = peaks.empty() ? 1 : stats::median(peaks);
    const double usual_us = floors.empty() ? 1 : stats::median(floors);
    std::ranges::stable_sort(rows_, {}, [&](const Row& row) {
      const HostVerdict& verdict = row.verdict;
      const bool has_failed = verdict.outcome == HostOutcome::fail;
      const double share =
          std::min(verdict.busbw_gbs.value_or(0) / std::max(usual_gbs, 1e-9),
                   has_failed && verdict.latency_us > 0 ? usual_us / *verdict.latency_us : 1e9);
      return std::tuple(verdict.outcome, !row.has_error, share);
    });
    std::vector<HostVerdict> all;
    all.reserve(rows_.size());
    for (Row& row : rows_) all.push_back(std::move(row.verdict));
    return all;
  }

 private:
  struct Row {
    HostVerdict verdict{};
    std::vector<const Run*> runs{};
    const Run* failed_run = nullptr;
    bool has_error = false;
    bool has_normal_run = false;
  };

  std::size_t row_of(HostVerdict identity) {
    const auto [place, is_new] = places_.try_emplace({identity.host, identity.file}, rows_.size());
    if (is_new) rows_.push_back({std::move(identity)});
    return place->second;
  }

  std::size_t row_of_file(const std::string& path) {
    const auto host = paths_.host_of(path);
    return row_of(host ? HostVerdict{.host = host} : HostVerdict{.file = path});
  }

  void add_run(const Run& run) {
    std::vector<std::size_t>& rows = rows_of_run_.emplace_back();
    for (const std::string& host : named_hosts_of(run)) rows.push_back(row_of({.host = host}));
    if (rows.empty() && run.source) rows.push_back(row_of_file(run.source->file));
    for (const std::size_t row : rows) rows_[row].runs.push_back(&run);
    if (run.collective) ++runs_of_collective_[*run.collective];
  }

  static void fail(Row& row, const std::string& id) {
    row.verdict.outcome = HostOutcome::fail;
    add_unique(row.verdict.findings, id);
  }

  /// A finding fails the hosts that it names, and the host of each of its runs that had only one.
  void blame(const Finding& finding) {
    if (has_flag(finding.id, kBlamesTheTest)) return;
    std::set<std::size_t> blamed;
    for (const std::string& host : finding.hosts) {
      if (host != kLocalHost && std::ranges::count(finding.mere_suspects, host) == 0)
        blamed.insert(row_of({.host = host}));
    }
    for (const AffectedRun& run : finding.runs) {
      if (rows_of_run_[run.index].size() == 1) blamed.insert(rows_of_run_[run.index].front());
    }
    for (const std::size_t row : blamed) {
      fail(rows_[row], std::string(id_of(finding)));
      rows_[row].has_error = rows_[row].has_error || finding.level == Level::error;
    }
    for (const AffectedRun& run : finding.runs) {
      for (const std::size_t row : rows_of_run_[run.index]) {
        if (blamed.contains(row) && rows_[row].failed_run == nullptr)
          rows_[row].failed_run = &result_.runs[run.index];
      }
    }
  }

  /// A bad run says nothing about its other hosts once one of them is known to be at fault.
  void cast_doubt(const Finding& finding, std::size_t run) {
    const std::vector<std::size_t>& rows = rows_of_run_[run];
    if (std::ranges::any_of(rows,
                            [&](std::size_t row) { return rows_[row].verdict.outcome == HostOutcome::fail; }))
      return;
    for (const std::size_t row : rows) add_unique(rows_[row].verdict.findings, id_of(finding));
  }

  void weigh_the_others(const Findings& findings) {
    std::vector<bool> is_normal(result_.runs.size());
    for (const Finding& finding : findings) {
      // A bar that no run could be held to leaves every host unchecked.
      if (finding.id == FindingId::bar_unchecked && finding.runs.empty()) {
        for (std::size_t run = 0; run < result_.runs.size(); ++run) cast_doubt(finding, run);
      }
      for (const AffectedRun& run : finding.runs) {
        if (finding.id == FindingId::as_expected || finding.id == FindingId::meets_bar)
          is_normal[run.index] = true;
        if (finding.level != Level::info || finding.id == FindingId::cannot_tell)
          cast_doubt(finding, run.index);
      }
    }
    for (std::size_t i = 0; i < result_.runs.size(); ++i) {
      for (const std::size_t row : rows_of_run_[i])
        rows_[row].has_normal_run = rows_[row].has_normal_run || is_normal[i];
    }
  }

  void complete(Row& row) {
    HostVerdict& verdict = row.verdict;
    if (verdict.findings.empty() && row.has_normal_run) verdict.outcome = HostOutcome::pass;
    if (row.runs.empty()) return;
    const auto preference = [&](const Run* run) {
      return std::tuple(run->collective ? runs_of_collective_[*run->collective] : 0,
                        run->collective == Collective::all_reduce, run->nodes == 1 ? run->ranks : 0,
                        analysis::summarize(*run).peak.value_or(Point{}).algbw_gbs);
    };
    const Run& run =
        row.failed_run != nullptr ? *row.failed_run : *std::ranges::max(row.runs, {}, preference);
    const analysis::Summary summary = analysis::summarize(run);
    if (run.source) verdict.file = run.source->file;
    verdict.collective = run.collective;
    verdict.ranks = run.ranks;
    // The highest bandwidth of a sweep that stopped early is not its peak.
    if (run.complete && summary.peak) verdict.busbw_gbs = summary.peak->busbw_gbs;
    verdict.latency_us = summary.floor_us;
  }

  const Result& result_;
  HostsInPaths paths_;
  std::vector<Row> rows_;
  std::map<std::pair<std::optional<std::string>, std::optional<std::string>>, std::size_t> places_;
  std::vector<std::vector<std::size_t>> rows_of_run_;
  std::map<Collective, int> runs_of_collective_;
};

}  // namespace

std::vector<HostVerdict> judge_hosts(const Result& result, const Findings& findings) {
  if ((!has_rows(result) && result.link_tests.empty()) || result.study || result.tune) return {};
  return HostJudge(result, findings).verdicts();
}

}  // namespace commroof::diagnosis
