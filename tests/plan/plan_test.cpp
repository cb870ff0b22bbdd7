#include <set>

#include "../decode/decode_command.hpp"
#include "decode/known_models.hpp"
#include "plan/advice.hpp"
#include "plan/candidates.hpp"
#include "support/property.hpp"
#include "support/snapshot.hpp"

namespace commroof::test {
namespace {

class PlanCommand : public DecodeCommand {
 protected:
  [[nodiscard]] nlohmann::json planned(const std::string& options, int code = 0) const {
    const Outcome outcome = shell("commroof plan --json --model " + options);
    EXPECT_EQ(outcome.code, code) << options << outcome.err;
    return nlohmann::json::parse(outcome.out);
  }
  [[nodiscard]] nlohmann::json plan_named(const std::string& options, const std::string& name) const {
    const nlohmann::json all = planned(options);
    for (const auto& plan : all["plans"]) {
      if (plan["split"] == name) return plan;
    }
    ADD_FAILURE() << "there is no plan " << name;
    return {};
  }
};

TEST_F(PlanCommand, ReadsAsItsSnapshots) {
  expect_snapshot(
      "plan.txt",
      shell("commroof plan --model deepseek-v3 --gpu h200 --gpus 16 --concurrency 64 --tpot-ms 30").out);
  expect_snapshot("plan-too-small.txt", shell("commroof plan --model llama-3.1-70b --gpu 4090 --gpus 2").out);
}

TEST_F(PlanCommand, AsksForNoMoreGpusThanItWouldAccept) {
  const std::string plan = "commroof plan --model llama-3.1-70b --precision fp8 --gpu 4090 --gpus ";
  EXPECT_THAT(shell(plan + "2").out, HasSubstr("It would work on 4 GPUs"));
  EXPECT_EQ(shell(plan + "4").code, 0);
}

TEST_F(PlanCommand, DoesNotCapAContextThatItDoesNotKnow) {
  write("config.json", R"({"model_type": "llama", "num_hidden_layers": 8, "hidden_size": 1024,
                           "num_attention_heads": 16, "intermediate_size": 4096, "vocab_size": 1000})");
  const std::string options = "config.json --gpu h100 --gpus 1";
  EXPECT_THAT(planned(options)["plans"][0]["launch"]["first_node"].dump(),
              AllOf(HasSubstr("vllm serve"), Not(HasSubstr("--max-model-len"))));
  EXPECT_THAT(unwrapped(shell("commroof plan --model " + options).out),
              HasSubstr("context length is unknown"));
}

TEST_F(PlanCommand, CountsTheScalesThatFourBitWeightsReallyHave) {
  // Qwen2.5-72B takes 19.4 GiB on each of two GPUs in groups of 128, and 21.3 GiB in groups of 32.
  for (const auto& [group, code] : {std::pair{128, 0}, {32, 1}}) {
    write("config.json", fmt::format(R"({{"model_type": "qwen2", "num_hidden_layers": 80, "hidden_size": 8192,
        "num_attention_heads": 64, "num_key_value_heads": 8, "intermediate_size": 29696, "vocab_size": 152064,
        "quantization_config": {{"quant_method": "awq", "bits": 4, "zero_point": true, "group_size": {}}}}})",
                                     group));
    EXPECT_EQ(shell("commroof plan --model config.json --gpu 4090 --gpus 2 --concurrency 1").code, code)
        << group;
  }
}

TEST_F(PlanCommand, NoBandReachesBelowThatOfOneRequest) {
  const auto low_ms = [&](int concurrency) {
    return plan_named(fmt::format("qwen3-32b --gpu h100 --gpus 2 --input-tokens 16000 --concurrency {}",
                                  concurrency),
                      "TP 2")
        .at("tpot_low_ms")
        .get<double>();
  };
  for (const int concurrency : {2, 8}) EXPECT_GE(low_ms(concurrency), 0.999 * low_ms(1)) << concurrency;
}

TEST_F(PlanCommand, PredictsWhatDecodeDoes) {
  const auto best =
      planned("deepseek-r1 --gpu h100 --gpus 16 --concurrency 100 --input-tokens 3000")["plans"][0];
  const auto same = row(fmt::format(
      "--model deepseek-r1 --gpu h100 --batch 100 --input-tokens 3000 --tp {} --dp {} --ep {} --pp {}{}",
      best["tp"].dump(), best["dp"].dump(), best["ep"].dump(), best["pp"].dump(),
      best["deepep"] == true ? " --deepep" : ""));
  for (const char* key : {"tpot_ms", "ttft_ms", "tok_s", "comm_share"})
    EXPECT_DOUBLE_EQ(best[key], same[key]) << key;
}

TEST_F(PlanCommand, TradesTensorParallelismForReplicasAndPipelinesWhereLinksAreSlow) {
  EXPECT_EQ(planned("llama-3.1-70b --gpu h100 --gpus 8 --concurrency 4")["plans"][0]["split"], "TP 8");
  EXPECT_GT(planned("llama-3.1-8b --gpu h100 --gpus 8 --concurrency 2000")["plans"][0]["replicas"], 2);
  EXPECT_GT(planned("llama-3.1-70b --gpu l40s --gpus 4 --concurrency 40")["plans"][0]["pp"], 1);
  EXPECT_GT(planned("llama-3.1-405b --gpu h100 --gpus 16 --nics 1x100")["plans"][0]["pp"], 1);
}

TEST_F(PlanCommand, RecommendsNoSplitThatTheEngineRefuses) {
  const auto all = planned("qwen3-235b --gpu h100 --gpus 8 --precision fp8");
  for (const auto& plan : all["plans"]) EXPECT_NE(plan["split"], "TP 8");
  EXPECT_THAT(all["limits"].get<Strings>(), one_naming("TP 8", "192", "128"));
}

TEST_F(PlanCommand, CallsPlansCloseExactlyWhereTheirBandsOverlap) {
  const auto plans = planned("llama-3.1-70b --gpu h100 --gpus 8 --concurrency 8 --input-tokens 10")["plans"];
  std::set<bool> seen;
  for (std::size_t i = 1; i < plans.size(); ++i) {
    EXPECT_EQ(plans[i]["close"], plans[i]["tpot_low_ms"] <= plans[0]["tpot_high_ms"]) << plans[i]["split"];
    seen.insert(plans[i]["close"].get<bool>());
  }
  EXPECT_EQ(seen.size(), 2U);
}

TEST_F(PlanCommand, FindsTheMostRequestsThatMeetATarget) {
  const auto best = planned("qwen3-32b --gpu h100 --gpus 2 --tpot-ms 20")["plans"][0];
  const std::string options = "qwen3-32b --gpu h100 --gpus 2 --tpot-ms 20 --concurrency ";
  EXPECT_EQ(planned(options + best["batch"].dump())["meets_goal"], true);
  EXPECT_EQ(planned(options + std::to_string(best["batch"].get<int>() + 1), 1)["meets_goal"], false);
}

TEST_F(PlanCommand, NamesOnlyRemediesThatWork) {
  for (const char* options : {"llama-3.1-70b --gpu 4090 --gpus 2", "deepseek-v3 --gpu h100 --gpus 8",
                              "llama-3.1-70b --gpu h100 --gpus 4 --concurrency 200 --tpot-ms 25"}) {
    const auto failed = planned(options, 1);
    EXPECT_GE(failed["alternatives"].size(), 2U) << options;
    for (const auto& other : failed["alternatives"]) {
      const auto mended = planned(
          fmt::format("{} --gpu {} --gpus {} --concurrency {} --precision {} --kv-precision {} --tpot-ms {}",
                      failed["model"].get<std::string>(), failed["system"].get<std::string>(),
                      other["gpus"].dump(), other["batch"].dump(), other["precision"].get<std::string>(),
                      other["kv_precision"].get<std::string>(), 1.001 * other["tpot_ms"].get<double>()));
      EXPECT_EQ(mended["meets_goal"], true);
    }
  }
  EXPECT_THAT(planned("llama-3.1-70b --gpu h100 --gpus 8 --tpot-ms 1", 1)["conclusions"].get<Strings>(),
              one_naming("Relax the target"));
}

TEST_F(PlanCommand, FindsTheFewestGpusIfNoneAreGiven) {
  EXPECT_EQ(planned("llama-3.1-8b --gpu h100")["gpus"], 1);
  EXPECT_EQ(planned("deepseek-v3 --gpu h100")["gpus"], 16);
  EXPECT_EQ(planned("llama-3.1-8b --gpu 8xH100")["gpus"], 8);
  const auto too_fast = planned("llama-3.1-70b --gpu h100 --tpot-ms 10", 1);
  EXPECT_EQ(too_fast["plans"][0]["tp"], 8);
  EXPECT_EQ(too_fast["alternatives"][0]["batch"], 64);
  EXPECT_THAT(planned("deepseek-v3 --gpu h100 --gpus 12", 1)["limits"].get<Strings>(), one_naming("--nodes"));
  EXPECT_EQ(
      planned("llama-3.1-8b --gpu h100 --gpus 8 --concurrency 8 --tpot-ms 50")["alternatives"][0]["gpus"], 1);
}

TEST_F(PlanCommand, GivesEachEnginesOwnFlags) {
  const std::string deepseek = "deepseek-v3 --gpu h200 --gpus 16 --concurrency 64";
  const auto pipeline = plan_named(deepseek, "TP 8 + PP 2")["launch"];
  EXPECT_EQ(pipeline["second_node"],
            "vllm serve deepseek-ai/DeepSeek-V3 --tensor-parallel-size 8 --pipeline-parallel-size 2 --nnodes "
            "2 --node-rank 1 "
            "--master-addr FIRST_NODE_IP --headless");
  EXPECT_THAT(plan_named(deepseek, "TP 2 + DP 8 + EP 16")["launch"]["second_node"].dump(),
              AllOf(HasSubstr("--tensor-parallel-size 2 --data-parallel-size 8 --enable-expert-parallel"),
                    HasSubstr("--data-parallel-size-local 4"), HasSubstr("--data-parallel-start-rank 4")));
  // SGLang's TP size counts all GPUs.
  EXPECT_THAT(plan_named(deepseek + " --engine sglang --kv-precision fp8",
                         "TP 2 + DP 8 + DeepEP 16")["launch"]["first_node"]
                  .dump(),
              HasSubstr("--tp-size 16 --dp-size 8 --enable-dp-attention --ep-size 16 --moe-a2a-backend "
                        "deepep --kv-cache-dtype fp8_e4m3 --cuda-graph-max-bs 8 --nnodes 2"));
  // vLLM's data parallelism would share the experts, so their replicas need servers of their own.
  EXPECT_EQ(plan_named("gpt-oss-120b --gpu h200 --gpus 4", "2 × TP 2")["launch"]["servers"], 2);
  EXPECT_THAT(plan_named("qwen3-32b --gpu h200 --gpus 4", "2 × TP 2")["launch"]["first_node"].dump(),
              HasSubstr("--data-parallel-size 2"));
  EXPECT_THAT(planned("llama-3.1-70b --gpu h100 --gpus 2")["plans"][0]["launch"]["first_node"].dump(),
              HasSubstr("--max-model-len"));
  EXPECT_THAT(
      planned("llama-3.1-70b --gpu h100 --gpus 2 --precision fp8")["plans"][0]["launch"]["first_node"].dump(),
      HasSubstr("serve MODEL"));
}

TEST_F(PlanCommand, KeepsAModelsFolderTextInItsCommandAndItsReport) {
  write("<b>$(x)/config.json", R"({"model_type": "llama", "num_hidden_layers": 8, "hidden_size": 1024,
      "num_attention_heads": 8, "intermediate_size": 4096, "vocab_size": 1024})");
  EXPECT_THAT(
      planned("'<b>$(x)' --gpu l4 --gpus 2 --tpot-ms 30 -o out")["plans"][0]["launch"]["first_node"].dump(),
      HasSubstr("serve '<b>$(x)'"));
  EXPECT_THAT(read("out/plan.html"), Not(HasSubstr("<b>$")));
  EXPECT_THAT(read("out/charts/plan-throughput.svg"),
              AllOf(HasSubstr("2 × TP 1"), HasSubstr("meets the target")));
}

TEST_F(PlanCommand, RefusesWhatItCannotAnswer) {
  write("odd.json", R"({"model_type": "odd", "n_layer": 12, "n_embd": 768})");
  for (const auto& [options, message] : {std::pair{"--gpu h100", "--model"},
                                         {"--model qwen3-8b", "--gpu"},
                                         {"--model odd.json --gpu h100", "--model-type"},
                                         {"--model qwen3-8b --gpu h100 --gpus 16 --nodes 1", "at most 8"},
                                         {"--model qwen3-8b --gpu h100 --engine gpt-fast", "sglang"},
                                         {"--model qwen3-8b --gpu h100 --kv-precision int4", "fp8"},
                                         {"--model qwen3-8b --gpu h100 --tpot-ms 0", "--tpot-ms"}}) {
    const Outcome outcome = shell(fmt::format("commroof plan {}", options));
    EXPECT_EQ(outcome.code, 2) << options;
    EXPECT_THAT(unwrapped(outcome.err), HasSubstr(message));
  }
}

RC_GTEST_PROP(Plans, UseNoMoreGpusThanThereAreAndMeetTheGoalIfAnyDoes, ()) {
  const decode::ServingSetup setup{
      .model = *rc::gen::elementOf(decode::known_models()),
      .gpu = hardware::system_named(*rc::gen::elementOf(hardware::system_names())),
      .engine = static_cast<decode::Engine>(*rc::gen::inRange(0, 3))};
  const int gpus = *rc::gen::inRange(1, 40);
  const plan::Goal goal{.concurrency = *rc::gen::inRange(1, 500), .tpot_ms = *rc::gen::inRange(5, 100)};
  decode::CommPrices prices(setup);
  const plan::Ranking ranking = plan::rank_plans(prices, gpus, goal);
  // No candidate is lost for lack of times.
  RC_ASSERT(ranking.plans.size() + ranking.rejected.size() == plan::candidate_splits(setup, gpus).size());
  for (const decode::Forecast& plan : ranking.plans) {
    RC_ASSERT(plan.split.is_consistent() && plan.split.gpus() <= gpus && !plan.refusal);
    RC_ASSERT(plan.memory.value().weight_bytes < plan.memory->usable_bytes);
    RC_ASSERT(ranking.meets(goal) || !goal.is_met_by(plan));
  }
}

}  // namespace
}  // namespace commroof::test
