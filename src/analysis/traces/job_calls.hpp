#pragma once

// Turns a traced job into the calls that a benchmark can repeat, for `run --from` and `tune --from`.

#include "analysis/run_model.hpp"

namespace commroof::analysis {

/// One kind of call, over all process groups of one shape.
struct JobCall {
  Collective collective = Collective::all_reduce;
  Bytes bytes = 0;  ///< It holds whole elements for each rank.
  std::optional<Datatype> datatype{};
  int ranks = 0;
  std::optional<int> nodes{};
  Launch launch = Launch::eager;
  int groups = 1;           ///< How many groups make this call side by side.
  bool is_strided = false;  ///< The ranks of a group are not neighbours.
  bool sizes_vary = false;
  bool may_include_wait = false;
  // The next three are for the average rank in one step.
  double calls = 0;
  double transfer_us = 0;  ///< It is 0 if the job has no times.
  std::optional<double> exposed_us{};
};

struct JobCalls {
  std::vector<JobCall> calls{};  ///< Those that take the most time come first.
  Strings left_out{};            ///< Each names calls that no benchmark can repeat, and says why.
  double transfer_us = 0;        ///< Of all the job's calls, with those that are left out.
};

JobCalls calls_of_job(const TracedJob& job);

/// The time of these calls in a step. Without times it is a guess, good only for weighing them against each
/// other.
double cost_of(const JobCall& call);

/// Rounds up to whole elements, for each rank if the message is shared out.
Bytes in_whole_elements(Bytes bytes, Collective collective, int ranks, Bytes element_size);

/// "all_reduce of 25.0 MiB among 4 ranks".
std::string describe_job_call(const JobCall& call);
/// "a and b, because REASON". A long list is cut short.
std::string describe_left_out(const std::vector<JobCall>& calls, std::string_view reason);

/// Gives nothing if the run had the same kind of GPUs and links as these calls had in the job.
std::optional<MissingFact> why_unlike_job(const Result& result, const Run& run, const TracedJob& job,
                                          const JobCall& call);

}  // namespace commroof::analysis
