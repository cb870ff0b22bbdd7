#pragma once

#include "analysis/expectation.hpp"
#include "analysis/summary.hpp"
#include "diagnosis/finding.hpp"

/// A rule looks at one run, or at a whole result. finding.cpp lists the rules in the order in which they
/// rank.
namespace commroof::diagnosis::rules {

struct Subject {
  const Result& result;
  const Run& run;
  analysis::Summary summary;
  std::variant<analysis::Expectation, analysis::MissingFact> expectation;
  bool has_alarm = false;  ///< An earlier rule raised a warning or an error about this run.
  bool has_cause = false;  ///< One of those explains a low peak.

  /// Whether it is a whole sweep over real links, in a configuration that is meant to be fast.
  [[nodiscard]] bool can_be_judged() const;
  /// The peak over the healthy figure.
  [[nodiscard]] std::optional<double> share_of_healthy() const;
  [[nodiscard]] std::string collective_name() const;
  /// The row with the highest busbw, in words.
  [[nodiscard]] Quote peak_row() const;
  [[nodiscard]] std::optional<std::string> expected_text() const;
  [[nodiscard]] const Clue* clue(Clue::Kind kind) const { return find_clue(run.clues, kind); }
};

using Subjects = std::vector<Subject>;
using Outcome = std::optional<Finding>;

/// What confirms most findings.
inline constexpr const char* kDebugRun =
    "NCCL_DEBUG=INFO NCCL_DEBUG_SUBSYS=INIT,ENV,GRAPH,NET all_reduce_perf -b 1G -e 8G -f 2";

inline constexpr std::size_t kMostHostsQuoted = 12;

Quote quote_setting(const Run& run, const Setting& setting);
bool pins_ring(const Setting& setting);

// rules_measurement.cpp: whether a run can be trusted, and what it measured.
Outcome wrong_results(const Subject& subject);
Outcome single_rank(const Subject& subject);
Outcome medium_without_links(const Subject& subject);
Outcome symmetric_unproven(const Subject& subject);
Findings arm_states(const Result& result);
Findings notes(const Result& result);

// rules_failure.cpp: runs that failed, and what NCCL warned of.
Outcome run_aborted(const Subject& subject);
Outcome nccl_warning(const Subject& subject);
Findings worker_failures(const Result& result);
Findings missing_measurements(const Result& result);

// rules_transport.cpp: the paths that NCCL took.
const Transport* find_transport(const Run& run, std::string_view via);
/// Hosts that share an NVLink domain are one node to NCCL.
bool spans_nodes(const Run& run);
/// A cause is shown with what it cost.
Finding with_peak(const Subject& subject, Finding finding);
Outcome socket_fallback(const Subject& subject);
Outcome topology_file_wrong(const Subject& subject);
Outcome gdr_off(const Subject& subject);
Outcome p2p_disabled(const Subject& subject);
Outcome shm_fallback(const Subject& subject);
Outcome protocol_pinned(const Subject& subject);
Outcome cpu_affinity(const Subject& subject);

// rules_nics.cpp
Outcome nics_underused(const Subject& subject);

// rules_machine.cpp: the state of the hardware.
Finding bound_to_one_core(const Quote& evidence);
Findings acs_iommu_on(const Result& result);
Findings pcie_downgraded(const Result& result);
Findings nvlinks_inactive(const Result& result);
Findings nics_degraded(const Result& result);
Findings ranks_on_one_core(const Result& result);
Findings busy_machine(const Result& result);
Findings throttled(const Result& result);

// rules_slow_node.cpp and rules_missing_gpu.cpp: hosts and GPUs against their peers.
Findings slow_node(Subjects& subjects);
Findings missing_gpu(Subjects& subjects);

// rules_serving.cpp: a server under load.
Findings failed_requests(const Result& result);

// rules_ranks.cpp: single ranks and their hosts.
Outcome straggler(const Subject& subject);
Outcome launch_bound(const Subject& subject);

// rules_curve.cpp: sizes against each other.
Outcome bandwidth_drop(const Subject& subject);
Outcome slow_in_place(const Subject& subject);
Outcome high_latency(const Subject& subject);

// rules_bandwidth.cpp: the peak against the healthy figure.
bool limits_bandwidth(const Setting& setting);
Outcome busbw_not_physical(const Subject& subject);
Outcome not_saturated(const Subject& subject);
Outcome below_expected(const Subject& subject);
Outcome as_expected(const Subject& subject);
Outcome cannot_tell(const Subject& subject);

}  // namespace commroof::diagnosis::rules
