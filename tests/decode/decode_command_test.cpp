#include "decode_command.hpp"

#include "result/result_json.hpp"
#include "support/samples.hpp"
#include "support/snapshot.hpp"

namespace commroof::test {
namespace {

TEST_F(DecodeCommand, ReadsAsItsSnapshots) {
  expect_snapshot("decode-tp-advice.txt",
                  shell("commroof decode --model llama-3.1-70b --system h100_sxm").out);
  expect_snapshot("decode-experts.txt", shell("commroof decode --model qwen3-235b-a22b --system h100_sxm "
                                              "--precision fp8 --tp 1,2,4,8,16 --batch 1,256 --details")
                                            .out);
  expect_snapshot(
      "decode-observed.txt",
      shell("commroof decode --model kimi-k2.5 --system rtx_pro_6000 --tp 8 --observed-tok-s 81.4").out);
}

TEST_F(DecodeCommand, TakesTheTimesOfExpectWhereNoCurveWasMeasured) {
  const std::string options = "--model llama-3.1-70b --system h100_sxm --batch 1 --tp 16";
  EXPECT_THAT(sentences("limits", options), one_naming("8 NICs of 400 Gb/s", "--nics"));
  EXPECT_GT(row(options + " --nics 1x100")["ttft_ms"], row(options)["ttft_ms"]);
  const auto modelled = row(options + " --nics 8x400");
  const auto expected = nlohmann::json::parse(
      shell("commroof expect all_reduce --gpu h100 --nodes 2 --nics 8x400 --sizes 16K --json").out);
  EXPECT_EQ(modelled["basis"], "modelled");
  EXPECT_EQ(modelled["in_engine"]["time_us"], expected["points"][0]["time_us"]);
  EXPECT_GT(modelled["tpot_ms"], modelled["comm_ms"]);
}

TEST_F(DecodeCommand, EightyLayersAt25MicrosecondsAllow250TokensPerSecond) {
  const auto first = row("--layers 80 --hidden 8192 --tp 4 --batch 2 --latency-us 25,12.5");
  EXPECT_EQ(first["message_bytes"], 32768);
  EXPECT_EQ(first["collectives_per_token"], 160);
  EXPECT_EQ(first["eager"]["ceiling_tok_s"], 250);
  EXPECT_EQ(first["ceiling_tok_s"], 500);
  EXPECT_EQ(first["basis"], "given");
  EXPECT_EQ(first.at("comm_limit"), nullptr);
  EXPECT_EQ(first.at("tpot_ms"), nullptr);
  EXPECT_THAT(sentences("limits", "--model qwen3-8b --system h100 --latency-us 25,12.5"),
              Not(one_naming("0 ranks")));
}

TEST_F(DecodeCommand, ReadsARunsCurveAtTheRealSize) {
  write("run.json", result_to_json(ideal_result()));
  const auto rows = answer("--model deepseek-v3 --from run.json --batch 64 --tp 4,8,16")["rows"];
  EXPECT_NEAR(rows[0]["eager"]["time_us"].get<double>(), 20 + (64 * 14336 / 240e3), 0.01);
  EXPECT_EQ(rows[0]["basis"], "interpolated");
  EXPECT_EQ(rows[1]["basis"], "extrapolated");
  EXPECT_EQ(rows[2]["basis"], "modelled");
  EXPECT_THAT(sentences("limits", "--model llama-3.1-70b --from run.json --tp 8"),
              one_naming("TP 8", "4 ranks"));
}

TEST_F(DecodeCommand, KnowsThatEnginesRunTheirOwnKernelOnNvlink) {
  write("run.json", result_to_json(ideal_result()));
  const std::string options = "--model llama-3.1-70b --from run.json --batch 1";
  EXPECT_EQ(row(options)["in_engine"]["kernel"], "vLLM");
  EXPECT_THAT(sentences("limits", options), one_naming("vLLM", "--engine-uses-nccl"));
  const auto with_nccl = row(options + " --engine-uses-nccl");
  EXPECT_EQ(with_nccl["in_engine"]["comm_ms"], with_nccl["comm_ms"]);
  EXPECT_GT(with_nccl["tpot_ms"], row(options)["tpot_ms"]);
}

TEST_F(DecodeCommand, NeverTakesASharedGpuOrACpuForAnInterconnect) {
  for (const Medium medium : {Medium::shared_gpu, Medium::host_memory, Medium::time_sliced_gpu}) {
    Result result = ideal_result();
    result.runs.at(0).medium = medium;
    write("run.json", result_to_json(result));
    const std::string options = "--model llama-3.1-70b --from run.json --batch 1";
    if (medium == Medium::time_sliced_gpu) {
      EXPECT_EQ(shell("commroof decode " + options).code, 2);
      continue;
    }
    EXPECT_EQ(row(options)["interconnect"], false);
    EXPECT_EQ(row(options).at("comm_limit"), nullptr);
    EXPECT_THAT(words(options), HasSubstr("interconnect"));
    EXPECT_EQ(row(options + " --system h100")["tpot_ms"],
              row("--model llama-3.1-70b --system h100 --tp 4 --batch 1")["tpot_ms"]);
  }
}

TEST_F(DecodeCommand, FindsOneRequestOverPcieLimitedByLatency) {
  const std::string options = "--model kimi-k2.5 --system rtx_pro_6000 --tp 8 --observed-tok-s 81.4";
  const auto first = row(options);
  EXPECT_EQ(first["message_bytes"], 14336);
  EXPECT_EQ(first["comm_limit"], "latency");
  EXPECT_NEAR(first["link_utilization"].get<double>(), 122 * 14336 * 1.75 * 2 * 81.4 / 63e9, 2e-4);
  const double share = first["comm_ms"].get<double>() * 81.4 / 1e3;
  EXPECT_NEAR(first["max_gain"].get<double>(), share / (1 - share), 1e-4);
  EXPECT_THAT(sentences("conclusions", options),
              AllOf(one_naming(format_percent(share)), one_naming("bandwidth is not the limit"),
                    one_naming("one-shot")));
  EXPECT_EQ(row("--model kimi-k2.5 --system rtx_pro_6000 --tp 8 --batch 64")["comm_limit"], "bandwidth");
}

TEST_F(DecodeCommand, TakesTheObservedSpeedFromAServingResult) {
  write("bench.jsonl", sample("serving.jsonl"));
  const auto first = row("--model llama-3.1-70b --tp 4 --latency-us 10 --from bench.jsonl");
  EXPECT_EQ(first["batch"], 8);
  EXPECT_EQ(first["input_tokens"], 500);
  EXPECT_NEAR(first["comm_share"].get<double>(), 1.6 / 15.25, 1e-5);
  EXPECT_EQ(row("--model llama-3.1-70b --tp 4 --latency-us 100 --from bench.jsonl").at("max_gain"), nullptr);
}

TEST_F(DecodeCommand, SpreadsAnObservedThroughputOverTheRequestsThatFit) {
  const auto first = row("--model llama-3.1-70b --system h100 --tp 2 --batch 64 --observed-tok-s 500");
  EXPECT_LT(first["running_batch"], 64);
  EXPECT_NEAR(first["observed_tpot_ms"].get<double>(), 2 * first["running_batch"].get<double>(), 1e-3);
}

TEST_F(DecodeCommand, WarnsWhereTheInputsDisagree) {
  write("run.json", result_to_json(ideal_result()));
  Result sick = ideal_result();
  sick.runs = {ideal_run(sick.hosts.at(0), 4, 400, 12)};
  write("sick.json", result_to_json(sick));
  write("a100.log", MadeUpLog{}.text());
  write("served.csv", "model,backend,concurrency,tpot_p50_ms\norg/Other-FP8,sglang,1,18\n");
  const auto warnings = [&](const std::string& options) {
    return sentences("warnings", "--model llama-3.1-70b " + options);
  };
  EXPECT_THAT(warnings("--from run.json --tp 4 --observed-tok-s 60"), testing::IsEmpty());
  EXPECT_THAT(warnings("--from sick.json"),
              AllOf(one_naming("below-expected"), one_naming("TP 4", "--engine-uses-nccl")));
  EXPECT_THAT(warnings("--from run.json --from sick.json"), one_naming("2 runs", "4 ranks"));
  EXPECT_THAT(warnings("--from run.json --from a100.log --batch 64"), one_naming("H100", "A100"));
  EXPECT_THAT(warnings("--from run.json --system l40s"), one_naming("H100", "L40S"));
  EXPECT_THAT(warnings("--from run.json --tp 4 --observed-tok-s 600"), one_naming("1.67 ms", "batch 1"));
  const std::string served = "--system h100 --tp 4 --from served.csv";
  EXPECT_THAT(warnings(served),
              AllOf(one_naming("org/Other-FP8", "llama-3.1-70b"), one_naming("--precision fp8")));
  EXPECT_EQ(answer("--model llama-3.1-70b " + served)["engine"], "sglang");
  EXPECT_THAT(words("--model llama-3.1-70b " + served),
              AllOf(HasSubstr("org/Other-FP8"), HasSubstr("served.csv:2")));
}

TEST_F(DecodeCommand, AdvisesOnlyTpSizesThatFitAndSplit) {
  const std::string options = "--model llama-3.1-70b --system h100 --tp 1,2,3,4,8 --batch 1";
  const auto all = answer(options);
  EXPECT_EQ(all["rows"][0]["fits"], false);
  EXPECT_EQ(all["advice"][0]["tp_for_latency"], 8);
  EXPECT_EQ(all["advice"][0]["tp_for_throughput"], 2);
  EXPECT_THAT(sentences("conclusions", options),
              AllOf(one_naming("TP 1", "131 GiB"), one_naming("TP 3", "(64)")));
}

TEST_F(DecodeCommand, AdvisesNoTpSizeThatCutsThroughAnFp8Block) {
  const std::string qwen = "--model qwen3-235b-a22b --system h100 --tp 4,8 --batch 64 --precision ";
  const auto all = answer(qwen + "fp8");
  EXPECT_EQ(all["advice"][0]["tp_for_latency"], 4);
  EXPECT_EQ(all["rows"][1]["needs_expert_parallelism"], true);
  EXPECT_THAT(sentences("conclusions", qwen + "fp8"),
              AllOf(one_naming("TP 8", "192", "128"), one_naming("TP 8", "--ep 8")));
  EXPECT_EQ(answer(qwen + "int8")["advice"][0]["tp_for_latency"], 8);
  const auto deepseek = answer("--model deepseek-v3 --system gb200 --tp 16,32 --batch 64");
  EXPECT_EQ(deepseek["advice"][0]["tp_for_latency"], 16);
  EXPECT_THAT(deepseek["rows"][1]["refusal"].get<std::string>(), HasSubstr("576"));
  EXPECT_EQ(deepseek["rows"][1]["needs_expert_parallelism"], false);
}

TEST_F(DecodeCommand, TakesTheEnginesDefaultCacheAndNamesTheFlagForAnother) {
  const std::string options = "--model llama-3.1-70b --system h100 --tp 2 --precision fp8";
  EXPECT_EQ(answer(options)["kv_precision"], "bf16");
  EXPECT_THAT(sentences("limits", options), one_naming("vLLM", "--kv-cache-dtype fp8,"));
  EXPECT_THAT(sentences("limits", options + " --kv-precision fp8 --engine sglang"),
              one_naming("SGLang", "--kv-cache-dtype fp8_e4m3"));
}

TEST_F(DecodeCommand, SaysWhenAGpuLacksTheUnitsAndComputesIn16Bits) {
  const std::string options = "--model llama-3.1-8b --tp 1 --batch 8 --system ";
  EXPECT_THAT(sentences("warnings", options + "a100 --precision fp8"), one_naming("A100", "FP8"));
  EXPECT_THAT(sentences("warnings", options + "h100 --precision fp4"), one_naming("H100", "FP4"));
  EXPECT_EQ(answer(options + "h100 --precision fp8")["warnings"].dump(), "[]");
  const std::string prefill = "--model llama-3.1-8b --tp 1 --batch 1 --gpu h100 --precision ";
  EXPECT_EQ(row(prefill + "fp4")["ttft_ms"], row(prefill + "bf16")["ttft_ms"]);
  EXPECT_LT(row(prefill + "fp8")["ttft_ms"], row(prefill + "bf16")["ttft_ms"]);
  EXPECT_NE(row(options + "a100 --precision fp8 --engine trtllm")["refusal"], nullptr);
  EXPECT_EQ(row("--model gpt-oss-120b --system h200 --engine trtllm --tp 2 --batch 1").at("refusal"),
            nullptr);
  EXPECT_THAT(answer(options + "b200 --precision int8")["warnings"].dump(), HasSubstr("W8A8"));
}

TEST_F(DecodeCommand, DoesNotTakeQueuedRequestsForTheBatch) {
  write("wall.csv",
        "concurrency,ok,output_tokens,tok_s,ttft_mean_ms,tpot_mean_ms\n"
        "1,1,100,80,50,12\n6,6,600,410,60,14\n48,48,4800,412,5200,14\n");
  const std::string options = "--model llama-3.1-70b --system h100 --tp 8 --from wall.csv";
  const auto rows = answer(options)["rows"];
  EXPECT_EQ(rows[1]["queued_requests"], 0);
  EXPECT_EQ(rows[2]["queued_requests"], 42);
  EXPECT_EQ(rows[2]["batch"], 6);
  EXPECT_EQ(rows[2]["comm_share"], rows[1]["comm_share"]);
  EXPECT_THAT(sentences("conclusions", options + " --batch 48"), one_naming("6 of 48", "--max-num-seqs"));
}

TEST_F(DecodeCommand, TakesNeitherSlowPrefillNorAShortRunForAQueue) {
  const std::string head = "concurrency,ok,output_tokens,tok_s,ttft_mean_ms,tpot_mean_ms\n";
  write("far.csv", head + "1,1,100,50,1000,10\n16,16,1600,800,1000,10\n");
  write("short.csv", head + "64,80,8000,3800,50,10\n");
  const std::string options = "--model llama-3.1-70b --system h100 --tp 8 --from ";
  EXPECT_EQ(answer(options + "far.csv")["rows"][1]["batch"], 16);
  EXPECT_EQ(row(options + "short.csv")["batch"], 64);
  write("alone.csv", head + "16,16,1600,800,1000,10\n");
  EXPECT_THAT(sentences("conclusions", options + "alone.csv"),
              AllOf(one_naming("8 of 16", "prefill"), Not(one_naming("--max-num-seqs"))));
}

TEST_F(DecodeCommand, MakesUpNoTpotFromAThroughputThatIncludesWaiting) {
  write("flat.csv", "concurrency,tok_s\n1,80\n8,600\n32,605\n");
  write("timed.csv", "concurrency,tok_s,ttft_p50_ms\n1,60,200\n");
  const std::string options = "--model llama-3.1-70b --system h100 --tp 8 --from ";
  EXPECT_EQ(answer(options + "flat.csv")["rows"].size(), 2);
  EXPECT_THAT(sentences("limits", options + "flat.csv"), one_naming("32", "flat.csv", "TPOT"));
  EXPECT_THAT(unwrapped(shell("commroof decode " + options + "timed.csv").err),
              AllOf(HasSubstr("timed.csv"), HasSubstr("--observed-tok-s")));
}

TEST_F(DecodeCommand, SaysWhatIsMissingWithoutContradictingWhatItShows) {
  Result cluster = ideal_result();
  cluster.runs.at(0).ranks = 16;
  cluster.runs.at(0).nodes = 2;
  write("cluster.json", result_to_json(cluster));
  EXPECT_THAT(sentences("limits", "--model llama-3.1-70b --system h100 --from cluster.json --tp 4"),
              AllOf(one_naming("TP 4", "published"), Not(one_naming("commroof run"))));
  write("other.json", replaced(result_to_json(ideal_result()), "NVIDIA H100 80GB HBM3", "Acme X1"));
  EXPECT_THAT(sentences("limits", "--model llama-3.1-70b --from other.json"),
              AllOf(one_naming("Acme X1", "--observed-tok-s"), one_naming("Acme X1", "--gpu-memory-gib")));
}

TEST_F(DecodeCommand, SplitsATokenIntoPartsThatAddUpAndShowsExpertParallelism) {
  const auto first = row("--model deepseek-v3 --system b200 --tp 8 --batch 32");
  double sum = 0;
  for (const auto& part : first["parts"]) {
    EXPECT_GT(part, 0);
    sum += part.get<double>();
  }
  EXPECT_NEAR(sum, first["tpot_ms"].get<double>(), 1e-3);
  EXPECT_EQ(first["expert_parallel"]["collectives"], 2 * 58);
  EXPECT_LT(first["expert_parallel"]["sent_bytes"], first["tensor_parallel"]["sent_bytes"]);
}

TEST_F(DecodeCommand, GivesAnUnknownArchitectureTheCeilingAloneAndKeepsItsNameText) {
  write("<script>.json", R"({"model_type": "<script>\u001b[1m", "n_layer": 12, "n_embd": 768})");
  const std::string options = "--model '<script>.json' --system h100 --tp 2 -o out";
  EXPECT_GT(row(options)["ceiling_tok_s"], 0);
  EXPECT_EQ(row(options).at("tpot_ms"), nullptr);
  EXPECT_THAT(words(options), AllOf(HasSubstr("--model-type"), Not(HasSubstr("\x1b"))));
  EXPECT_THAT(read("out/decode.html"), Not(HasSubstr("<script")));
}

TEST_F(DecodeCommand, RefusesWhatItCannotAnswer) {
  write("gather.log", sample("all_gather-2021.log"));
  write("decode.md", sample("all_reduce.log"));
  for (const auto& [options, message] : {std::pair{"--system h100", "--model"},
                                         {"--model qwen3-8b", "--gpu"},
                                         {"--model qwen3-8b --system h1", "h100_sxm"},
                                         {"--model qwen3-8b --from gather.log", "--collective"},
                                         {"--model qwen3-8b --from decode.md -o .", "decode.md"},
                                         {"--model qwen3-8b --latency-us 0", "--latency-us"},
                                         {"--model qwen3-8b --system h100 --batch 0", "--batch"},
                                         {"--model qwen3-8b --system h100 --observed-tok-s 50", "--tp"}}) {
    const Outcome outcome = shell(fmt::format("commroof decode {}", options));
    EXPECT_EQ(outcome.code, 2) << options;
    EXPECT_THAT(unwrapped(outcome.err), HasSubstr(message));
  }
}

TEST_F(DecodeCommand, SaysWhereAnEagerCeilingTimesTheHost) {
  Result result = ideal_result();
  result.runs[0].launch = Launch::eager;
  for (Point& point : result.runs[0].points) {
    point.operations_per_sample = 40;
    point.enqueue_us = 19;
  }
  write("run.json", result_to_json(result));
  const std::string options = "--model llama-3.1-70b --from run.json --batch ";
  EXPECT_THAT(sentences("limits", options + "32"), one_naming("launch-bound", "512 KiB", "TP 4"));
  EXPECT_THAT(sentences("limits", options + "64"), Not(one_naming("launch-bound")));
}

TEST_F(DecodeCommand, ReportsChartTheCeilingsOfKnownModels) {
  write("run.json", result_to_json(ideal_result()));
  ASSERT_EQ(shell("commroof report run.json -o out").code, 0);
  // 160 all-reduces of 20.07 µs.
  EXPECT_THAT(read("out/charts/decode-ceilings.svg"), AllOf(HasSubstr("llama-3.1-70b"), HasSubstr(">311<")));
}

class Replays : public WithMpi {};

TEST_F(Replays, RunATokensChainAndKeepItApartFromTheSweep) {
  const Outcome outcome = shell(
      "commroof decode --layers 3 --hidden 1000 --tp 2 --batch 1,3 --replay --backend mpi -o out --json");
  ASSERT_EQ(outcome.code, 0) << outcome.err;
  const Result result = result_in("out");
  expect_verified(result, 2);
  EXPECT_EQ(label_value(result.runs.at(1), kChainLabel), "6");
  const auto rows = nlohmann::json::parse(outcome.out)["rows"];
  EXPECT_EQ(result.runs[1].points.at(1).bytes, 6000);
  EXPECT_NEAR(rows[1]["replays"][0]["token_ms"].get<double>() * 1e3 / result.runs[1].points[1].time_us, 6,
              1e-3);
  EXPECT_EQ(rows[1]["basis"], "interpolated");
  EXPECT_THAT(shell("commroof decode --layers 3 --hidden 1000 --batch 3 --from out").out,
              HasSubstr(format_number(rows[1]["replays"][0]["token_ms"].get<double>())));
}

// The sweep ends early when memory is short, and the buffers end with it.
TEST_F(Replays, ChainNoMessageThatIsLargerThanTheBuffers) {
  const auto chaining = [&](const char* sizes) {
    const Outcome outcome =
        shell(fmt::format("commroof bench all_reduce --backend mpi --placement out_of_place --sizes 1K "
                          "--chain 4 --chain-sizes {} --json >result.json",
                          sizes));
    EXPECT_EQ(outcome.code, 0) << outcome.err;
    return result_in(".");
  };
  EXPECT_THAT(chaining("512,4M").runs.at(1).points, testing::ElementsAre(testing::Field(&Point::bytes, 512)));
  EXPECT_EQ(chaining("4M").runs.size(), 1U);
}

}  // namespace
}  // namespace commroof::test
