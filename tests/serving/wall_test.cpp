// Which wall `load` and `check` name: on simulated servers, and on figures that are typed in.

#include <atomic>
#include <nlohmann/json.hpp>
#include <utility>

#include "serving/knee_search.hpp"
#include "support/process.hpp"
#include "support/property.hpp"
#include "support/reading.hpp"
#include "support/simulated_engine.hpp"

namespace commroof::test {
namespace {

class Walls : public InFolder {
 protected:
  /// The ids of the findings that name a wall, or its absence.
  [[nodiscard]] Strings walls_in(const std::string& inputs) const {
    const auto answer = nlohmann::json::parse(shell("commroof check --json " + inputs).out);
    Strings ids;
    for (const auto& finding : answer["findings"]) {
      const std::string id = finding["id"];
      if (contains("server-queueing kv-cache-full prefill-stalls client-limited step-bound no-wall-found",
                   id))
        ids.push_back(id);
    }
    return ids;
  }

  Outcome load(const FakeServer& server, const std::string& options) const {
    const Outcome outcome =
        shell(fmt::format("commroof load {} -o out --repeats 1 {}", server.url(), options));
    EXPECT_EQ(outcome.code, 0) << outcome.err;
    return outcome;
  }
};

struct SimulatedWall {
  const char* name;
  EngineSettings settings;
  const char* options;
  const char* id;
};

class SimulatedWalls : public Walls, public ::testing::WithParamInterface<SimulatedWall> {};

TEST_P(SimulatedWalls, AreNamedAndNoOther) {
  const SimulatedEngine engine(GetParam().settings);
  const Outcome outcome = load(engine.server(), GetParam().options);
  EXPECT_THAT(walls_in("out"), ElementsAre(GetParam().id)) << outcome.out;
  EXPECT_THAT(outcome.out, HasSubstr(fmt::format("[{}]", GetParam().id)));
}

// The steps are long beside the delays of a busy machine.
constexpr std::array kSimulatedWalls{
    SimulatedWall{"None", {.step_ms = 20}, "--output-tokens 8 --max-concurrency 8", "no-wall-found"},
    SimulatedWall{"Slots", {.step_ms = 15, .slots = 3}, "--output-tokens 10", "server-queueing"},
    SimulatedWall{"OneSlot", {.step_ms = 15, .slots = 1}, "--output-tokens 10", "server-queueing"},
    SimulatedWall{"SlotsAtARate",
                  {.step_ms = 15, .slots = 2, .has_metrics = true},
                  "--output-tokens 10 --rate 2,40 --duration 0.6",
                  "server-queueing"},
    SimulatedWall{"FullCache",
                  {.step_ms = 15, .cache_tokens = 100, .has_metrics = true},
                  "--input-tokens 16 --output-tokens 16 --concurrency 1,12",
                  "kv-cache-full"},
    SimulatedWall{"FullCacheWithoutMetrics",
                  {.step_ms = 8, .cache_tokens = 150},
                  "--input-tokens 8 --output-tokens 60 --concurrency 1,24",
                  "kv-cache-full"},
    SimulatedWall{"Prefill",
                  {.step_ms = 5, .prefill_token_ms = 0.25},
                  "--output-tokens 20 --concurrency 1,4,8",
                  "prefill-stalls"},
    SimulatedWall{"PrefillWithShortReplies",
                  {.step_ms = 5, .prefill_token_ms = 0.25},
                  "--output-tokens 3 --concurrency 1,8",
                  "prefill-stalls"},
    SimulatedWall{
        "Step", {.step_ms = 2, .request_ms = 6}, "--output-tokens 20 --concurrency 1,4,8", "step-bound"},
    SimulatedWall{"StaggeredStep",
                  {.step_ms = 2, .request_ms = 6},
                  "--output-tokens 20 --concurrency 1,4,8 --stagger",
                  "step-bound"}};
INSTANTIATE_TEST_SUITE_P(Kinds, SimulatedWalls, ::testing::ValuesIn(kSimulatedWalls),
                         [](const auto& test) { return test.param.name; });

TEST_F(Walls, OfTheClientHideAllOthers) {
  std::string reply;
  for (int token = 0; token < 20'000; ++token) reply += "data: {\"choices\":[{\"text\":\"a\"}]}\n\n";
  reply += "data: {\"usage\":{\"completion_tokens\":20000}}\n\ndata: [DONE]\n\n";
  const FakeServer server([&](const FakeRequest& call) { call.reply(200, reply); });
  EXPECT_THAT(load(server, "--concurrency 8 --output-tokens 20000").out, HasSubstr("[client-bound]"));
  EXPECT_THAT(walls_in("out"), ElementsAre("client-limited"));
}

TEST_F(Walls, AreFoundAtTheNumberOfSlotsAndCharted) {
  const SimulatedEngine engine({.step_ms = 20, .slots = 6, .has_metrics = true});
  EXPECT_THAT(unwrapped(load(engine.server(), "--output-tokens 10").out),
              HasSubstr("only about 6 requests at once"));
  const ServingPoint top = result_in("out").serving.at(0).points.back();
  EXPECT_EQ(top.server_running, 6);
  EXPECT_EQ(top.server_output_tokens, static_cast<double>(top.output_tokens.value()));
  EXPECT_EQ(shell("commroof check out").code, 1);
  EXPECT_THAT(walls_in("out/result.csv"), ElementsAre("server-queueing"));
  for (const char* chart : {"ttft", "tradeoff"})
    EXPECT_THAT(read("out/report.md"), HasSubstr(fmt::format("serving-{}.svg", chart)));
}

TEST_F(Walls, AreFoundWhereTheServerRefusesMoreRequests) {
  std::atomic<int> open = 0;
  const FakeServer server([&](const FakeRequest& call) {
    const bool is_admitted = ++open <= 5;
    if (is_admitted) std::this_thread::sleep_for(std::chrono::milliseconds(150));
    --open;
    is_admitted ? call.complete(256, 8) : call.reply(429, "too many");
  });
  const Outcome outcome =
      shell(fmt::format("commroof load {} -o out --repeats 1 --requests 1 --output-tokens 8", server.url()));
  EXPECT_THAT(unwrapped(outcome.out), HasSubstr("Requests fail with concurrency 6"));
}

TEST_F(Walls, ThatBringTheServerDownLeaveTheSearchsFigures) {
  std::atomic<int> open = 0;
  std::atomic<bool> is_down = false;
  const FakeServer server([&](const FakeRequest& call) {
    if (++open > 3) is_down = true;
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    --open;
    if (!is_down) call.complete(256, 8);
  });
  const Outcome outcome = shell(fmt::format("commroof load {} -o out --output-tokens 8", server.url()));
  EXPECT_EQ(outcome.code, 3);
  EXPECT_THAT(unwrapped(outcome.out + outcome.err), HasSubstr("stopped answering with concurrency 4"));
  EXPECT_EQ(result_in("out").serving.at(0).points.at(1).ok, 2);
}

TEST_F(Walls, OfTwoSearchesAreComparedAtTheirBestLevels) {
  for (const auto& [name, slots] : {std::pair{"a", 5U}, {"b", 7U}}) {
    const SimulatedEngine engine({.step_ms = 20, .slots = slots});
    shell(fmt::format("commroof load {} -o {} --repeats 1 --requests 1 --output-tokens 6",
                      engine.server().url(), name));
  }
  EXPECT_THAT(shell("commroof compare a b").out, HasSubstr("the best level"));
}

constexpr const char* kWallColumns =
    "concurrency,ok,input_tokens,output_tokens,wall_s,ttft_mean_ms,tpot_mean_ms,itl_mean_ms,itl_p50_ms\n";

TEST_F(Walls, InTypedFiguresFollowFromLittlesLawAndThePauses) {
  // Each request has 100 output tokens, and each level as many requests as its concurrency.
  const std::string lone = "1,1,100,100,1.03,30,10,10,10\n";
  for (const auto& [rows, id] :
       {std::pair{lone + "8,8,800,800,1.33,30,13,13,13\n32,32,3200,3200,5.3,4000,13,13,13\n",
                  "server-queueing"},
        {lone + "8,8,800,800,1.33,30,13,13,13\n32,32,3200,3200,2.03,30,20,20,20\n", "no-wall-found"},
        {lone + "8,8,800,800,4.03,30,40,40,40\n32,32,3200,3200,15,30,150,150,149\n", "step-bound"},
        {lone + "32,32,3200,3200,4.1,100,40,40,12\n", "prefill-stalls"},
        // Throughput is flat long before the 32 slots are full.
        {lone + "8,8,800,800,4.03,30,40,40,40\n64,64,6400,6400,30,7500,150,150,149\n", "step-bound"},
        // A far server has a long TTFT under any load.
        {"1,1,100,100,2,1000,10,10,10\n32,32,3200,3200,2,1000,10,10,10\n", "no-wall-found"},
        // Tokens come four at a time under any load.
        {"1,1,100,100,1.03,30,10,10,0.01\n32,32,3200,3200,1.23,30,12,12,0.01\n", "no-wall-found"},
        // With long prompts and no lower level, the wait may be prefill.
        {"16,16,512000,1600,9,8000,10,10,10\n", "no-wall-found"}}) {
    write("levels.csv", kWallColumns + rows);
    EXPECT_THAT(walls_in("levels.csv"), ElementsAre(id)) << rows;
  }
}

TEST_F(Walls, InTypedFiguresAreDescribedWithTheirDoubts) {
  const std::string rates =
      "request_rate,ok,output_tokens,wall_s,latency_mean_ms,ttft_mean_ms,tpot_mean_ms\n";
  const std::string overloaded = "14,140,3360,16.2,7100,132,303\n";
  for (const auto& [table, words] : std::initializer_list<std::pair<std::string, const char*>>{
           {fmt::format("{}4,40,960,10.6,1000,39,42\n{}", rates, overloaded), "[step-bound]"},
           {rates + overloaded, "finished only 8.64 a second"},
           // Long replies end well after the last arrival on any server.
           {rates + "1,10,10000,20,10030,30,10\n4,40,40000,22,12030,30,12\n", "Throughput still rises"},
           {"concurrency,tok_s\n1,50\n16,700\n32,300\n", "peaks at 700 tokens/s with concurrency 16"},
           {"concurrency,tok_s,peak_decoding\n1,98,1\n4,374,4\n8,485,7\n", "at most 7 requests"},
           {"concurrency,tok_s,kv_cache_usage\n1,50,0.05\n8,400,40\n", "not a share from 0 to 1"}}) {
    write("levels.csv", table);
    const Outcome outcome = shell("commroof check levels.csv");
    EXPECT_THAT(unwrapped(outcome.out + outcome.err), HasSubstr(words));
  }
}

TEST_F(Walls, AreFoundAcrossTheFilesOfVllmsBenchmark) {
  for (const auto& [concurrency, ttft_ms] : {std::pair{1, 30}, {8, 35}, {32, 3900}}) {
    const int tok_s = concurrency == 1 ? 76 : 600;
    write(
        fmt::format("runs/{}.json", concurrency),
        fmt::format(
            R"({{"backend": "vllm", "model_id": "meta-llama/Llama-3.1-70B-Instruct", "request_rate": "inf", "max_concurrency": {},
            "completed": 60, "duration": {}, "total_input_tokens": 6000, "total_output_tokens": 6000, "output_throughput": {},
            "mean_ttft_ms": {}, "mean_tpot_ms": 13, "p99_tpot_ms": 77.7}})",
            concurrency, 6000.0 / tok_s, tok_s, ttft_ms));
  }
  EXPECT_THAT(unwrapped(shell("commroof check runs").out),
              AllOf(HasSubstr("from concurrency 8 on"), HasSubstr("about 8 requests"), HasSubstr("32.json")));
  EXPECT_THAT(shell("commroof report runs").out, Not(HasSubstr("77.7")));
  const auto step = [&](const char* options) {
    return unwrapped(shell(fmt::format("commroof check runs {}", options)).out);
  };
  EXPECT_THAT(step("--gpu h100 --tp 8"),
              AllOf(HasSubstr("The interconnect is not the limit"), HasSubstr("ms for reading the weights")));
  EXPECT_THAT(step("--gpu h100 --tp 8 --config qwen3-8b"),
              HasSubstr("slower than its model and GPUs explain"));
  EXPECT_THAT(step("--gpu h100 --tp 1"), HasSubstr("does not fit"));
}

TEST_F(Walls, AreFoundInALogWithRepeatsInAnyOrder) {
  std::string log;
  for (const auto& [concurrency, ttft_ms] : {std::pair{32, 3900}, {32, 3950}, {1, 30}, {8, 35}, {8, 36}}) {
    const int tok_s = concurrency == 1 ? 76 : 600;
    log += fmt::format(
        R"({{"backend": "sglang", "request_rate": "inf", "max_concurrency": {}, "completed": 60, "duration": {}, )"
        R"("total_input_tokens": 6000, "total_output_tokens": 6000, "output_throughput": {}, "mean_ttft_ms": {}, "mean_tpot_ms": 13}})"
        "\n",
        concurrency, 6000.0 / tok_s, tok_s, ttft_ms);
  }
  write("runs.jsonl", log);
  EXPECT_THAT(unwrapped(shell("commroof check runs.jsonl").out),
              AllOf(HasSubstr("from concurrency 8 on"), HasSubstr("about 8 requests"),
                    Not(HasSubstr("separate setups")), Not(HasSubstr("proxy"))));
}

TEST_F(Walls, SayWhereTheInterconnectMatters) {
  write("pcie.csv", std::string(kWallColumns) + "32,32,32768,32768,131,900,128,128,120\n");
  EXPECT_THAT(unwrapped(shell("commroof check pcie.csv --gpu l40s --tp 4 --config llama-3.1-70b").out),
              HasSubstr("The interconnect matters"));
}

/// One round of requests on a server with these slots, whose step takes a fixed time and a time for each
/// request.
ServingPoint round_on(int slots, double request_ms, int concurrency) {
  const int running = std::min(concurrency, slots);
  const int rounds = (concurrency + slots - 1) / slots;
  const double wall_s = rounds * (10 + (request_ms * running)) / 10;
  return {.concurrency = concurrency,
          .ok = concurrency,
          .failed = 0,
          .wall_s = wall_s,
          .tok_s = 100 * concurrency / wall_s,
          .peak_decoding = running};
}

RC_GTEST_PROP(KneeSearch, FindsAnyNumberOfSlots, ()) {
  const int slots = *rc::gen::inRange(1, 450);
  const std::vector<int> levels =
      serving::search_levels({.measure = [&](int concurrency) { return round_on(slots, 0, concurrency); }});
  RC_ASSERT(std::ranges::count(levels, slots) == 1);
  RC_ASSERT(levels.back() >= 2 * slots && levels.back() <= 4 * slots);
}

RC_GTEST_PROP(KneeSearch, EndsWithinAnEighthOfTheLastLevelThatMeetsTheTargets, ()) {
  const int most = *rc::gen::inRange(1, 1000);
  const auto measure = [&](int concurrency) {
    ServingPoint point = round_on(4096, 0, concurrency);
    point.goodput_rps = concurrency <= most ? concurrency / point.wall_s.value() : 0;
    return point;
  };
  const std::vector<int> levels = serving::search_levels({.measure = measure});
  RC_ASSERT(levels.back() > most);
  RC_ASSERT(*std::prev(std::ranges::upper_bound(levels, most)) >= most - (most / 8));
}

TEST(KneeSearch, GoesOnAfterOneSlowMeasurement) {
  bool was_cold = false;
  const auto measure = [&](int concurrency) {
    return round_on(4096, concurrency == 4 && !std::exchange(was_cold, true) ? 100 : 0, concurrency);
  };
  EXPECT_THAT(serving::search_levels({16, measure}), ElementsAre(1, 2, 4, 8, 16));
}

}  // namespace
}  // namespace commroof::test
