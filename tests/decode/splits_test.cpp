// `decode` with every kind of split, and on every kind of GPU.

#include "decode_command.hpp"
#include "result/result_json.hpp"
#include "support/samples.hpp"

namespace commroof::test {
namespace {

class DecodeSplits : public DecodeCommand {
 protected:
  /// Gives lines such as "122 all_reduce of 14336 on 8".
  [[nodiscard]] Strings collectives(const std::string& options) const {
    Strings lines;
    const nlohmann::json first = row(options);
    for (const auto& one : first["collectives"]) {
      lines.push_back(fmt::format("{} {} of {} on {}{}", one["count"].get<int>(),
                                  one["collective"].get<std::string>(), one["bytes"].get<Bytes>(),
                                  one["ranks"].get<int>(),
                                  one["crosses_network"] == true ? " by network" : ""));
    }
    return lines;
  }
};

TEST_F(DecodeSplits, ListTheCollectivesOfAStep) {
  using testing::ElementsAre;
  // A token is 14,336 bytes. Of the 61 layers, 58 have experts, and a token goes to 8 of those.
  const std::string options = "--model deepseek-v3 --gpu h200 --batch 16 ";
  EXPECT_THAT(collectives(options + "--tp 8 --ep 8"), ElementsAre("122 all_reduce of 229376 on 8"));
  EXPECT_THAT(collectives(options + "--tp 8 --dp 2"), ElementsAre("122 all_reduce of 114688 on 8"));
  EXPECT_THAT(collectives(options + "--dp 8 --ep 8"),
              ElementsAre("58 all_gather of 229376 on 8", "58 reduce_scatter of 229376 on 8"));
  EXPECT_THAT(collectives(options + "--dp 16 --ep 16 --deepep"),
              ElementsAre("58 alltoall of 57344 on 16 by network", "58 alltoall of 114688 on 16 by network"));
  EXPECT_THAT(collectives(options + "--tp 8 --ep 16"),
              ElementsAre("64 all_reduce of 114688 on 8", "58 all_gather of 229376 on 16 by network",
                          "58 reduce_scatter of 229376 on 16 by network"));
  EXPECT_THAT(collectives(options + "--tp 4 --pp 4"),
              ElementsAre("122 all_reduce of 57344 on 4", "2 sendrecv of 28672 on 2",
                          "1 sendrecv of 28672 on 2 by network"));
}

TEST_F(DecodeSplits, HoldALatentCacheOnceWithDataParallelAttention) {
  const std::string options =
      "--model deepseek-v3 --gpu h200 --batch 64 --input-tokens 1000 --output-tokens 1000 --ep 8 ";
  constexpr Bytes kRequestBytes = Bytes{2000} * 61 * 576 * 2;
  EXPECT_EQ(row(options + "--tp 8")["memory"]["cache_bytes"], 64 * kRequestBytes);
  EXPECT_EQ(row(options + "--dp 8")["memory"]["cache_bytes"], 8 * kRequestBytes);
  EXPECT_GT(row(options + "--dp 8")["memory"]["most_requests"],
            4 * row(options + "--tp 8")["memory"]["most_requests"].get<int>());
}

TEST_F(DecodeSplits, ShareTheBatchAmongReplicas) {
  const auto one = row("--model llama-3.1-70b --gpu h100 --tp 4 --batch 32");
  const auto two = row("--model llama-3.1-70b --gpu h100 --tp 4 --dp 2 --batch 64");
  EXPECT_EQ(two["tpot_ms"], one["tpot_ms"]);
  EXPECT_EQ(two["tok_s_per_gpu"], one["tok_s_per_gpu"]);
  EXPECT_EQ(two["gpus"], 8);
}

TEST_F(DecodeSplits, MakeAPipelineNoFasterForOneRequestAndSayThatItIsUnchecked) {
  const std::string options = "--model qwen3-32b --gpu h100 --precision fp8 --engine trtllm --tp 2 --batch 1";
  const auto plain = row(options);
  const auto staged = row(options + " --pp 2");
  EXPECT_GT(staged["tpot_ms"], plain["tpot_ms"]);
  EXPECT_LT(staged["tpot_ms"], 1.02 * plain["tpot_ms"].get<double>());
  EXPECT_GT(staged["tpot_high_ms"], 1.03 * plain["tpot_high_ms"].get<double>());
  EXPECT_EQ(plain["unchecked"].dump(), "[]");
  EXPECT_EQ(staged["unchecked"].dump(), R"(["pipeline"])");
  EXPECT_THAT(words(options + " --pp 2"),
              HasSubstr("no measurement has checked the prediction for pipeline"));
}

TEST_F(DecodeSplits, PriceEachCollectiveFromTheUsersMeasurementOfIt) {
  Result result = ideal_result();
  result.runs.push_back(ideal_run(result.hosts.at(0), 4, 70, 240));
  result.runs.back().collective = Collective::all_gather;
  write("run.json", result_to_json(result));
  const auto step = row("--model qwen3-30b-a3b --from run.json --dp 4 --ep 4 --batch 4")["collectives"];
  EXPECT_NEAR(step[0]["time_us"].get<double>(), 70, 0.2);
  // Nobody measured the reduce-scatter, so it has the all-reduce's latency.
  EXPECT_NEAR(step[1]["time_us"].get<double>(), 20, 0.2);
  EXPECT_EQ(step[1]["basis"], "extrapolated");
}

TEST_F(DecodeSplits, CountPrefillsAllReducesInTtft) {
  const std::string options = "--model llama-3.1-70b --gpu l40s --tp 4 --batch 1 --input-tokens 32000";
  const auto first = row(options);
  const auto chunk = first["prefill_collectives"][0];
  EXPECT_EQ(chunk["bytes"], 2048 * 16384);
  const double comm_ms = 160 * chunk["time_us"].get<double>() * 32000 / 2048 / 1e3;
  // 32,000 tokens take twice 70 billion operations each, on four GPUs of 362 TFLOPS.
  const double compute_ms = 32000 * 140e9 / (4 * 362e9);
  EXPECT_GT(first["ttft_ms"], comm_ms + compute_ms);
  EXPECT_LT(first["ttft_ms"], comm_ms + (3 * compute_ms));
}

TEST_F(DecodeSplits, PutTheWaitOfRequestsThatCannotRunIntoTtft) {
  const auto full = answer("--model llama-3.1-70b --gpu h100 --tp 2 --batch 17,34")["rows"];
  ASSERT_EQ(full[1]["running_batch"], 17);
  EXPECT_EQ(full[1]["tpot_ms"], full[0]["tpot_ms"]);
  EXPECT_GT(full[1]["ttft_ms"], 1024 * full[0]["tpot_ms"].get<double>());
  // A step admits half a prompt, so a reply of 20 tokens sees nine others start.
  const std::string chunked =
      "--model llama-3.1-8b --gpu h200 --tp 1 --batch 40 --input-tokens 16384 --output-tokens 20";
  EXPECT_EQ(row(chunked)["running_batch"], 10);
  EXPECT_THAT(sentences("conclusions", chunked), one_naming("Prefill", "10 requests"));
  EXPECT_EQ(row(chunked + " --engine sglang")["running_batch"], 40);
}

TEST_F(DecodeSplits, FollowEachEnginesOwnLimits) {
  // With DeepEP's low-latency kernels, vLLM takes 256 tokens in a step, and half of them are prompts'.
  EXPECT_EQ(row("--model deepseek-v3 --gpu h200 --dp 16 --ep 16 --deepep --batch 4096")["running_batch"],
            16 * 129);
  const std::string tight = "--model llama-3.1-70b --gpu h100 --tp 2 --batch 8 --engine ";
  EXPECT_EQ(row(tight + "vllm")["fits"], true);
  EXPECT_EQ(row(tight + "sglang")["fits"], false);
  EXPECT_NE(row("--model gemma-3-27b --gpu h100 --tp 1 --pp 2 --engine sglang")["refusal"], nullptr);
  EXPECT_NE(row("--model mixtral-8x7b --gpu h100 --dp 2 --ep 2 --engine sglang")["refusal"], nullptr);
  EXPECT_THAT(row("--model deepseek-v3.2 --gpu a100 --tp 16")["refusal"].dump(),
              HasSubstr("sparse attention"));
}

TEST_F(DecodeSplits, AreNoFasterBetweenNodesThanWithinOne) {
  const auto rows = answer("--model llama-3.1-70b --gpu l40s --tp 8,16 --batch 32")["rows"];
  EXPECT_GE(rows[1]["collectives"][0]["time_us"], rows[0]["collectives"][0]["time_us"]);
}

TEST_F(DecodeSplits, AreRefusedWhereTheEngineRefusesThem) {
  const std::string options = "--model qwen3-235b --gpu h200 --precision fp8 --batch 8 ";
  EXPECT_EQ(row(options + "--tp 8 --ep 8").at("refusal"), nullptr);
  EXPECT_EQ(row(options + "--tp 8 --ep 2 --engine sglang").at("refusal"), nullptr);
  EXPECT_EQ(row(options + "--dp 6 --ep 6").at("refusal"), nullptr);
  for (const auto& [split, reason] : {std::pair{"--tp 8 --ep 2", "TP × DP"},
                                      {"--dp 6 --ep 6 --engine sglang", "(128)"},
                                      {"--tp 2 --ep 8 --engine trtllm", "either"},
                                      {"--tp 1 --pp 95", "stages"}})
    EXPECT_THAT(row(options + split)["refusal"].dump(), HasSubstr(reason)) << split;
  EXPECT_THAT(words("--model qwen3-8b --gpu mi300x --engine trtllm"),
              HasSubstr("does not run on the MI300X"));
}

TEST_F(DecodeSplits, ThatContradictThemselvesAreBadUsage) {
  for (const auto& [options, message] : {std::pair{"--model qwen3-8b --gpu h100 --ep 2", "no experts"},
                                         {"--model deepseek-v3 --gpu h200 --tp 8 --ep 12", "EP 12"},
                                         {"--model deepseek-v3 --gpu h200 --tp 8 --dp 1 --ep 16", "EP 16"},
                                         {"--model deepseek-v3 --gpu h200 --tp 8 --deepep", "--dp 8 --ep 8"},
                                         {"--layers 8 --hidden 8 --gpu h100 --pp 2", "--pp"},
                                         {"--model qwen3-8b --gpu h100 --tp 8 --nodes 3", "3 nodes"},
                                         {"--model qwen3-8b --gpu 4090 --link nvlink4", "no NVLink"},
                                         {"--model qwen3-8b --gpu-memory-gib 48", "--gpu-tflops"}}) {
    const Outcome outcome = shell(fmt::format("commroof decode {}", options));
    EXPECT_EQ(outcome.code, 2) << options;
    EXPECT_THAT(unwrapped(outcome.err), HasSubstr(message));
  }
}

TEST_F(DecodeSplits, RunOnAGpuThatTheUserDescribes) {
  const std::string options = "--model llama-3.1-8b --tp 1 --batch 8 ";
  const auto described =
      row(options + "--gpu-memory-gib 79.6 --gpu-bandwidth-gbs 3350 --gpu-tflops 989,1979");
  EXPECT_EQ(described["tpot_ms"], row(options + "--gpu h100")["tpot_ms"]);
  EXPECT_EQ(described["unchecked"].dump(), R"(["gpu"])");
  EXPECT_GT(row(options + "--gpu 4090 --gpu-memory-gib 48")["memory"]["most_requests"], 100);
  const std::string pair = "--model llama-3.1-70b --tp 2 --batch 64 --gpu h100-nvl";
  EXPECT_LT(row(pair + " --link nvlink4x12")["comm_share"], row(pair)["comm_share"]);
}

TEST_F(DecodeSplits, FitOnOneScreenAndShowNoCeilingWhereTheModelDoesNotFit) {
  const std::string brief = shell("commroof decode --model llama-3.1-70b --gpu h100").out;
  EXPECT_LE(split(brief, '\n').size(), 40U);
  EXPECT_THAT(brief, AllOf(HasSubstr("commroof plan"), Not(HasSubstr("ceiling"))));
  EXPECT_THAT(words("--model deepseek-v3 --gpu h200 --tp 8 --details"), HasSubstr("The ceiling:"));
  EXPECT_THAT(words("--model deepseek-v3 --gpu h200 --tp 2 --details"), Not(HasSubstr("ceiling")));
}

}  // namespace
}  // namespace commroof::test
