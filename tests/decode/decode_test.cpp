// The decode model's arithmetic, against figures worked out by hand.

#include "decode/answer.hpp"
#include "decode/known_models.hpp"
#include "decode/published.hpp"
#include "support/process.hpp"
#include "support/property.hpp"

namespace commroof::test {
namespace {

using decode::Basis;

decode::Work work_on_h100(const char* model, int tp, Precision weights = Precision::bf16) {
  return decode::work_of(*decode::find_known_model(model), {&decode::system_named("h100"), tp, weights},
                         {1, 1000, 0});
}

TEST(Work, CountsThePublishedNumbersOfParameters) {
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

TEST(Work, SplitsACacheByKeyHeadsAndALatentOneNotAtAll) {
  constexpr double kLlamaBytes = 1000.0 * 80 * 2 * 8 * 128 * 2;
  EXPECT_EQ(work_on_h100("llama-3.1-70b", 4).held_cache_bytes, kLlamaBytes / 4);
  EXPECT_EQ(work_on_h100("llama-3.1-70b", 16).held_cache_bytes, kLlamaBytes / 8);
  EXPECT_EQ(work_on_h100("deepseek-v3", 8).held_cache_bytes, 1000.0 * 61 * 576 * 2);
  EXPECT_EQ(work_on_h100("gpt-oss-120b", 1).held_cache_bytes, (1000.0 + 128) * 18 * 2 * 8 * 64 * 2);
}

TEST(DecodeCurves, SayHowEachTimeWasFound) {
  const decode::Curve curve{.ranks = 4, .most_ranks = 8, .samples = {{kKiB, 10}, {kMiB, 20}, {2 * kMiB, 40}}};
  const auto at = [&](int ranks, Bytes bytes) {
    const auto timing = decode::read_curve(curve, ranks, bytes);
    return timing ? fmt::format("{:.1f} {}", timing->time_us, name_of(timing->basis)) : "nothing";
  };
  EXPECT_EQ(at(4, kMiB), "20.0 measured");
  EXPECT_EQ(at(4, 1536 * kKiB), "30.0 interpolated");
  EXPECT_EQ(at(4, 4 * kMiB), "70.0 extrapolated");
  EXPECT_EQ(at(8, kMiB), "25.0 extrapolated");
  EXPECT_EQ(at(16, kMiB), "nothing");
}

TEST(DecodeCurves, OfLargeSizesSayNothingOfTheFloorNorTheOtherWayRound) {
  EXPECT_FALSE(decode::read_curve({.ranks = 4, .samples = {{8 * kMiB, 80}, {kGiB, 5000}}}, 4, 16 * kKiB));
  EXPECT_FALSE(decode::read_curve({.ranks = 4, .samples = {{8, 10}, {kKiB, 10}}}, 4, 16 * kMiB));
}

TEST(DecodeCurves, UnderGraphsWinOnlyAmongTheNearest) {
  decode::Curves curves{
      {.launch = Launch::eager, .ranks = 8, .most_ranks = 8, .samples = {{kKiB, 30}}},
      {.launch = Launch::graph, .ranks = 2, .most_ranks = 8, .samples = {{kKiB, 5}}},
      {.launch = Launch::graph, .medium = Medium::shared_gpu, .ranks = 8, .samples = {{kKiB, 9}}}};
  EXPECT_EQ(decode::read_curves(curves, 8, kKiB).value().time_us, 30);
  curves.back().medium = Medium::gpus;
  EXPECT_EQ(decode::read_curves(curves, 8, kKiB).value().time_us, 9);
}

TEST(DecodeCurves, ArePublishedForEverySystem) {
  for (const decode::System& system : decode::all_systems())
    EXPECT_EQ(decode::read_curves(decode::published_curves(system, decode::Kernel::vllm), 2, 16 * kKiB)
                  .value()
                  .basis,
              Basis::measured)
        << system.name;
}

decode::Question any_decode_question() {
  const auto systems = decode::all_systems();
  return {
      .model = *rc::gen::elementOf(decode::known_models()),
      .degrees = {*rc::gen::element(2, 4, 8)},
      .cases = {{{*rc::gen::inRange(1, 512), *rc::gen::inRange(1, 100'000), *rc::gen::inRange(1, 10'000)}}},
      .system = &systems[*rc::gen::inRange<std::size_t>(0, systems.size())],
      .engine = static_cast<decode::Engine>(*rc::gen::inRange(0, 4)),
      .weights = static_cast<Precision>(*rc::gen::inRange(0, 6))};
}

RC_GTEST_PROP(Predictions, LieInTheirBandAndNoWhatIfBeatsFreeCommunication, ()) {
  const decode::Question question = any_decode_question();
  const decode::Answer answer(question);
  const decode::Prediction& prediction = answer.rows.at(0).prediction.value();
  const decode::Cost& cost = answer.rows.at(0).cost.value();
  RC_ASSERT(prediction.low_ms < prediction.tpot_ms && prediction.tpot_ms < prediction.high_ms);
  RC_ASSERT(prediction.tpot_ms > cost.ceiling.comm_ms);
  RC_ASSERT(std::abs((cost.max_gain.value() * (1 - cost.share.value())) - *cost.share) < 1e-9);
  for (const decode::WhatIf& what_if : cost.what_ifs)
    RC_ASSERT(what_if.gain > -1 && what_if.gain <= *cost.max_gain);
}

RC_GTEST_PROP(Predictions, NeverFallWithALargerBatchApartFromTheMeasuredCurve, ()) {
  const decode::Question question = any_decode_question();
  decode::Load load = question.cases.front().load;
  const decode::Work work =
      decode::work_of(question.model, {question.system, question.degrees.front(), question.weights}, load);
  const auto token_ms = [&] {
    return decode::predict(work, *question.system, question.engine, load, {}, decode::calibration().constants)
        .total_ms();
  };
  const double before = token_ms();
  ++load.batch;
  RC_ASSERT(token_ms() > before);
}

}  // namespace
}  // namespace commroof::test
