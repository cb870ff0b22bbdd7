// However a log was prefixed, saved, wrapped, interleaved or cut, no figure read from it may change.

#include <algorithm>
#include <set>

#include "support/process.hpp"
#include "support/property.hpp"
#include "support/reading.hpp"
#include "util/error.hpp"

namespace commroof::test {
namespace {

std::string figures_of(const Point& point) {
  return fmt::format("{} {} {} {} {}", point.bytes, name_of(point.placement), point.time_us, point.algbw_gbs,
                     point.busbw_gbs.value_or(-1));
}

Strings reading_of(const std::string& text) {
  const Result result = read_text(text);
  Strings lines;
  for (const commroof::Run& run : result.runs) {
    lines.push_back(fmt::format("{} {} {} {} {}", run.collective ? name_of(*run.collective) : "?",
                                run.ranks.value_or(0), run.nodes.value_or(0), run.complete,
                                run.library.version.value_or("")));
    for (const Point& point : run.points)
      lines.push_back(
          fmt::format("{} {} {}", figures_of(point), point.wrong.value_or(99), point.max_error.value_or(99)));
  }
  for (const Topology& topology : result.topologies)
    lines.push_back(fmt::format("{} {}", topology.gpus.size(), topology.nics.size()));
  lines.push_back(fmt::format("{} notes", result.notes.size()));
  return lines;
}

rc::Gen<std::string> any_text_sample() {
  return rc::gen::map(rc::gen::element<std::string>("all_reduce.log", "all_gather-2021.log", "mscclpp.log",
                                                    "mscclpp.jsonl", "osu.txt", "topo.txt", "topo.xml"),
                      sample);
}

/// "{}" stands for the line's number.
rc::Gen<std::string> any_prefix() {
  return rc::gen::element<std::string>(
      "", "    ", "> ", "0: ", " 12: ", "[1,0]<stdout>:", "(RayWorker pid=4711) ", "[pod/nccl-0/main] ",
      "[STAT]:", "2026-01-01T10:00:{:02}.123456789Z ",
      "Jan  5 10:00:{:02} node7 job[42]: ", "[rank0]: ", "17 ", "line {} | ", "\x1b[36m(task pid=9)\x1b[0m ");
}

std::string with_prefix(const std::string& text, const std::string& prefix) {
  std::string prefixed;
  int number = 0;
  for (const std::string_view line : split(std::string_view(text).substr(0, text.size() - 1), '\n')) {
    ++number;
    prefixed += fmt::vformat(prefix, fmt::make_format_args(number)) + std::string(line) + "\n";
  }
  return prefixed;
}

RC_GTEST_PROP(Readings, DoNotChangeWithALinePrefix, ()) {
  const std::string text = *any_text_sample();
  RC_ASSERT(reading_of(with_prefix(text, *any_prefix())) == reading_of(text));
}

RC_GTEST_PROP(Readings, DoNotChangeWithLineEndsOrEncoding, ()) {
  const std::string text = *rc::gen::oneOf(
      any_text_sample(),
      rc::gen::map(rc::gen::element<std::string>("nccl-tests.json", "reduce_scatter.csv"), sample));
  std::string saved = replaced(text, "\n", *rc::gen::element<std::string>("\n", "\r\n", "\r", "\r\r\n"));
  const int encoding = *rc::gen::inRange(0, 4);
  if (encoding >= 2) {
    std::string wide = encoding == 2 ? "\xFF\xFE" : "\xFE\xFF";
    for (const char c : saved) wide += encoding == 3 ? std::string{'\0', c} : std::string{c, '\0'};
    saved = wide;
  }
  RC_ASSERT(reading_of(encoding == 1 ? "\xEF\xBB\xBF" + saved : saved) == reading_of(text));
}

RC_GTEST_PROP(Readings, DoNotChangeWithColourCodesAndStrayBytes, ()) {
  const std::string text = *any_text_sample();
  std::string dirty = text;
  for (std::size_t at = text.size() - 1; at > 200; at -= *rc::gen::inRange<std::size_t>(1, 200)) {
    dirty.insert(at, *rc::gen::element<std::string>("\x1b[1;31m", "\x1b[0m", "\xff", std::string(1, '\0'),
                                                    "\x07", "\u200B"));
  }
  RC_ASSERT(reading_of(dirty) == reading_of(text));
}

RC_GTEST_PROP(Readings, DoNotChangeWithDebugLinesAnywhereInTheRows, ()) {
  const std::string text = sample("all_reduce.log");
  const std::string prefix = *any_prefix();
  const auto message = rc::gen::element<std::string>(
      "7e1node:4100:4100 [0] NCCL INFO AllReduce: opCount 0 count 256 datatype 7 op 0 root 0\n",
      "[2026-01-01 10:00:00] 7e1node:4100:4100 [0] NCCL INFO Connected all rings\n",
      "\n[2026-01-01 10:00:00] 7e1node:4100:4177 [3] misc/ibvwrap.cc:185 (wrap) NCCL WARN 8 2 float 1\n");
  std::string mixed;
  for (const std::string_view line : split(std::string_view(text).substr(0, text.size() - 1), '\n')) {
    // A row is printed in three pieces.
    std::size_t from = 0;
    for (const std::size_t to : {0U, 52U, 85U}) {
      if (line.starts_with('#')) break;
      mixed += line.substr(from, to - from);
      from = to;
      for (int count = *rc::gen::inRange(0, 3); count > 0; --count) mixed += *message;
    }
    mixed += std::string(line.substr(from)) + "\n";
  }
  RC_ASSERT(reading_of(with_prefix(mixed, prefix)) == reading_of(text));
}

/// Breaks lines as a terminal does or, with `between_words`, as a mail program does, which drops the space.
std::string wrapped(const std::string& text, std::size_t width, bool between_words) {
  std::string narrow;
  for (std::string_view line : split(std::string_view(text).substr(0, text.size() - 1), '\n')) {
    while (line.size() > width) {
      const std::size_t end = between_words ? line.rfind(' ', width) : width;
      narrow += std::string(line.substr(0, end)) + "\n";
      line.remove_prefix(between_words ? std::min(line.find_first_not_of(' ', end), line.size()) : end);
    }
    narrow += std::string(line) + "\n";
  }
  return narrow;
}

TEST(Readings, DoNotChangeWhereLinesAreWrapped) {
  const std::string modern = replaced(sample("all_reduce.log"), "       0    ", "     120    ");
  for (const std::string& text :
       {modern, with_prefix(modern, "[1,0]<stdout>:"), modern.substr(modern.find("        1024")),
        replaced(sample("all_gather-2021.log"), "0e+00", "2e-07")}) {
    for (std::size_t width = 80; width < 140; ++width) {
      for (const bool between_words : {false, true}) {
        const std::string narrow = wrapped(text, width, between_words);
        ASSERT_EQ(reading_of(narrow), reading_of(text)) << narrow;
      }
    }
  }
}

TEST(Readings, KeepTheGpusTheLaunchAndTheTransportOfALogThatATerminalWrapped) {
  std::string text =
      replaced(replaced(sample("all_reduce.log"), "80GB HBM3", "PCIe"), "graph: 0", "graph: 20");
  text.insert(text.find("        1024"),
              "7e1node:4100:4177 [0] NCCL INFO Channel 00/0 : 0[0] -> 4[0] [send] via NET/IB/0/GDRDMA\n");
  for (std::size_t width = 80; width < 140; ++width) {
    const commroof::Run run = read_text(wrapped(text, width, false)).runs.at(0);
    EXPECT_EQ(run.launch, Launch::graph) << width;
    EXPECT_EQ(run.devices.at(3).name, "NVIDIA H100 PCIe") << width;
    EXPECT_TRUE(run.transports.at(0).gpu_direct) << width;
  }
}

class CutAtEveryByte : public ::testing::TestWithParam<const char*> {};

template <class T>
bool is_right_or_unknown(const std::optional<T>& read, const std::optional<T>& whole) {
  return !read || read == whole;
}

bool is_part_of(const commroof::Run& cut, const commroof::Run& whole) {
  const auto agrees = [](const Point& read, const Point& printed) {
    return read.bytes == printed.bytes && read.time_us == printed.time_us &&
           read.algbw_gbs == printed.algbw_gbs && is_right_or_unknown(read.busbw_gbs, printed.busbw_gbs) &&
           is_right_or_unknown(read.wrong, printed.wrong) &&
           is_right_or_unknown(read.max_error, printed.max_error);
  };
  return is_right_or_unknown(cut.ranks, whole.ranks) && is_right_or_unknown(cut.nodes, whole.nodes) &&
         is_right_or_unknown(cut.collective, whole.collective) &&
         is_right_or_unknown(cut.library.version, whole.library.version) &&
         std::ranges::mismatch(cut.points, whole.points, agrees).in1 == cut.points.end();
}

std::size_t count_points(const Result& result) {
  std::size_t points = 0;
  for (const commroof::Run& run : result.runs) points += run.points.size();
  return points;
}

TEST_P(CutAtEveryByte, YieldsTheWholeRowsAndNoWrongNumber) {
  const std::string text =
      replaced(replaced(sample(GetParam()), "       0\n", "     120\n"), "0e+00\n", "2e-07\n");
  const Result whole = read_texts({{GetParam(), text}});
  std::set<std::size_t> counts;
  for (std::size_t length = 0; length < text.size(); ++length) {
    Result cut;
    try {
      cut = read_texts({{GetParam(), text.substr(0, length)}});
    } catch (const InputError&) {
      continue;  // A refusal is no wrong number.
    }
    for (std::size_t i = 0; i < cut.runs.size(); ++i)
      ASSERT_TRUE(is_part_of(cut.runs[i], whole.runs.at(i))) << text.substr(0, length);
    counts.insert(count_points(cut));
  }
  // A row gives at most two points, and each further row must be read as soon as it is whole.
  counts.erase(0);
  EXPECT_GE(counts.size(), (count_points(whole) + 1) / 2);
  EXPECT_TRUE(counts.contains(count_points(whole)));
}

INSTANTIATE_TEST_SUITE_P(Samples, CutAtEveryByte,
                         ::testing::Values("all_reduce.log", "all_gather-2021.log", "mscclpp.log",
                                           "mscclpp.jsonl", "osu.txt", "nccl-tests.json", "tp_latency.json",
                                           "reduce_scatter.csv"));

TEST(Readings, DoNotNeedALastLineEnd) {
  const std::string log = sample("all_reduce.log");
  for (const std::string& text :
       {log.substr(0, log.find("# Out of")), sample("reduce_scatter.csv"), sample("mscclpp.jsonl")}) {
    EXPECT_EQ(reading_of(text.substr(0, text.size() - 1)), reading_of(text));
  }
}

}  // namespace
}  // namespace commroof::test
