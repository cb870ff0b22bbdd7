// What workers tell their supervisor, on its way through a launcher.

#include "protocol/record_stream.hpp"
#include "support/process.hpp"
#include "support/property.hpp"
#include "util/error.hpp"

namespace commroof::test {
namespace {

TEST(Records, AreFoundBehindALaunchersPrefix) {
  const auto record =
      decode_record("[1,0]<stdout>:" + encode_record(Point{.bytes = 64, .time_us = 1.5}) + "\r");
  EXPECT_EQ(std::get<Point>(record.value()).time_us, 1.5);
  EXPECT_FALSE(decode_record("NCCL version 2.30.7").has_value());
}

TEST(Records, ARightChecksumOverSomethingElseIsStillDamage) {
  EXPECT_THROW(decode_record("@commroof 8cdc1683 x"), MeasurementError);
}

RC_GTEST_PROP(Records, AreNeverMisreadAfterACutOrASplice, ()) {
  const std::string line = encode_record(Point{.bytes = 1048576, .time_us = 34.9});
  const auto at = *rc::gen::inRange<std::size_t>(line.find(' ') + 1, line.size());
  RC_ASSERT_THROWS_AS(decode_record(line.substr(0, at)), MeasurementError);
  RC_ASSERT_THROWS_AS(decode_record(line.substr(0, at) + "7" + line.substr(at)), MeasurementError);
}

std::string arbitrary_long_text() {
  const auto word = rc::gen::element<std::string>("a", " ", "+", ".", "\"", "\n", "µ", "€", "@commroof ",
                                                  "@commroof-part ");
  const auto count = *rc::gen::inRange<std::size_t>(1000, 3000);
  return join(*rc::gen::container<Strings>(count, word), "");
}

Strings lines_carrying(const Record& record) {
  const std::string text = record_lines(record);
  const auto lines = split(trim(text), '\n');
  return {lines.begin(), lines.end()};
}

RC_GTEST_PROP(Records, LongOnesArriveWholeInShortLinesAmongOtherOutput, ()) {
  const std::string text = arbitrary_long_text();
  std::string output;
  const Strings lines = lines_carrying(Heartbeat{text});
  for (const std::string& line : lines) {
    RC_ASSERT(line.size() < 1000U);
    RC_ASSERT(!contains(line, "\xC2+") && !contains(line, "\xE2+") && !contains(line, "\x82+"));
    output += fmt::format("1: {}1: NCCL version\n0: {}\r\n", record_lines(ProcessStarted{}), line);
  }
  const std::vector<Record> records = records_in(output);
  RC_ASSERT(records.size() == lines.size() + 1);
  RC_ASSERT(std::get<Heartbeat>(records.back()).activity == text);
}

RC_GTEST_PROP(Records, ALostPartIsDamage, ()) {
  const Strings lines = lines_carrying(Heartbeat{arbitrary_long_text()});
  Strings damaged = lines;
  damaged.erase(damaged.begin() + *rc::gen::inRange<std::ptrdiff_t>(0, std::ssize(lines)));
  RC_ASSERT_THROWS_AS(records_in(join(damaged, "\n") + "\n" + join(lines, "\n")), MeasurementError);
}

using Labelled = WithMpi;

TEST_F(Labelled, RunReadsThroughALauncherThatCutsLinesAsSrunDoes) {
  write(
      "label",
      R"(set -o pipefail; mpirun -np 2 --bind-to none "$@" | stdbuf -oL fold -b -w 1023 | sed -u 's/^/0: /')");
  const std::string value(3000, 'x');
  const Outcome outcome = shell(fmt::format(
      "NCCL_NOTE={} commroof run --backend mpi --quick --max-bytes 64K --launcher 'bash label' -o out",
      value));
  ASSERT_EQ(outcome.code, 0) << outcome.out << outcome.err;
  const Result result = result_in("out");
  expect_verified(result, 3);
  EXPECT_EQ(find_setting(result.runs.at(0), "NCCL_NOTE")->value, value);
}

}  // namespace
}  // namespace commroof::test
