#pragma once

// What the traces of one job show.

#include "analysis/traces/gains.hpp"
#include "diagnosis/finding.hpp"

namespace commroof::diagnosis {

using TransferHealths = std::vector<analysis::TransferHealth>;

/// Slow transfers matter if they cost more than this share of a step.
inline constexpr double kMinShareOfStep = 0.03;

/// Gives one finding for each cause of delay.
Findings find_late_ranks(const TracedJob& job);
Findings find_slow_transfers(const TracedJob& job, const TransferHealths& healths);
/// Says where a step's time goes, and whether communication matters.
Findings describe_step(const TracedJob& job, const TransferHealths& healths);
/// Long waits that no straggler accounts for.
std::optional<Finding> find_unexplained_waits(const TracedJob& job);
/// A stage that holds up the pipeline, which may be by design or a fault of all its ranks.
std::optional<Finding> find_uneven_stages(const TracedJob& job);
/// Whether the traces leave open how many ranks the job has.
bool may_lack_ranks(const TracedJob& job);
/// Says what the traces lack.
Findings find_gaps_in_traces(const TracedJob& job);
Findings find_gaps_of_recorder(const TracedJob& job);

/// What to do, as a sentence.
std::string_view advice_for(analysis::Gain::Change change);
/// "12.3 ms (18%)".
std::string with_share_of_step(double time_us, const TracedJob& job);
/// "ranks 1 and 3", or their names if the traces have no ranks. The indices are into the job's `ranks`.
std::string describe_traced_ranks(const TracedJob& job, const std::vector<std::size_t>& indices);
/// "ranks 0-7", or nothing if they are unknown.
std::string describe_members(const TracedTransfer& transfer);

}  // namespace commroof::diagnosis
