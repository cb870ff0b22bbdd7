// What passes the gate of `compare`.

#include "comparison/gate.hpp"

#include "support/sweeps.hpp"

namespace commroof::test {
namespace {

using GateOutcome = comparison::RegressionGate::Outcome;

comparison::RegressionGate gate_between(const MadeUpSide& a, const MadeUpSide& b, std::mt19937& random) {
  const Result before = a.measure(random);
  return comparison::apply_gate(comparison::compare(before, b.measure(random)), 0.05);
}

/// A drift is multiplied by `of_process` for whole processes, and by `of_size` for single times.
struct DriftModel {
  const char* name;
  int sizes;
  double of_process;
  double of_size;
  double jitter;  ///< Single times vary by this much more, whatever the drift.
  int hosts = 1;

  /// Returns the share of trials in which the gate of 5% does not pass.
  [[nodiscard]] double stopped(int runs, double drift, double factor, int trials) const {
    std::mt19937 random(static_cast<unsigned>(sizes + runs));
    const MadeUpSide a{
        runs, hosts, sizes, sizes > 11 ? 2U : 32U, drift * of_process, (drift * of_size) + jitter};
    MadeUpSide b = a;
    b.factor = factor;
    std::array<int, 3> outcomes{};
    for (int trial = 0; trial < trials; ++trial)
      ++outcomes.at(static_cast<std::size_t>(gate_between(a, b, random).outcome));
    const double share = 1 - (static_cast<double>(outcomes[0]) / trials);
    std::cout << fmt::format("{}: {} runs, drift {}, times {}: {:.1f}% of {} stopped, {} undecided\n", name,
                             runs, drift, factor, 100 * share, trials, outcomes[1]);
    return share;
  }
};

class SimulatedGate : public ::testing::TestWithParam<DriftModel> {};

TEST_P(SimulatedGate, StopsARegressionOf15PercentAtADriftOf8) {
  EXPECT_GE(GetParam().stopped(5, 0.08, 1.15, 400), 0.9);
}

TEST_P(SimulatedGate, SeldomStopsEqualSidesAtADriftOf2) {
  EXPECT_LE(GetParam().stopped(5, 0.02, 1, 400), 0.05);
}

INSTANTIATE_TEST_SUITE_P(Models, SimulatedGate,
                         ::testing::Values(DriftModel{"few_sizes", 5, 1, 0, 0.01},
                                           DriftModel{"few_sizes_each_on_its_own", 5, 0, 1, 0},
                                           DriftModel{"few_sizes_on_five_hosts", 5, 1, 0, 0.01, 5},
                                           DriftModel{"sweep", 31, 1, 0, 0.01},
                                           DriftModel{"sweep_with_more_jitter", 31, 1, 0, 0.02},
                                           DriftModel{"sweep_each_on_its_own", 31, 0, 1, 0}),
                         [](const auto& instance) { return instance.param.name; });

TEST(SimulatedGates, AreNoWeakerWithMoreRuns) {
  for (const int runs : {1, 2, 3, 5, 10})
    EXPECT_GE((DriftModel{"few_sizes", 5, 1, 0, 0.01}.stopped(runs, 0.08, 1.3, 200)),
              runs == 1 ? 0.95 : 0.99);
}

TEST(SimulatedGates, PassEqualSidesAtADriftOf8OnceThereAreEnoughRuns) {
  const DriftModel model{"few_sizes", 5, 1, 0, 0.01};
  const double with_five = model.stopped(5, 0.08, 1, 200);
  EXPECT_LT(model.stopped(20, 0.08, 1, 200), with_five / 3);
}

TEST(SimulatedGates, AreMostlyDecidedByTheRunsThatTheyAskFor) {
  std::mt19937 random(1);
  int undecided = 0;
  int decided = 0;
  for (int trial = 0; trial < 200; ++trial) {
    const auto with_runs = [&](int runs) {
      return gate_between({.processes = runs, .sizes = 2, .drift = 0.08},
                          {.processes = runs, .sizes = 2, .drift = 0.08, .factor = 1.15}, random);
    };
    const comparison::RegressionGate first = with_runs(5);
    if (first.outcome != GateOutcome::undecided) continue;
    ++undecided;
    decided += with_runs(first.runs_needed.value()).outcome == GateOutcome::failed ? 1 : 0;
  }
  std::cout << fmt::format("{} of {} undecided gates failed with the runs that they asked for\n", decided,
                           undecided);
  EXPECT_GT(undecided, 50);
  EXPECT_GE(decided, 0.8 * undecided);
}

TEST(SimulatedFleets, SeldomHaveAHealthyHostNamed) {
  std::mt19937 random(1);
  // Some processes land in a state that is a tenth slower throughout.
  const auto in_two_states = [&](commroof::Run& run) { slow_down(run, random() % 5 == 0 ? 1.1 : 1); };
  for (const auto& [name, fleet] :
       {std::pair{"8 hosts", MadeUpSide{.processes = 8, .hosts = 8, .sizes = 2, .drift = 0.02}},
        std::pair{"300 hosts", MadeUpSide{.processes = 300, .hosts = 300, .sizes = 2, .drift = 0.08}},
        std::pair{"100 hosts in two states",
                  MadeUpSide{.processes = 100, .hosts = 100, .sizes = 2, .change = in_two_states}}}) {
    int named = 0;
    for (int trial = 0; trial < 100; ++trial)
      named += gate_between(fleet, fleet, random).hosts.empty() ? 0 : 1;
    std::cout << fmt::format("{}: a host was named in {} of 100\n", name, named);
    EXPECT_LE(named, 5);
  }
}

class GateCommand : public ComparingSides {
 protected:
  /// Each process takes as long as its factor says.
  void add_levels(const std::string& folder, const std::vector<double>& factors) {
    for (const double factor : factors) add(folder, {.processes = 1, .factor = factor});
  }

  static auto slow_on(const Strings& hosts, double factor, Bytes from = 0) {
    return [=](commroof::Run& run) {
      if (std::ranges::count(hosts, run.devices[0].host) > 0)
        slow_down(run, factor, [&](const Point& point) { return point.bytes >= from; });
    };
  }
};

TEST_F(GateCommand, AnEstimateOverTheLimitThatMayBeNoiseIsUndecided) {
  add_levels("a", {0.9, 1, 1.1});
  add_levels("b", {1.17, 1.3, 1.43});
  EXPECT_EQ(gated("a b").at("verdict"), "unknown-noise");
  const auto gate = gated("a b").at("gate");
  EXPECT_EQ(gate.at("outcome"), "undecided");
  EXPECT_GT(gate.at("runs_needed"), 3);
  EXPECT_THAT(text_of("a b"), HasSubstr(fmt::format(" {} runs", gate.at("runs_needed").get<int>())));
  EXPECT_THAT(gate.at("failures").get<Strings>(),
              ElementsAre(HasSubstr("1 KiB to 1 GiB"), HasSubstr("1 KiB to 1 GiB")));
}

TEST_F(GateCommand, RunsThatScatterWidelySupportNoPass) {
  for (const char* side : {"a", "b"}) add_levels(side, {0.7, 1, 1.4});
  for (const char* side : {"c", "d"}) add_levels(side, {0.98, 1, 1.02});
  EXPECT_EQ(gated("a b").at("gate").at("outcome"), "undecided");
  EXPECT_GT(gated("a b").at("gate").at("upper_bound"), 0.15);
  EXPECT_LT(gated("c d").at("gate").at("upper_bound"), 0.06);
}

TEST_F(GateCommand, MoreHealthyProcessesDoNotHideSlowOnes) {
  add("a", {.processes = 8});
  add("b", {.processes = 2, .factor = 3});
  for (int healthy = 2; healthy <= 8; healthy += 2) {
    add("b", {.processes = 2});
    EXPECT_EQ(gated("a b").at("gate").at("passed"), false) << healthy;
  }
  EXPECT_THAT(text_of("a b"), ::testing::ContainsRegex(" 2 [a-z ]+ 10 processes"));
}

TEST_F(GateCommand, NamesOnlyTheSizesThatChanged) {
  const auto in_the_middle = [](const Point& point) {
    return point.bytes >= kMiB && point.bytes <= 8 * kMiB;
  };
  add("a", {.sizes = 21, .step = 2, .drift = 0.01, .jitter = 0.01});
  add("b", {.sizes = 21, .step = 2, .drift = 0.01, .jitter = 0.01, .change = [&](commroof::Run& run) {
              slow_down(run, 1.3, in_the_middle);
            }});
  const auto sizes = ::testing::MatchesRegex("[^0-9]+[0-9]+%[^0-9]+1 MiB to 8 MiB[^%]*");
  EXPECT_THAT(gated("a b").at("gate").at("failures").get<Strings>(), ElementsAre(sizes, sizes));
}

TEST_F(GateCommand, NamesTheHostsThatGotSlowerAndFailsForThem) {
  add("a", {.processes = 8, .hosts = 8, .drift = 0.02});
  add("b", {.processes = 8, .hosts = 8, .drift = 0.02, .change = slow_on({"node1", "node4", "node6"}, 3)});
  const auto json = gated("a b");
  EXPECT_EQ(json.at("verdict"), "slower");
  EXPECT_EQ(json.at("gate").at("outcome"), "failed");
  for (const auto& hosts : {json.at("slower_hosts"), json.at("gate").at("hosts")})
    EXPECT_THAT(hosts.get<Strings>(), ElementsAre("node1", "node4", "node6"));
  EXPECT_NEAR(json.at("series").at(0).at("slower_hosts").at(0).at("change"), 2, 0.3);
  EXPECT_THAT(text_of("a b"), ::testing::ContainsRegex("node1, node4 and node6.*Gate"));
  EXPECT_THAT(gated("b a").at("slower_hosts"), IsEmpty());
}

TEST_F(GateCommand, FindsOneHostOfManyThatLostBandwidthBesideOneThatWasRepaired) {
  add("a", {.processes = 60, .hosts = 60, .drift = 0.02, .change = slow_on({"node3"}, 4)});
  add("b", {.processes = 60, .hosts = 60, .drift = 0.02, .change = slow_on({"node17"}, 1.3, 16 * kMiB)});
  const auto json = gated("a b");
  EXPECT_THAT(json.at("gate").at("hosts").get<Strings>(), ElementsAre("node17"));
  EXPECT_EQ(json.at("series").at(0).at("slower_hosts").at(0).at("from_bytes"), 16 * kMiB);
}

TEST_F(GateCommand, DoesNotBlameASlowHostsPartners) {
  for (int first = 0; first < 5; ++first) {
    for (int second = first + 1; second < 5; ++second) {
      const auto on_both = [&](commroof::Run& run) {
        run.nodes = 2;
        run.devices[0].host = fmt::format("node{}", first);
        run.devices.push_back({.rank = 1, .host = fmt::format("node{}", second)});
      };
      add("a", {.processes = 1, .change = on_both});
      add("b", {.processes = 1, .factor = first == 2 || second == 2 ? 2.0 : 1.0, .change = on_both});
    }
  }
  EXPECT_THAT(gated("a b").at("slower_hosts").get<Strings>(), ElementsAre("node2"));
}

TEST_F(GateCommand, NoBrokenSidePasses) {
  for (const char* side : {"a", "one_empty", "one_cut"}) add(side, {});
  add("a", {.processes = 1});
  write("one_empty/node5.log", "");
  add("one_cut", {.processes = 1, .change = [](commroof::Run& run) { run.complete = false; }});
  write("empty.log", "");
  EXPECT_EQ(gated("a one_empty").at("gate").at("outcome"), "failed");
  EXPECT_EQ(gated("a one_cut").at("gate").at("outcome"), "failed");
  EXPECT_EQ(shell("commroof compare a empty.log --fail-over 5%").code, 2);
}

TEST_F(GateCommand, FindsAHostThatLostOnlyAtAFewSizes) {
  const MadeUpSide fleet{.processes = 8, .hosts = 8, .sizes = 24, .step = 2, .drift = 0.02, .jitter = 0.01};
  add("a", fleet);
  for (const auto& [from, to] : {std::pair{kMiB, 4 * kMiB}, std::pair{4 * kGiB, 8 * kGiB}}) {
    MadeUpSide after = fleet;
    after.change = [from = from, to = to](commroof::Run& run) {
      if (run.devices[0].host == "node3")
        slow_down(run, 3, [&](const Point& at) { return at.bytes >= from && at.bytes <= to; });
    };
    add(fmt::format("b{}", from), after);
    const auto json = gated(fmt::format("a b{}", from));
    EXPECT_THAT(json.at("gate").at("hosts").get<Strings>(), ElementsAre("node3"));
    EXPECT_EQ(json.at("series").at(0).at("slower_hosts").at(0).at("to_bytes"), to);
  }
}

TEST_F(GateCommand, AHostThatLostItsRunOrItsGpusFailsIt) {
  add("a", {.processes = 4, .hosts = 4});
  add("gone", {.processes = 3, .hosts = 3});
  add("fewer", {.processes = 4, .hosts = 4, .change = [](commroof::Run& run) {
                  if (run.devices[0].host == "node3") run.ranks = 3;
                }});
  for (const char* sides : {"a gone", "a fewer"}) {
    const auto json = gated(sides);
    EXPECT_EQ(json.at("gate").at("outcome"), "failed");
    EXPECT_THAT(json.at("defects_of_b").get<Strings>(), ElementsAre(HasSubstr("node3")));
  }
}

TEST_F(GateCommand, OneLargeSizeThatTakesFarLongerNeedsMoreThanOneRun) {
  add("a", {.processes = 1});
  add("b", {.processes = 1, .change = [](commroof::Run& run) {
              slow_down(run, 3, [](const Point& at) { return at.bytes == 16 * kMiB; });
            }});
  EXPECT_EQ(gated("a b").at("gate").at("outcome"), "undecided");
}

}  // namespace
}  // namespace commroof::test
