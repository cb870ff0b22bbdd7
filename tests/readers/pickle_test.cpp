#include "readers/flight_recorder/plain_data.hpp"
#include "support/process.hpp"
#include "support/property.hpp"
#include "support/reading.hpp"
#include "util/rank_list.hpp"

namespace commroof::test {
namespace {

using readers::PlainData;
using namespace std::string_literals;

TEST(Pickles, AreReadAsPythonWritesThem) {
  // pickle.dumps({"a": [-1, 300, 2**40, True, None, 0.5], "b": ("x", "x")}, 4)
  const PlainData data = PlainData::from_pickle(
      "\x80\x04\x95\x33\0\0\0\0\0\0\0}\x94(\x8c\x01\x61\x94]\x94(J\xff\xff\xff\xffM,"
      "\x01\x8a\x06\0\0\0\0\0\x01\x88NG?\xe0\0\0\0\0\0\0e"
      "\x8c\x01\x62\x94\x8c\x01x\x94h\x04\x86\x94u."s);
  std::vector<std::optional<std::int64_t>> numbers;
  for (const PlainData::Value item : data.items(data.field(data.root(), "a")))
    numbers.push_back(data.integer(item));
  EXPECT_THAT(numbers, ElementsAre(-1, 300, std::int64_t{1} << 40U, 1, std::nullopt, std::nullopt));
  EXPECT_EQ(data.text(data.items(data.field(data.root(), "b"))[1]), "x");
}

using PickleFiles = InFolder;

TEST_F(PickleFiles, APickleThatWouldRunACommandIsRefused) {
  write("rank_0", "\x80\x02}X\x07\0\0\0entriescos\nsystem\nX\x09\0\0\0touch ran\x85Rs."s);
  const Outcome outcome = shell("commroof check rank_0");
  EXPECT_EQ(outcome.code, 2);
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("rank_0"), HasSubstr("0x63")));
  EXPECT_FALSE(file_exists(path("ran")));
}

TEST(Pickles, CannotClaimMemoryThatTheyDoNotFill) {
  for (const std::string& bytes :
       {"Nr\xff\xff\xff\xff."s, "X\xff\xff\xff\x7f."s, "h\x05."s, "e."s, "](}u."s, "."s})
    EXPECT_THROW(PlainData::from_pickle("\x80\x02" + bytes), InputError);
}

RC_GTEST_PROP(Dumps, ThatAreDamagedAnywhereAreReadOrNamed, ()) {
  std::string bytes = sample(*rc::gen::element("hang/dumps/rank_0", "hang/json/trace_0.json"));
  const auto place = [&] { return *rc::gen::resize(100, rc::gen::inRange<std::size_t>(400, bytes.size())); };
  for (int count = *rc::gen::inRange(0, 4); count > 0; --count) bytes[place()] = *rc::gen::arbitrary<char>();
  if (*rc::gen::arbitrary<bool>()) bytes.resize(place() + 1);
  const Result result = read_texts({{"rank_0", bytes}});
  RC_ASSERT(result.dumps.size() + result.notes.size() == 1U);
}

TEST(Dumps, TakeTheirRankFromTheirGroupsIfTheirNameHasNone) {
  EXPECT_EQ(read_texts({{"dump-of-pid-4117.pkl", sample("hang/dumps/rank_3")}}).dumps.at(0).rank, 3);
  EXPECT_THAT(read_texts({{"dump", R"({"pg_status":{},"pg_config":{"0":{"ranks":"[0, 1]"}}})"}}).notes,
              ElementsAre(unread_note("dump", "rank")));
}

RC_GTEST_PROP(RankLists, AreUnpackedAsTheyWerePacked, ()) {
  const auto ranks = *rc::gen::container<std::vector<int>>(rc::gen::inRange(0, 12));
  RC_ASSERT(unpack_ranks(pack_ranks(ranks)) == ranks);
}

}  // namespace
}  // namespace commroof::test
