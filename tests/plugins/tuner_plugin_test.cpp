// These tests call the built tuner plugin as each version of NCCL calls it.

#include <dlfcn.h>

#include <filesystem>

#include "plugins/tuner/abi.hpp"
#include "support/process.hpp"
#include "tuning/output_files.hpp"

namespace commroof::test {
namespace {

namespace abi = tuner_plugin;

constexpr int kAllGatherId = 2;
constexpr int kAllReduceId = 4;
constexpr std::string_view kLeftAlone = "nothing, 0 channels";

class TunerPlugin : public InFolder {
 protected:
  struct TunerCall {
    std::size_t bytes = 2000;
    int function = kAllReduceId;
    std::size_t ranks = 4;
    std::size_t nodes = 1;
    int num_pipe_ops = 1;
    bool allows_ll128 = true;
  };

  void SetUp() override {
    write("rules", tuning::render_rules(
                       {{Collective::all_reduce, 1000, 2000, TunerAlgorithm::tree, Protocol::ll, 3},
                        {Collective::all_reduce, 3000, 3000, TunerAlgorithm::ring, Protocol::ll128, 8}},
                       4, 1));
  }
  void TearDown() override { unsetenv(kRulesVariable); }

  /// Loads a fresh copy, since the plugin reads its rules once.
  void load(const std::string& rules = "rules") {
    const std::string copy = path(fmt::format("plugin{}.so", ++copies_));
    std::filesystem::copy_file(built("libnccl-tuner-commroof.so"), copy);
    setenv(kRulesVariable, path(rules).c_str(), 1);
    library_ = dlopen(copy.c_str(), RTLD_NOW);
    ASSERT_NE(library_, nullptr);
  }

  template <class Init, class GetCollInfo>
  [[nodiscard]] const abi::TunerInterface<Init, GetCollInfo>& tuner(int version) const {
    return *static_cast<abi::TunerInterface<Init, GetCollInfo>*>(
        dlsym(library_, fmt::format("ncclTunerPlugin_v{}", version).c_str()));
  }

  /// Returns what NCCL would make of the plugin's reply, as in "tree ll, 3 channels".
  [[nodiscard]] std::string decision(int version, const TunerCall& call) const {
    std::array<float, 21> costs{};
    costs.fill(10);
    for (std::size_t i = 1; i < costs.size(); i += 3) costs.at(i) = call.allows_ll128 ? 10 : -1;
    void* context = nullptr;
    int algorithm = -1;
    int protocol = -1;
    int channels = 0;
    const auto& oldest = tuner<abi::InitV2, abi::GetCollInfoV2>(version);
    const auto& newest = tuner<abi::InitV5, abi::GetCollInfoV4>(version);
    int status = version >= 5 ? newest.init(&context, 1, call.ranks, call.nodes, nullptr, nullptr, nullptr)
                              : oldest.init(call.ranks, call.nodes, nullptr, &context);
    if (version == 2)
      status |= oldest.get_coll_info(context, call.function, call.bytes, 0, 0, call.num_pipe_ops, &algorithm,
                                     &protocol, &channels);
    if (version == 3)
      status |= tuner<abi::InitV2, abi::GetCollInfoV3>(3).get_coll_info(
          context, call.function, call.bytes, call.num_pipe_ops, costs.data(), 6, 3, &channels);
    if (version >= 4)
      status |= newest.get_coll_info(context, call.function, call.bytes, call.num_pipe_ops, costs.data(), 7,
                                     3, 0, &channels);
    EXPECT_EQ(status | newest.destroy(context), 0);
    if (const auto free = static_cast<int>(std::ranges::find(costs, 0.0F) - costs.begin()); free < 21)
      std::tie(algorithm, protocol) = std::pair(free / 3, free % 3);
    return fmt::format("{}, {} channels",
                       algorithm < 0 ? "nothing"
                                     : fmt::format("{} {}", name_of(static_cast<TunerAlgorithm>(algorithm)),
                                                   name_of(static_cast<Protocol>(protocol))),
                       channels);
  }

 private:
  void* library_ = nullptr;
  int copies_ = 0;
};

TEST_F(TunerPlugin, EveryVersionAppliesARuleAndLeavesAllElseToNccl) {
  load();
  for (int version = 2; version <= 6; ++version) {
    EXPECT_EQ(decision(version, {.bytes = 1000}), "tree ll, 3 channels");
    EXPECT_EQ(decision(version, {.bytes = 2000}), "tree ll, 3 channels");
    for (const TunerCall& other :
         {TunerCall{.bytes = 999}, TunerCall{.bytes = 2001}, TunerCall{.function = kAllGatherId},
          TunerCall{.ranks = 8}, TunerCall{.nodes = 2}, TunerCall{.num_pipe_ops = 2}})
      EXPECT_EQ(decision(version, other), kLeftAlone) << version;
  }
}

TEST_F(TunerPlugin, Ll128IsChosenOnlyWhereNcclIsKnownToAllowIt) {
  load();
  EXPECT_EQ(decision(2, {.bytes = 3000}), kLeftAlone);
  for (int version = 3; version <= 6; ++version) {
    EXPECT_EQ(decision(version, {.bytes = 3000}), "ring ll128, 8 channels");
    EXPECT_EQ(decision(version, {.bytes = 3000, .allows_ll128 = false}), kLeftAlone);
  }
}

TEST_F(TunerPlugin, AFileAsAnEditorSavesItIsRead) {
  write("rules",
        "\xef\xbb\xbf# mine\r\n\r\ncommroof-rules 1\r\nall_reduce\t4 1 1000 2000 Tree LL 3 # fastest");
  load();
  EXPECT_EQ(decision(6, {}), "tree ll, 3 channels");
}

TEST_F(TunerPlugin, AMissingOrBadFileIsOneWarningAndNoRuleApplies) {
  const std::string good = read("rules");
  const std::vector<std::array<std::string, 3>> cases{
      {"", "absent: ", "No such file"},
      {"allreduce,0,100,tree,ll,2,-1,-1\n", "rules:1: ", "'commroof-rules 1'"},
      {good + "all_reduce 4 1 1 2 ring ll\n", "rules:6: ", "8 columns"},
      {good + "all_reduce 4 1 1 2K ring ll 1\n", "rules:6: ", "'to'"},
      {good + "all_reduce 4 1 1 2 rnig ll 1\n", "rules:6: ", "tree, ring"},
      {good + "all_reduce 4 1 1 2 ring ll 65\n", "rules:6: 'channels'", "64"},
      {good + std::string(kMiB, '\n'), "rules: ", "1 MiB"}};
  for (const auto& [text, place, cause] : cases) {
    write("rules", text);
    load(text.empty() ? "absent" : "rules");
    testing::internal::CaptureStderr();
    EXPECT_EQ(decision(6, {}), kLeftAlone);
    EXPECT_EQ(decision(4, {}), kLeftAlone);
    const std::string warnings = testing::internal::GetCapturedStderr();
    EXPECT_THAT(warnings, AllOf(HasSubstr(place), HasSubstr(cause)));
    EXPECT_EQ(std::ranges::count(warnings, '\n'), 1);
  }
}

}  // namespace
}  // namespace commroof::test
