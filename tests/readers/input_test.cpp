// The table of formats, and the ways in which a reader can ask for its input.

#include "readers/input/json_parser.hpp"
#include "result/result_json.hpp"
#include "support/reading.hpp"
#include "support/snapshot.hpp"

namespace commroof::test {
namespace {

using readers::InputFile;

TEST(InputFormats, AreThoseOfTheManualsTable) {
  const std::string page = read_file(in_source("docs/reference/inputs.md")).value();
  const std::string table = page.substr(page.find("| Format |"));
  Strings documented;
  for (const std::string_view row : split(std::string_view(table).substr(0, table.find("\n\n")), '\n'))
    documented.emplace_back(trim(split(row, '|').at(1)));
  Strings titles{"Format", "---"};
  for (const readers::InputFormat& format : readers::kInputFormats) titles.emplace_back(format.title);
  EXPECT_THAT(documented, ::testing::UnorderedElementsAreArray(titles));
}

using InputFiles = InFolder;

TEST_F(InputFiles, ThatCannotBeReadAreRefusedWithTheirCause) {
  write("notes.txt", "hello\n");
  write("cut.json", "{\"format\": 1,\n\"runs\": [");
  write("damaged.json", "{\"format\": 1,\n\"runs\": [}}");
  write("logs.zip", "PK\x03\x04");
  std::string errors;
  for (const char* name : {"notes.txt", "cut.json", "damaged.json", "logs.zip", "absent.log"}) {
    const Outcome outcome = shell(fmt::format("commroof import {}", name));
    EXPECT_EQ(outcome.code, 2) << name;
    errors += outcome.err;
  }
  expect_snapshot("unreadable-inputs.txt", errors);
}

TEST_F(InputFiles, GiveEveryByteUnchangedEvenThroughGzip) {
  std::string pickle = "\x80\x04";
  for (int i = 0; i < 200'000; ++i) pickle += static_cast<char>(i % 251);
  write("dump", pickle);
  ASSERT_EQ(shell("gzip -k dump").code, 0);
  for (const char* name : {"dump", "dump.gz"}) {
    InputFile input(path(name));
    std::string bytes;
    for (std::string_view next = input.peek(); !next.empty(); next = input.peek()) {
      bytes += next.substr(0, 1000);
      input.skip(next.substr(0, 1000).size());
    }
    EXPECT_TRUE(bytes == pickle) << name;
    EXPECT_TRUE(InputFile(path(name)).read_all(kMiB) == pickle) << name;
    EXPECT_THAT([&] { InputFile(path(name)).read_all(kKiB); }, refuses_naming(name, "1 KiB"));
  }
}

TEST_F(InputFiles, InUtf16KeepACharacterThatLiesAcrossTwoChunks) {
  std::string wide = "\xFF\xFE";
  std::string expected;
  for (int i = 0; i < 40'000; ++i) {
    wide += "\x3D\xD8\x42\xDE";
    expected += "🙂";
  }
  write("wide", wide);
  EXPECT_TRUE(InputFile(path("wide")).next_line().value().text == expected);
  EXPECT_THAT([] { read_text("\xFF\xFE\x42\xDE"); }, refuses_naming("log: ", "UTF-16"));
}

TEST_F(InputFiles, InUtf16AreRefusedIfUtf8WasAppended) {
  std::string wide = "\xFF\xFE";
  for (const char c : sample("all_reduce.log")) wide += {c, '\0'};
  // Both bytes of this box-drawing character are printable ASCII.
  for (int i = 0; i < 40; ++i) wide += "P%";
  wide += {'\n', '\0'};
  EXPECT_EQ(read_text(wide).runs.size(), 1U);
  for (const std::string& more :
       {sample("all_reduce.log"), std::string("RuntimeError: CUDA error: launch failure\n")})
    EXPECT_THAT([&] { read_text(wide + more); }, refuses_naming("log: ", "UTF-8"));
}

TEST_F(InputFiles, StreamTheItemsOfAJsonListWithoutKeepingThem) {
  std::string trace = "{\"traceEvents\": [\n";
  for (int i = 0; i < 10'000; ++i)
    trace += fmt::format("{{\"ts\": {}, \"args\": {{\"dims\": [1, 2]}}}},\n", i);
  write("whole.json", trace + "{}], \"rank\": 3}");
  write("cut.json", trace + R"({"args": {}, "ts": 1)");
  std::size_t events = 0;
  const auto on_item = [&](const std::string& key, const Json& item) {
    if (item.empty()) return;
    EXPECT_EQ(key, "traceEvents");
    EXPECT_EQ(item.at("ts"), events++);
    EXPECT_EQ(item.at("args").at("dims").size(), 2U);
  };
  InputFile whole(path("whole.json"));
  EXPECT_EQ(readers::parse_json_object(whole, kGiB, on_item).value().object.dump(),
            R"({"traceEvents":[],"rank":3})");
  EXPECT_EQ(std::pair(std::exchange(events, 0), whole.line_number()), std::pair(10'000UL, 10'002L));
  InputFile cut(path("cut.json"));
  EXPECT_TRUE(readers::parse_json_object(cut, kGiB, on_item).value().is_cut);
  EXPECT_EQ(events, 10'000U);
  InputFile limited(path("whole.json"));
  EXPECT_THAT([&] { readers::parse_json_object(limited, 100 * kKiB); },
              refuses_naming("whole.json:", "100 KiB"));
}

TEST(JsonInput, KeepsNumbersExactAndReadsPythonsNonNumbersAsNull) {
  InputFile input("log", R"({"a": [18446744073709551615, -3, 0.30000000000000004, NaN, -Infinity, "NaN"]})");
  EXPECT_EQ(readers::parse_json_document(input, nullptr).object.dump(),
            R"({"a":[18446744073709551615,-3,0.30000000000000004,null,null,"NaN"]})");
}

TEST(JsonInput, CutShortInACodeBlockGivesItsWholeEntries) {
  const std::string json = sample("nccl-tests.json");
  const Result result = read_text("```json\n" + json.substr(0, json.rfind("\"size\"") + 3) + "\n```\n");
  EXPECT_EQ(std::pair(result.runs.at(0).points.size(), result.runs.at(0).complete), std::pair(4UL, false));
  EXPECT_THAT(result.notes, ElementsAre(unread_note("log:2: ")));
}

TEST(JsonInput, ASecondResultInOneFileIsNotDroppedSilently) {
  const std::string json = result_to_json(read_text(sample("all_reduce.log")));
  EXPECT_THAT(read_text(json + json).notes,
              ElementsAre(unread_note(fmt::format("log:{}: ", std::ranges::count(json, '\n') + 1))));
}

}  // namespace
}  // namespace commroof::test
