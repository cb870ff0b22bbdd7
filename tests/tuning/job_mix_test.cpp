// These tests tune a made-up job against a simulated NCCL, which takes 10 µs and 1 µs for each 100 kB.

#include "tuning/job_mix.hpp"

#include "result/result_json.hpp"
#include "support/process.hpp"
#include "support/simulated_nccl.hpp"
#include "support/summary.hpp"

namespace commroof::test {
namespace {

TracedTransfer graph_calls(Bytes bytes, double calls, double transfer_us, double exposed_share) {
  return {.ranks = 4,
          .nodes = 1,
          .traced_ranks = 4,
          .collective = Collective::all_reduce,
          .bytes = bytes,
          .datatype = Datatype::bfloat16,
          .launch = Launch::graph,
          .calls = calls,
          .exposed_transfer_us = calls * transfer_us * exposed_share,
          .transfer_us = transfer_us};
}

/// The small calls are exposed for 1000 µs a step, and the large ones for 10 µs.
TracedJob job_to_tune() {
  return {.name = "prof",
          .steps_us = {10'000},
          .step_us = 10'000,
          .ranks = std::vector<TracedRank>(4),
          .transfers = {graph_calls(10'000'000, 10, 100, 0.01), graph_calls(1'000'000, 100, 20, 0.5)}};
}

/// Without graph mixing, the small size is twice as fast, and the large one twice as slow.
Result tuned_for(const TracedJob& job, bool assumes = true, Medium medium = Medium::gpus) {
  SimulatedNccl nccl(1);
  nccl.drift = 0.01;
  nccl.effect = [](const tuning::ProcessConfig& config, Bytes bytes, const Choice&) {
    if (!setting_in(config, "NCCL_GRAPH_MIXING_SUPPORT")) return 1.0;
    return bytes < kMiB ? 0.5 : 2.0;
  };
  const tuning::JobMix mix = tuning::mix_of_job(job, {});
  tuning::TuneTarget target = simulated_target();
  target.stages = {TuneStage::environment};
  if (!assumes) target.assumed.clear();
  aim_at_mix(mix, target);
  Result result = result_of_tuning(nccl.tune(target));
  for (commroof::Run& run : result.runs) run.medium = medium;
  record_job(job, mix, result);
  return result_from_json(result_to_json(result));
}

TEST(TuneForJob, TheExposedSizesDecideAndTheGainIsThatOfTheirExposedCalls) {
  const Result result = tuned_for(job_to_tune());
  // 50 exposed calls save 10 µs each, and 0.1 calls lose 110 µs each. Some processes are 10% slower.
  const StepGain gain = result.tune->step_gain.value();
  EXPECT_NEAR(gain.saved_us, 505, 50);
  EXPECT_TRUE(gain.low_us > 0 && gain.low_us < gain.saved_us && gain.saved_us < gain.high_us);
  EXPECT_NEAR(result.tune->speedup->factor, 1.97, 0.15);
  EXPECT_THAT(summary_of(result),
              AllOf(HasSubstr("The job could save up to about"), HasSubstr("commroof compare prof after")));

  TracedJob reversed = job_to_tune();
  reversed.transfers = {graph_calls(10'000'000, 10, 100, 1), graph_calls(1'000'000, 100, 20, 0.01)};
  EXPECT_FALSE(tuned_for(reversed).tune->speedup);
}

TEST(TuneForJob, AStepSavesNoMoreThanItsExposedTransfers) {
  TracedJob job = job_to_tune();
  job.transfers = {graph_calls(1'000'000, 100, 4, 0.05)};
  const Result result = tuned_for(job);
  EXPECT_NEAR(result.tune->step_gain.value().saved_us, 20, 1e-6);
  EXPECT_LE(result.tune->step_gain->high_us, 20.001);
  EXPECT_THAT(summary_of(result), HasSubstr("Compute hides nearly all"));
}

TEST(TuneForJob, AConditionalGainHasItsOwnEstimate) {
  const Result result = tuned_for(job_to_tune(), false);
  EXPECT_FALSE(result.tune->step_gain);
  EXPECT_NEAR(result.tune->conditional.at(0).step_gain.value().saved_us, 505, 50);
}

TEST(TuneForJob, ASharedGpuGivesNoEstimateForAJobOnLinks) {
  const Result result = tuned_for(job_to_tune(), true, Medium::shared_gpu);
  EXPECT_TRUE(result.tune->speedup && !result.tune->step_gain);
  EXPECT_THAT(result.tune->job->why_no_estimate.value(), HasSubstr("shared one GPU"));
}

TEST(TuneForJob, WithoutExposedTimesTheTransferTimeOrTheSizesGiveTheWeights) {
  TracedJob job = job_to_tune();
  for (TracedTransfer& transfer : job.transfers) transfer.exposed_transfer_us = 0;
  EXPECT_NEAR(tuning::mix_of_job(job, {}).record.calls.at(0).weight, 2.0 / 3, 1e-9);
  job.has_times = false;
  for (TracedTransfer& transfer : job.transfers) transfer.transfer_us = 0;
  const Result result = tuned_for(job);
  EXPECT_EQ(result.tune->job->weighting, Weighting::calls_and_sizes);
  EXPECT_NEAR(result.tune->job->calls.at(0).weight, 0.65, 0.01);
  EXPECT_FALSE(result.tune->step_gain);
}

TEST(TuneForJob, ItTakesTheMostExposedGroupAndLaunchAndNamesTheRest) {
  TracedJob job = job_to_tune();
  job.transfers.resize(5, graph_calls(4096, 10, 20, 1));
  job.transfers[2].ranks = 2;
  job.transfers[3].launch = Launch::eager;
  job.transfers[4].collective = Collective::sendrecv;
  const tuning::JobMix mix = tuning::mix_of_job(job, {});
  EXPECT_EQ(mix.datatype, Datatype::bfloat16);
  EXPECT_EQ(mix.record.calls.size(), 2U);
  EXPECT_THAT(mix.record.left_out,
              ElementsAre(HasSubstr("sendrecv"), HasSubstr("among 2 ranks"), HasSubstr("eager")));
  EXPECT_EQ(tuning::mix_of_job(job, {.ranks = 2}).heaviest.bytes, 4096U);
  EXPECT_EQ(tuning::mix_of_job(job, {.launch = Launch::eager}).heaviest.launch, Launch::eager);
  EXPECT_THROW(tuning::mix_of_job(job, {.ranks = 8}), InputError);
}

}  // namespace
}  // namespace commroof::test
