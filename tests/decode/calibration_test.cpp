#include "decode/prediction.hpp"
#include "decode/published.hpp"
#include "readers/models/config.hpp"
#include "support/process.hpp"

namespace commroof::test {
namespace {

class Calibrate : public InFolder {
 protected:
  void SetUp() override {
    if (lacks_built_file("commroof-calibrate")) GTEST_SKIP() << "built without Minpack";
    for (const auto& [name, layers] : {std::pair{"short", 30}, {"long", 40}}) {
      write(fmt::format("models/{}.json", name),
            fmt::format(R"({{"model_type": "llama", "num_hidden_layers": {},
          "hidden_size": 4096, "num_attention_heads": 32, "num_key_value_heads": 8, "intermediate_size": 16384,
          "vocab_size": 1000}})",
                        layers));
    }
    // One GPU sends 7/8 of a token's 8,000 values over 450 GB/s, of which it reaches half.
    std::string exchanges = "system\tnodes\thidden\ttokens\ttop_k\tdispatch_us\tcombine_us\n";
    for (int tokens = 1; tokens <= 4096; tokens *= 2)
      exchanges += fmt::format("h100_sxm\t1\t1000\t{}\t8\t{}\t{}\n", tokens, 20 + (tokens * 7 / 225.0),
                               20 + (tokens * 14 / 225.0));
    write("dispatch-latency.tsv", exchanges);
    write("wide.tsv",
          "model\tsystem\tengine\tprecision\ttp\tep\tdp\tbatch\tinput_tokens\toutput_tokens\ttpot_ms\n");
    std::string times = "system\tbackend\tkernel_source\tdtype\tnum_gpus\telements\tlatency_us\n";
    for (const Bytes bytes : decode::kPublishedSizes) {
      for (const int us : {6, 7, 50})
        times += fmt::format("h100_sxm\tvllm\tvLLM_custom_graph\tbfloat16\t2\t{}\t{}\n", bytes / 2, us);
    }
    write("allreduce-latency.tsv", times);
  }

  /// Returns rows whose times are `factor` times the model's, under constants far from the priors.
  [[nodiscard]] std::string points_on(const char* system_name, double factor) const {
    decode::FittedConstants truth = decode::calibration().constants;
    truth.weight_efficiency = 0.5;
    truth.vllm_kernel_us = 9;
    const hardware::GpuSpec& gpu = hardware::system_named(system_name);
    std::string rows;
    for (const char* name : {"short", "long"}) {
      const Model model = readers::read_model_config({"", read(fmt::format("models/{}.json", name))});
      for (const Precision weights : {Precision::bf16, Precision::fp8}) {
        const decode::Deployment deployment{&gpu, {}, weights, weights};
        for (decode::DecodeWorkload workload{1, 500, 500}; workload.batch <= 64; workload.batch += 3) {
          const decode::ReplicaLoad load{deployment, workload, decode::work_of(model, deployment, workload)};
          rows += fmt::format("{}\t{}\tvllm\t{}\t1\t{}\t500\t500\t{}\n", name, gpu.system, name_of(weights),
                              workload.batch, factor * tpot_of(load, truth).total_ms());
        }
      }
    }
    return rows;
  }

  Outcome calibrate(const std::string& rows) const {
    write("points.tsv",
          "model\tsystem\tengine\tprecision\ttp\tbatch\tinput_tokens\toutput_tokens\ttpot_ms\n" + rows);
    return shell("commroof-calibrate decode . models out");
  }

  [[nodiscard]] double fitted(const std::string& name) const {
    const std::string header = read("out/src/decode/fitted/calibration.hpp");
    return std::stod(header.substr(header.find('=', header.find(name)) + 1));
  }
};

TEST_F(Calibrate, FindsTheConstantsThatMadeThePoints) {
  const Outcome outcome = calibrate(points_on("h100", 1) + points_on("b200", 1));
  ASSERT_EQ(outcome.code, 0) << outcome.err;
  EXPECT_NEAR(fitted(".weight_efficiency"), 0.5, 0.03);
  EXPECT_NEAR(fitted(".vllm_kernel_us"), 9, 0.5);
  EXPECT_THAT(read("out/src/decode/fitted/calibration.hpp"),
              HasSubstr(R"({"b200_sxm", Engine::vllm, Precision::fp8, false, false})"));
  EXPECT_NEAR(fitted(".link_floor_us"), 20, 0.5);
  EXPECT_NEAR(fitted(".link_efficiency"), 0.5, 0.02);
  EXPECT_THAT(read("out/src/decode/fitted/published_times.hpp"),
              HasSubstr("AllReduceImpl::vllm, Launch::graph, 2, {7, 7, "));
}

TEST_F(Calibrate, JudgesEachSystemByAFitThatNeverSawIt) {
  const Outcome outcome = calibrate(points_on("h100", 1) + points_on("b200", 2));
  ASSERT_EQ(outcome.code, 0) << outcome.err;
  // One system is predicted at half its time and the other at twice its time.
  EXPECT_THAT(outcome.out, testing::ContainsRegex(R"(\| Each system \| 176 \| 7[0-9]\.[0-9]%)"));
}

TEST_F(Calibrate, NamesABadRow) {
  EXPECT_THAT(calibrate("short\th100_sxm\tvllm\tfp8\t1\t1\t5\t5\tslow\n").err,
              HasSubstr("points.tsv:2: tpot_ms is 'slow'"));
}

}  // namespace
}  // namespace commroof::test
