// The decode model's arithmetic, against figures worked out by hand.

#include "decode/analysis.hpp"
#include "decode/known_models.hpp"
#include "decode/published.hpp"
#include "support/process.hpp"
#include "support/property.hpp"

namespace commroof::test {
namespace {

using decode::TimeBasis;

decode::GpuWork work_on_h100(const char* model, int tp, Precision weights = Precision::bf16) {
  return decode::work_of(*decode::find_known_model(model), {&hardware::system_named("h100"), tp, weights},
                         {1, 1000, 0});
}

TEST(DecodeWork, CountsThePublishedNumbersOfParameters) {
  for (const auto& [model, billions] : {std::pair{"llama-3.1-8b", 8.03},
                                        {"llama-3.1-70b", 70.6},
                                        {"llama-3.1-405b", 405.9},
                                        {"qwen3-8b", 8.19},
                                        {"qwen3-32b", 32.8},
                                        {"qwen3-235b-a22b", 235},
                                        {"mixtral-8x7b", 46.7},
                                        {"gpt-oss-120b", 116.8},
                                        {"deepseek-v3", 671},
                                        {"kimi-k2.5", 1026}})
    EXPECT_NEAR(work_on_h100(model, 1).resident_bytes / 2e9, billions, 0.003 * billions) << model;
}

TEST(DecodeWork, SplitsACacheByKeyHeadsAndALatentOneNotAtAll) {
  constexpr double kLlamaBytes = 1000.0 * 80 * 2 * 8 * 128 * 2;
  EXPECT_EQ(work_on_h100("llama-3.1-70b", 4).held_cache_bytes, kLlamaBytes / 4);
  EXPECT_EQ(work_on_h100("llama-3.1-70b", 16).held_cache_bytes, kLlamaBytes / 8);
  EXPECT_EQ(work_on_h100("deepseek-v3", 8).held_cache_bytes, 1000.0 * 61 * 576 * 2);
  EXPECT_EQ(work_on_h100("gpt-oss-120b", 1).held_cache_bytes, (1000.0 + 128) * 18 * 2 * 8 * 64 * 2);
}

TEST(DecodeCurves, SayHowEachTimeWasFound) {
  const decode::LatencyCurve curve{
      .ranks = 4, .max_ranks = 8, .points = {{kKiB, 10}, {kMiB, 20}, {2 * kMiB, 40}}};
  const auto at = [&](int ranks, Bytes bytes) {
    const auto timing = decode::time_at(curve, ranks, bytes);
    return timing ? fmt::format("{:.1f} {}", timing->time_us, name_of(timing->basis)) : "nothing";
  };
  EXPECT_EQ(at(4, kMiB), "20.0 measured");
  EXPECT_EQ(at(4, 1536 * kKiB), "30.0 interpolated");
  EXPECT_EQ(at(4, 4 * kMiB), "70.0 extrapolated");
  EXPECT_EQ(at(8, kMiB), "25.0 extrapolated");
  EXPECT_EQ(at(16, kMiB), "nothing");
}

TEST(DecodeCurves, OfLargeSizesSayNothingOfTheFloorNorTheOtherWayRound) {
  EXPECT_FALSE(decode::time_at(decode::LatencyCurve{.ranks = 4, .points = {{8 * kMiB, 80}, {kGiB, 5000}}}, 4,
                               16 * kKiB));
  EXPECT_FALSE(
      decode::time_at(decode::LatencyCurve{.ranks = 4, .points = {{8, 10}, {kKiB, 10}}}, 4, 16 * kMiB));
}

TEST(DecodeCurves, UnderGraphsWinOnlyAmongTheNearest) {
  decode::LatencyCurves curves{
      {.launch = Launch::eager, .ranks = 8, .max_ranks = 8, .points = {{kKiB, 30}}},
      {.launch = Launch::graph, .ranks = 2, .max_ranks = 8, .points = {{kKiB, 5}}},
      {.launch = Launch::graph, .medium = Medium::shared_gpu, .ranks = 8, .points = {{kKiB, 9}}}};
  EXPECT_EQ(decode::time_at(curves, 8, kKiB).value().time_us, 30);
  curves.back().medium = Medium::gpus;
  EXPECT_EQ(decode::time_at(curves, 8, kKiB).value().time_us, 9);
}

TEST(DecodeCurves, ArePublishedOnlyForSystemsOfTheGpuTable) {
  for (const decode::PublishedTimes& times : decode::published_times()) {
    const auto curves =
        decode::published_curves(hardware::system_named(times.system), decode::AllReduceImpl::vllm);
    EXPECT_EQ(decode::time_at(curves, 2, 16 * kKiB).value().basis, TimeBasis::measured) << times.system;
  }
}

TEST(Predictions, OfASystemWithoutPublishedTimesUseTheMeasuredOnes) {
  hardware::GpuSpec gpu = hardware::system_named("h100");
  gpu.system = "new_gpu";
  const decode::DecodeQuery query{
      .model = *decode::find_known_model("llama-3.1-70b"),
      .tp_sizes = {4},
      .cases = {{{8}}},
      .gpu = &gpu,
      .all_reduces = {{.launch = Launch::graph, .ranks = 4, .points = {{kKiB, 10}, {kGiB, 5000}}}}};
  const decode::DecodeAnalysis analysis(query);
  EXPECT_DOUBLE_EQ(analysis.rows.at(0).prediction.value().parts.comm_fixed_ms, 160 * 10e-3);
}

decode::DecodeQuery any_decode_query() {
  const std::vector published(decode::published_times().begin(), decode::published_times().end());
  return {
      .model = *rc::gen::elementOf(decode::known_models()),
      .tp_sizes = {*rc::gen::element(2, 4, 8)},
      .cases = {{{*rc::gen::inRange(1, 512), *rc::gen::inRange(1, 100'000), *rc::gen::inRange(1, 10'000)}}},
      .gpu = &hardware::system_named(std::string((*rc::gen::elementOf(published)).system)),
      .engine = static_cast<decode::Engine>(*rc::gen::inRange(0, 4)),
      .weights = static_cast<Precision>(*rc::gen::inRange(0, 6))};
}

RC_GTEST_PROP(Predictions, LieInTheirBandAndNoWhatIfBeatsFreeCommunication, ()) {
  const decode::DecodeQuery query = any_decode_query();
  const decode::DecodeAnalysis analysis(query);
  const decode::TpotPrediction& prediction = analysis.rows.at(0).prediction.value();
  const decode::CommCost& cost = analysis.rows.at(0).cost.value();
  const double max_gain = cost.gain_with(decode::WhatIf::Kind::no_comm).value();
  RC_ASSERT(prediction.low_ms < prediction.tpot_ms && prediction.tpot_ms < prediction.high_ms);
  RC_ASSERT(prediction.tpot_ms > cost.ceiling.comm_ms);
  RC_ASSERT(std::abs((max_gain * (1 - cost.share.value())) - *cost.share) < 1e-9);
  for (const decode::WhatIf& what_if : cost.what_ifs)
    RC_ASSERT(what_if.gain > -1 && what_if.gain <= max_gain);
}

RC_GTEST_PROP(Predictions, NeverFallWithALargerBatchApartFromTheMeasuredCurve, ()) {
  const decode::DecodeQuery query = any_decode_query();
  decode::DecodeWorkload workload = query.cases.front().workload;
  const decode::GpuWork work =
      decode::work_of(query.model, {query.gpu, query.tp_sizes.front(), query.weights}, workload);
  const auto token_ms = [&] {
    return decode::predict(work, *query.gpu, query.engine, workload, {}, decode::calibration().constants)
        .total_ms();
  };
  const double before = token_ms();
  ++workload.batch;
  RC_ASSERT(token_ms() > before);
}

}  // namespace
}  // namespace commroof::test
