#include "render/document.hpp"
#include "result/result_json.hpp"
#include "result/sweep.hpp"
#include "support/process.hpp"
#include "support/property.hpp"
#include "support/reading.hpp"
#include "support/samples.hpp"
#include "util/environment.hpp"
#include "util/error.hpp"
#include "util/secrets.hpp"

namespace commroof::test {
namespace {

using ::testing::ThrowsMessage;

TEST(Sizes, SuffixesArePowersOf1024InAnySpelling) {
  EXPECT_EQ(parse_size("8"), 8U);
  EXPECT_EQ(parse_size("64k"), 65536U);
  EXPECT_EQ(parse_size("1.5GiB"), 1610612736U);
  EXPECT_EQ(parse_size("2 MB"), 2097152U);
  EXPECT_EQ(parse_size("1e3"), 1000U) << "as nccl-tests reads it";
  for (const char* bad : {"", "K", "-1", "1T", "1e", "1.2.3", "8 cats", "99999999999G"})
    EXPECT_EQ(parse_size(bad), std::nullopt) << bad;
}

TEST(Units, PrintThreeSignificantDigits) {
  EXPECT_EQ(format_number(366.37), "366");
  EXPECT_EQ(format_number(99.96), "100");
  EXPECT_EQ(format_number(0.012345), "0.0123");
  EXPECT_EQ(format_time(2422), "2.42 ms");
  EXPECT_EQ(format_size(8 * kGiB), "8 GiB");
  EXPECT_EQ(format_size(1536), "1.50 KiB");
}

RC_GTEST_PROP(Text, PrintableLeavesNoControlByteAndIsStable, (const std::string& text)) {
  const std::string clean = printable(text);
  for (const char c : clean) RC_ASSERT(static_cast<unsigned char>(c) >= 0x20 && c != 0x7F);
  RC_ASSERT(printable(clean) == clean);
}

TEST(Text, PrintableKeepsOnlyValidUtf8) {
  EXPECT_EQ(printable("µs 节点 🙂"), "µs 节点 🙂");
  // These are Latin-1, an overlong slash, a surrogate and a cut character.
  for (const char* invalid : {"\xE9", "\xC0\xAF", "\xED\xA0\x80", "\xE8\x8A"})
    EXPECT_EQ(replaced(printable(invalid), "\uFFFD", ""), "");
}

TEST(Text, WideCharactersTakeTwoColumnsAndAlignInTables) {
  EXPECT_EQ(std::tuple(display_width(""), display_width("5 µs"), display_width("节点1")),
            std::tuple(0U, 4U, 5U));
  render::Document document;
  document.add_filled(render::Table{.columns = {{.title = "host", .align = render::kLeft}, {.title = "n"}},
                                    .rows = {{"节点1", "7"}, {"node2", "8"}}});
  const std::string table = render::render_terminal(document, {});
  EXPECT_THAT(table, AllOf(HasSubstr("\n节点1  7\n"), HasSubstr("\nnode2  8\n")));
}

using Shell = InFolder;

TEST_F(Shell, ReadsQuotedWordsBackUnchanged) {
  EXPECT_EQ(shell(shell_command({"printf", "[%s]", "a b", "", "$(id)", "it's", "*"})).out,
            "[a b][][$(id)][it's][*]");
}

TEST(Sweep, SharesAreRoundedDownTo16BytesAsInNcclTests) {
  EXPECT_EQ(message_sizes({32, 32}, Collective::all_gather, 4, 4).at(0), 0U);
  EXPECT_EQ(message_sizes({1024, 1024}, Collective::reduce_scatter, 3, 4).at(0), 1008U);
  EXPECT_EQ(message_sizes({10, 10}, Collective::all_reduce, 3, 4).at(0), 8U);
  EXPECT_THAT(useful_sizes({.min = 8, .max = 256, .factor = 2}, Collective::all_gather, 4, 4),
              ElementsAre(64, 128, 256));
}

TEST(Sweep, EndlessAndEmptyRangesAreRefused) {
  EXPECT_THROW(requested_sizes({.min = 0, .max = 8, .factor = 2}), InputError);
  EXPECT_THROW(requested_sizes({.min = 8, .max = 16, .step = 0}), InputError);
  EXPECT_THROW(requested_sizes({.min = 8, .max = kGiB, .step = 1}), InputError);
  EXPECT_THROW(requested_sizes({.min = 16, .max = 8}), InputError);
}

TEST(Environment, SecretsAndUnrelatedVariablesAreNotRecordable) {
  EXPECT_TRUE(is_recordable({"NCCL_ALGO", "Ring"}));
  EXPECT_TRUE(is_recordable({"NCCL_IB_PKEY", "1"}));
  EXPECT_FALSE(is_recordable({"HOME", "/home/me"}));
  EXPECT_FALSE(is_recordable({"NCCL_PLUGIN_APIKEY", "x"}));
  EXPECT_FALSE(is_recordable({"CUDA_REPO_TOKEN", "x"}));
  EXPECT_FALSE(is_recordable({"NCCL_METRICS", "https://me:x@example.org"}));
}

TEST(ResultJson, SurvivesARoundTrip) {
  const std::string json = result_to_json(ideal_result());
  EXPECT_EQ(result_to_json(result_from_json(json)), json);
  EXPECT_EQ(result_from_json(json).runs.at(0).points.at(30).bytes, 8 * kGiB);
}

TEST(ResultJson, AFaultIsNamedByItsKey) {
  const auto reading = [](const char* json) { return [json] { result_from_json(json); }; };
  EXPECT_THAT(reading(R"({"format": 2})"),
              ThrowsMessage<InputError>(AllOf(HasSubstr("format 2"), HasSubstr("format 1"))));
  EXPECT_THAT(reading(R"({"format": 1, "runs": [{"launch": "lazy"}]})"),
              ThrowsMessage<InputError>(AllOf(HasSubstr(".runs[0].launch"), HasSubstr("eager, graph"))));
}

TEST(CommandLines, LoseSecretsInEveryFormThatTheyAreWrittenIn) {
  const Strings words{
      "--env",
      "A=s3cret s3cret",
      "--env=B=s3cret",
      "--api-key",
      "s3cret",
      "--launcher",
      "wrap --password s3cret --token=s3cret -x C=s3cret -q https://me:s3cret@host/ -np {ranks}",
      "--env",
      "NCCL_ALGO=Ring"};
  EXPECT_THAT(join(without_secrets(words), " "),
              AllOf(Not(HasSubstr("s3cret")), HasSubstr("-np {ranks} --env NCCL_ALGO=Ring")));
}

}  // namespace
}  // namespace commroof::test
