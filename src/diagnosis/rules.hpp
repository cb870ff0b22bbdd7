#pragma once

#include <set>

#include "analysis/expectation.hpp"
#include "analysis/summary.hpp"
#include "analysis/traces/transfer_health.hpp"
#include "diagnosis/finding.hpp"

namespace commroof::diagnosis::rules {

/// One run, with what the rules need to know about it.
struct Subject {
  const Result& result;
  const Run& run;
  analysis::Summary summary;
  std::optional<analysis::RunModel> model;
  std::variant<analysis::Expectation, analysis::MissingFact> expectation;
  bool has_alarm = false;      ///< An earlier rule raised a warning or an error about this run.
  bool has_cause = false;      ///< One of those explains a low peak.
  bool has_busbw_bar = false;  ///< The user's bar takes the place of the healthy figure.
  bool has_latency_bar = false;

  [[nodiscard]] std::size_t index() const { return static_cast<std::size_t>(&run - result.runs.data()); }
  [[nodiscard]] Source source() const { return run.source.value_or(Source{}); }
  [[nodiscard]] Source source_of(const Point& point) const { return {source().file, point.line}; }

  /// Records that the finding is about this run.
  void add_to(Finding& finding);
  /// Whether it is a whole sweep over real links, in a configuration that is meant to be fast.
  [[nodiscard]] bool can_be_judged() const;
  /// Null if a fact is missing.
  [[nodiscard]] const analysis::Expectation* expected() const {
    return std::get_if<analysis::Expectation>(&expectation);
  }
  /// The peak busbw divided by the healthy figure.
  [[nodiscard]] std::optional<double> share_of_healthy() const;
  [[nodiscard]] std::string collective_name() const;
  /// The host of a run on one host, which is then to blame for its faults. Otherwise it is empty.
  [[nodiscard]] Strings lone_host() const;
  /// ", on node7" for such a run.
  [[nodiscard]] std::string on_its_host() const;
  /// The row with the highest busbw, in words.
  [[nodiscard]] Quote peak_row() const;
  [[nodiscard]] std::optional<std::string> expected_text() const;
  [[nodiscard]] const Clue* clue(Clue::Kind kind) const { return find_clue(run.clues, kind); }
};

/// A Result while the rules are applied to it.
struct Diagnosis {
  const Result& result;
  const Bar& bar;
  std::vector<Subject> subjects;                                   ///< One for each run.
  std::vector<std::vector<analysis::TransferHealth>> transfers{};  ///< One list for each traced job.
  bool has_job_finding = false;                                    ///< A job crashed or hung, or may have.
  /// The file and the number of each line that the findings on a crash or a hang quote.
  std::set<std::pair<std::string, std::optional<std::int64_t>>> explained_lines{};
  bool has_slow_machine = false;  ///< A job's calls are slow on the idle machine too.
};

// The kinds of rule that findings.def names.
using RunRule = std::optional<Finding>(const Subject&);  ///< It is applied to each run in turn.
using ResultRule = Findings(const Result&);
using GeneralRule = Findings(Diagnosis&);  ///< It may compare runs, and see what earlier rules found.

#define FINDING(name, id, Kind, ...) Kind name;
#define RELATED(...)
#include "diagnosis/findings.def"
#undef FINDING
#undef RELATED

/// Findings with the same expectation and remedy become one finding, with the evidence of each run.
Findings apply_to_runs(RunRule* rule, Diagnosis& diagnosis);

/// The output of this command confirms most findings.
inline constexpr const char* kDebugRun =
    "NCCL_DEBUG=INFO NCCL_DEBUG_SUBSYS=INIT,ENV,GRAPH,NET all_reduce_perf -b 1G -e 8G -f 2";

inline constexpr std::size_t kMaxHostsQuoted = 12;

Quote quote_setting(const Run& run, const Setting& setting);
bool limits_bandwidth(const Setting& setting);

/// A clause that starts with a semicolon, if the latency of the run was judged and is no fault.
std::string describe_latency(const Subject& subject);
/// The run's peak, and its latency if that was judged.
std::vector<Quote> peak_and_latency(const Subject& subject);
/// Why the sweep may have ended before the peak.
std::optional<std::string> why_sweep_is_too_short(const Subject& subject);

const Transport* find_transport(const Run& run, TransportKind kind);
/// Hosts that share an NVLink domain are one node to NCCL.
bool spans_nodes(const Run& run);
/// Adds the run's peak bandwidth to the evidence, so that a cause is shown with what it cost.
Finding with_peak(const Subject& subject, Finding finding);
Finding bound_to_one_core(const Quote& evidence);
std::optional<Finding> straggler_in_run(const Subject& subject);
Findings ranks_on_one_core(const Result& result);

}  // namespace commroof::diagnosis::rules
