#include "tuning/job_mix.hpp"

#include <algorithm>
#include <map>

#include "util/error.hpp"

namespace commroof::tuning {
namespace {

using analysis::JobCall;
using CallList = std::vector<JobCall>;

Weighting weighting_for(const TracedJob& job, const CallList& calls) {
  // Below this share, the exposed times are only the edges of kernels that compute hides.
  constexpr double kMinExposedShare = 0.01;
  if (!job.has_times) return Weighting::calls_and_sizes;
  double exposed_us = 0;
  double transfer_us = 0;
  for (const JobCall& call : calls) {
    exposed_us += call.exposed_us.value_or(0);
    transfer_us += call.transfer_us;
  }
  return exposed_us > kMinExposedShare * transfer_us ? Weighting::exposed_time : Weighting::transfer_time;
}

double weight_of(const JobCall& call, Weighting weighting) {
  return weighting == Weighting::exposed_time ? call.exposed_us.value_or(0) : cost_of(call);
}

/// Returns the key whose calls weigh most together.
auto heaviest_key(const CallList& calls, Weighting weighting, const auto& key_of) {
  std::map<decltype(key_of(calls.front())), double> weights;
  for (const JobCall& call : calls) weights[key_of(call)] += weight_of(call, weighting);
  return std::ranges::max_element(weights, {}, [](const auto& entry) { return entry.second; })->first;
}

void keep_calls(CallList& calls, const auto& is_kept, std::string_view reason, Strings& left_out) {
  const auto others = std::ranges::stable_partition(calls, is_kept);
  if (!others.empty())
    left_out.push_back(analysis::describe_left_out({others.begin(), others.end()}, reason));
  calls.erase(others.begin(), others.end());
}

/// Calls of other datatypes are tuned with this one, since a rule goes by the size alone.
std::vector<TunedCall> merge_by_size(const CallList& calls, Datatype datatype, Weighting weighting) {
  double all_weights = 0;
  for (const JobCall& call : calls) all_weights += weight_of(call, weighting);
  std::map<std::pair<Collective, Bytes>, TunedCall> sizes;
  for (const JobCall& call : calls) {
    const Bytes bytes =
        analysis::in_whole_elements(call.bytes, call.collective, call.ranks, size_of(datatype));
    TunedCall& size =
        sizes.try_emplace({call.collective, bytes}, TunedCall{call.collective, bytes}).first->second;
    size.weight += weight_of(call, weighting) / all_weights;
    size.calls += call.calls;
    size.transfer_us += call.transfer_us;
    if (call.exposed_us) size.exposed_us = size.exposed_us.value_or(0) + *call.exposed_us;
  }
  std::vector<TunedCall> merged;
  merged.reserve(sizes.size());
  for (const auto& [key, size] : sizes) merged.push_back(size);
  return merged;
}

std::optional<std::string> why_no_step_gain(const TracedJob& job, const JobMix& mix, const Result& result) {
  if (!job.has_times) return "the job was recorded without times";
  if (!mix.heaviest.exposed_us)
    return "the job's records do not show how much of its communication compute hides";
  if (mix.heaviest.may_include_wait)
    return "the job's times may include waiting for ranks that are not in the traces";
  const auto unlike = why_unlike_job(result, result.runs.at(0), job, mix.heaviest);
  return unlike ? std::optional(unlike->reason) : std::nullopt;
}

}  // namespace

bool is_tunable(Collective collective) {
  return std::ranges::find(kTunableCollectives, name_of(collective)) != kTunableCollectives.end();
}

JobMix mix_of_job(const TracedJob& job, const MixChoice& choice) {
  analysis::JobCalls all = analysis::calls_of_job(job);
  CallList& calls = all.calls;
  Strings& left_out = all.left_out;
  keep_calls(
      calls, [](const JobCall& call) { return is_tunable(call.collective); },
      "NCCL builds them from sends and receives, for which it has no algorithms", left_out);
  keep_calls(
      calls, [&](const JobCall& call) { return call.ranks == choice.ranks.value_or(call.ranks); },
      "--ranks names another group size", left_out);
  keep_calls(
      calls, [&](const JobCall& call) { return call.launch == choice.launch.value_or(call.launch); },
      choice.launch == Launch::graph ? "they are not in a CUDA graph" : "they are in a CUDA graph", left_out);
  if (calls.empty())
    throw InputError(fmt::format("--from: none of the job's calls can be tuned. These are left out: {}.",
                                 join(left_out, "; ")));

  const Weighting weighting = weighting_for(job, calls);
  std::ranges::stable_sort(calls, std::greater{},
                           [&](const JobCall& call) { return weight_of(call, weighting); });
  const auto shape_of = [](const JobCall& call) { return std::tuple(call.ranks, call.nodes, call.launch); };
  const auto shape = heaviest_key(calls, weighting, shape_of);
  keep_calls(
      calls,
      [&](const JobCall& call) {
        return call.ranks == std::get<0>(shape) && call.nodes == std::get<1>(shape);
      },
      "one search covers one shape of group", left_out);
  keep_calls(
      calls, [&](const JobCall& call) { return shape_of(call) == shape; },
      "one search covers either CUDA graphs or eager launches", left_out);
  if (calls.size() > kMaxTunedSizes) {
    left_out.push_back(analysis::describe_left_out(
        {calls.begin() + kMaxTunedSizes, calls.end()},
        fmt::format("only the {} sizes that weigh most are tuned", kMaxTunedSizes)));
    calls.resize(kMaxTunedSizes);
  }
  const Datatype datatype = choice.datatype.value_or(heaviest_key(
      calls, weighting, [](const JobCall& call) { return call.datatype.value_or(Datatype::float32); }));
  return {calls.front(),
          datatype,
          {.name = job.name,
           .step_us = job.step_us,
           .has_steps = !job.steps_us.empty(),
           .weighting = weighting,
           .calls = merge_by_size(calls, datatype, weighting),
           .left_out = std::move(left_out)}};
}

void aim_at_mix(const JobMix& mix, TuneTarget& target) {
  target.config.launch = mix.heaviest.launch;
  target.mix = mix.record.calls;
  target.sizes.clear();
  for (const TunedCall& call : target.mix) target.sizes.push_back({call.collective, call.bytes});
}

void record_job(const TracedJob& job, const JobMix& mix, Result& result) {
  TuneRecord& record = result.tune.value();
  record.job = mix.record;
  record.job->why_no_estimate = why_no_step_gain(job, mix, result);
  if (!record.job->why_no_estimate) return;
  record.step_gain.reset();
  for (ConditionalGain& gain : record.conditional) gain.step_gain.reset();
}

}  // namespace commroof::tuning
