// Which runs `compare` takes for repeats, and which it sets against each other.

#include "support/sweeps.hpp"

namespace commroof::test {
namespace {

using RunChange = std::function<void(commroof::Run&)>;

RunChange with_setting(const std::string& name, const std::string& value, double factor = 1) {
  return [=](commroof::Run& run) {
    run.settings.push_back({name, value, "environment"});
    slow_down(run, factor);
  };
}

/// Returns the verdict and the process counts of each out-of-place series, as in "slower 5 5".
Strings series_in(const nlohmann::json& json) {
  Strings all;
  for (const auto& series : json.at("series")) {
    if (series.at("placement") == "out_of_place")
      all.push_back(fmt::format("{} {} {}", series.at("verdict").get<std::string>(),
                                series.at("a_processes").get<int>(), series.at("b_processes").get<int>()));
  }
  return all;
}

struct OtherSetup {
  const char* name;
  const char* words;
  RunChange change;
};

class OtherSetups : public ComparingSides, public ::testing::WithParamInterface<OtherSetup> {
 protected:
  static MadeUpSide other(int processes, double factor) {
    return {.processes = processes, .factor = 3 * factor, .change = GetParam().change};
  }
};

TEST_P(OtherSetups, AreNoRepeatsAndHideNoRegression) {
  add("a", {});
  add("a", other(5, 1));
  add("b", other(5, 1.3));
  add("b", {.factor = 1.3});
  const auto json = gated("a b");
  EXPECT_THAT(series_in(json), ElementsAre("slower 5 5", "slower 5 5"));
  EXPECT_THAT(json.at("series").at(1).at("name").get<std::string>(), HasSubstr(GetParam().words));
  EXPECT_EQ(json.at("gate").at("outcome"), "failed");
}

TEST_P(OtherSetups, ThatOnlyAHasMakeBNoFaster) {
  add("a", other(8, 1));
  add("a", {.processes = 1});
  add("b", {.factor = 1.2});
  const auto json = gated("a b");
  EXPECT_EQ(json.at("verdict"), "slower");
  EXPECT_THAT(json.at("series").at(0).at("a_processes"), 1);
}

INSTANTIATE_TEST_SUITE_P(
    Facts, OtherSetups,
    ::testing::Values(OtherSetup{"nodes", "2 nodes", [](commroof::Run& run) { run.nodes = 2; }},
                      OtherSetup{"gpu", "A100", [](commroof::Run& run) { run.devices[0].name = "A100"; }},
                      OtherSetup{"medium", "host_memory",
                                 [](commroof::Run& run) { run.medium = Medium::host_memory; }},
                      OtherSetup{"setting", "NCCL_PROTO=LL", with_setting("NCCL_PROTO", "LL")}),
    [](const auto& instance) { return instance.param.name; });

class Matching : public ComparingSides {
 protected:
  /// The gate must fail, and for no other reason than these defects.
  Strings defects_of_b(const std::string& sides) {
    const auto json = gated(sides);
    EXPECT_EQ(json.at("gate").at("outcome"), "failed");
    EXPECT_EQ(json.at("gate").at("failures"), json.at("defects_of_b"));
    return json.at("defects_of_b").get<Strings>();
  }
};

TEST_F(Matching, SettingsThatNameAJobOrAHostsDevicesSplitNoSide) {
  const RunChange own_names = [](commroof::Run& run) {
    const std::string job = fmt::format("{}", run.devices[0].pid.value());
    for (const char* name : {"CUDA_VISIBLE_DEVICES", "NCCL_DEBUG_FILE", "NCCL_COMM_ID", "NCCL_HOSTID"})
      with_setting(name, job)(run);
    with_setting("NCCL_TOPO_FILE", "/scratch/" + job + "/topo.xml")(run);
    with_setting("NCCL_IB_HCA", "mlx5_" + run.devices[0].host)(run);
  };
  for (const char* side : {"a", "b"}) add(side, {.hosts = 5, .change = own_names});
  EXPECT_THAT(series_in(gated("a b")), ElementsAre("no-difference 5 5"));
}

TEST_F(Matching, OtherNicsOnTheSameHostAreAnotherSetup) {
  for (const char* side : {"a", "b"}) {
    add(side, {.change = with_setting("NCCL_IB_HCA", "mlx5_0")});
    add(side, {.change = with_setting("NCCL_IB_HCA", "mlx5_1", 2)});
  }
  EXPECT_THAT(series_in(gated("a b")), ElementsAre("no-difference 5 5", "no-difference 5 5"));
}

TEST_F(Matching, ALogThatStatesNoSettingsJoinsTheOthersOnlyIfItsTimesFit) {
  const RunChange plain = [](commroof::Run& run) { run.tool = "nccl-tests"; };
  for (const char* side : {"fits", "apart", "b"}) add(side, {.processes = 4, .change = plain});
  add("fits", {.processes = 1, .change = with_setting("NCCL_PROTO", "LL")});
  add("apart", {.processes = 1, .change = with_setting("NCCL_PROTO", "LL", 2)});
  EXPECT_THAT(series_in(gated("fits b")), ElementsAre("no-difference 5 4"));
  EXPECT_THAT(defects_of_b("apart b"), ElementsAre(HasSubstr("NCCL_PROTO=LL")));
}

TEST_F(Matching, WhatChangedBetweenTheSidesIsComparedAndNamed) {
  for (const auto& [protocol, factor] : {std::pair{"LL", 3.0}, std::pair{"Simple", 1.0}}) {
    const RunChange pin = with_setting("NCCL_PROTO", protocol, factor);
    add("a", {.change = pin});
    add("b", {.factor = 0.8, .change = [&](commroof::Run& run) {
                pin(run);
                with_setting("NCCL_BUFFSIZE", "8388608")(run);
                run.devices[0].name = "NVIDIA H200";
                run.library.version = "2.30.7";
              }});
  }
  EXPECT_THAT(series_in(gated("a b")), ElementsAre("faster 5 5", "faster 5 5"));
  EXPECT_THAT(text_of("a b"), AllOf(HasSubstr("Gate: passed"), HasSubstr("GPU NVIDIA H100 NVIDIA H200"),
                                    HasSubstr("NCCL_BUFFSIZE unset 8388608")));
}

TEST_F(Matching, AnUpgradeThatReachedSomeOfBIsJudgedOnItsOwn) {
  add("a", {});
  add("b", {.processes = 8});
  add("b",
      {.processes = 2, .factor = 1.3, .change = [](commroof::Run& run) { run.library.version = "2.30.7"; }});
  EXPECT_THAT(series_in(gated("a b")), ElementsAre("no-difference 5 8", "slower 5 2"));
  EXPECT_THAT(gated("a b").at("gate").at("failures").get<Strings>(),
              ElementsAre(HasSubstr("NCCL 2.30.7"), HasSubstr("NCCL 2.30.7")));
}

TEST_F(Matching, OtherRanksOrNodesAreNeitherFasterNorSlower) {
  add("a", {});
  add("ranks", {.factor = 0.5, .change = [](commroof::Run& run) { run.ranks = 2; }});
  add("nodes", {.factor = 0.5, .change = [](commroof::Run& run) { run.nodes = 2; }});
  add("unstated", {.change = [](commroof::Run& run) { run.nodes = run.ranks = std::nullopt; }});
  for (const char* sides : {"a ranks", "a nodes"}) {
    const auto json = gated(sides);
    EXPECT_EQ(json.at("verdict"), "different-shapes");
    EXPECT_EQ(json.at("gate").at("outcome"), "failed");
    EXPECT_THAT(json.at("series"), IsEmpty());
  }
  EXPECT_THAT(defects_of_b("a nodes"), ElementsAre(HasSubstr("4 ranks, 1 node")));
  EXPECT_THAT(series_in(gated("a unstated")), ElementsAre("no-difference 5 5"));
}

TEST_F(Matching, RunsThatLeftTheGpusPassNoGate) {
  add("a", {});
  add("b", {.factor = 0.5, .change = [](commroof::Run& run) { run.medium = Medium::host_memory; }});
  EXPECT_THAT(defects_of_b("a b"), ElementsAre(::testing::ContainsRegex("gpus.*host_memory")));
}

TEST_F(Matching, TimesInPlaceAreJudgedAndMustNotGoMissing) {
  const auto is_in_place = [](const Point& point) { return point.placement == Placement::in_place; };
  add("a", {});
  add("slow", {.change = [&](commroof::Run& run) { slow_down(run, 3, is_in_place); }});
  add("none", {.change = [&](commroof::Run& run) { std::erase_if(run.points, is_in_place); }});
  const auto json = gated("a slow");
  EXPECT_THAT(series_in(json), ElementsAre("no-difference 5 5"));
  EXPECT_EQ(json.at("series").at(1).at("verdict"), "slower");
  EXPECT_THAT(text_of("a slow"), ::testing::ContainsRegex("in place.*Gate: failed"));
  EXPECT_THAT(defects_of_b("a none"), ElementsAre(HasSubstr("in place")));
  EXPECT_EQ(gated("none a").at("gate").at("outcome"), "passed");
}

}  // namespace
}  // namespace commroof::test
