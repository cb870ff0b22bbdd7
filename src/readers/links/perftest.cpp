// The tables of linux-rdma's perftest: ib_write_bw, ib_read_bw, ib_send_bw and their tests of latency.

#include <algorithm>
#include <map>
#include <set>
#include <span>
#include <utility>

#include "readers/formats.hpp"
#include "readers/input/line_prefix.hpp"
#include "util/regex.hpp"

namespace commroof::readers {
namespace {

constexpr const char* kPerftestFailure =
    R"(Port number \d+ state is \w+|Couldn't connect to \S+:\d+|IB device \S+ not found|Unable to init the socket connection)";
constexpr const char* kPerftestGpuMemory =
    "use_cuda|use_rocm|initializing CUDA|allocated GPU buffer|Using ROCm Device";

/// Where a table has its figures.
struct PerftestColumns {
  std::size_t count = 0;
  std::size_t figure = 0;
  std::optional<double> gbs_per_unit{};  ///< It is empty in a test of latency.
};

std::optional<PerftestColumns> perftest_columns(std::string_view header) {
  static const Regex kTitle(R"(#\w+|tps average|[^\[\]]*\[[^\]]*\])");
  PerftestColumns columns;
  for (auto title = kTitle.search(header); title; title = kTitle.search(header)) {
    // A title without a unit is matched together with the next.
    std::string_view text = (*title)[0];
    if (const auto words = split_words(text); words.front().starts_with('#')) text = words.front();
    if (contains(text, "BW average")) {
      columns.figure = columns.count;
      // perftest's MB is 2^20 bytes.
      columns.gbs_per_unit = contains(text, "Gb/") ? 1.0 / 8 : static_cast<double>(kMiB) / 1e9;
    }
    if (contains(text, "t_typical") || (contains(text, "t_avg") && columns.figure == 0))
      columns.figure = columns.count;
    ++columns.count;
    header = text_after(header, text);
  }
  return columns.figure > 0 ? std::optional(columns) : std::nullopt;
}

/// The output of one host. pdsh and clush mix those of many, each behind its name.
struct PerftestStream {
  std::optional<LinkTest> test{};
  std::optional<PerftestColumns> columns{};
  bool announced_gpu_memory = false;
  std::set<std::string> local_ports{};
  /// Its two ends, by which the server's and the client's output are known as one test.
  std::string connection{};
  std::string local_end{};
  bool last_address_is_local = false;
};

class PerftestReader final : public LineReader {
 public:
  using LineReader::LineReader;

  [[nodiscard]] Strings patterns() const override {
    return {"(BW|Latency) Test", "#bytes", kPerftestFailure, kPerftestGpuMemory};
  }
  [[nodiscard]] bool wants_every_line() const override { return open_tests_ > 0; }

  bool read_line(const InputLine& line) override {
    const std::string tag(tag_of_line(line.text));
    constexpr std::size_t kMaxStreams = 100'000;
    if (streams_.size() >= kMaxStreams && !streams_.contains(tag)) return false;
    PerftestStream& stream = streams_[tag];
    return read_title(stream, tag, line) || read_header(stream, tag, line) ||
           read_setting(stream, tag, line) || read_failure(stream, tag, line) ||
           (stream.columns && read_row(stream, line));
  }

  void finish() override {
    for (auto& [tag, stream] : streams_) close(stream);
    // Other programs print such words too.
    if (file_.result.link_tests.empty()) return;
    std::ranges::move(failures_, std::back_inserter(file_.result.notes));
  }

 private:
  /// A test that cannot start prints no title.
  bool read_failure(const PerftestStream& stream, const std::string& tag, const InputLine& line) {
    static const Regex kFailure(kPerftestFailure);
    constexpr std::size_t kMaxFailures = 10'000;
    const auto failure = stream.test ? std::nullopt : kFailure.search(line.text);
    if (!failure) return false;
    const bool follows_another =
        std::exchange(last_failure_line_, line.number) + 1 == line.number && contains(line.text, "Unable");
    if (follows_another || failures_.size() == kMaxFailures) return false;
    const std::string text = fmt::format("{}: a test did not start: {}",
                                         describe_source({file_.name, line.number}), file_.quote(line).text);
    failures_.emplace_back(NoteId::no_measurement, text, file_.name).host = host_in_tag(tag);
    return false;
  }

  void open(PerftestStream& stream, const std::string& tag, std::string_view name, std::int64_t line) {
    const bool uses_gpu_memory = stream.announced_gpu_memory;
    close(stream);
    ++open_tests_;
    stream.test = {.source = {file_.name, line},
                   .tool = "perftest",
                   .name = std::string(name),
                   .path = LinkTest::Path::nic,
                   .sums_both_directions = contains(name, "Bidirectional"),
                   .host = host_in_tag(tag),
                   .uses_gpu_memory = uses_gpu_memory};
  }

  bool read_title(PerftestStream& stream, const std::string& tag, const InputLine& line) {
    static const Regex kTitle(R"((RDMA_\w+|Send|Atomic \w+)( \w+){0,3} (BW|Latency) Test)");
    const auto title = kTitle.search(line.text);
    if (!title) return false;
    // A server and a client in one terminal both print the title before either prints a row.
    const bool is_repeated =
        stream.test && !stream.columns && stream.test->name == (*title)[0] && stream.connection.empty();
    if (!is_repeated) open(stream, tag, (*title)[0], line.number);
    return true;
  }

  bool read_header(PerftestStream& stream, const std::string& tag, const InputLine& line) {
    const std::size_t start = line.text.find("#bytes");
    if (start == std::string_view::npos || !contains(line.text, "#iterations")) return false;
    const auto columns = perftest_columns(line.text.substr(start));
    if (!columns) return false;
    if (!stream.test || !stream.test->figures.empty())
      open(stream, tag, columns->gbs_per_unit ? "BW Test" : "Latency Test", line.number);
    stream.columns = columns;
    return true;
  }

  static bool read_setting(PerftestStream& stream, const std::string& tag, const InputLine& line) {
    static const Regex kGpuMemory(kPerftestGpuMemory);
    static const Regex kDevice(R"(Dual-port\s*:.*Device\s*:\s*(\S+))");
    static const Regex kAddress(R"((local|remote) address: LID (\w+) (QPN \w+,? PSN \w+))");
    static const Regex kGid(R"(GID: ([\d:]{30,}))");
    if (kGpuMemory.matches(line.text)) stream.announced_gpu_memory = true;
    if (!stream.test) return false;
    if (!stream.columns && std::exchange(stream.announced_gpu_memory, false))
      stream.test->uses_gpu_memory = true;
    std::string port;
    if (const auto device = kDevice.search(line.text)) {
      stream.test->port = fmt::format("{}{}", (*device)[1], parse_count(tag) ? " of task " + tag : "");
    } else if (const auto address = kAddress.search(line.text)) {
      stream.last_address_is_local = (*address)[1] == "local";
      const std::string end((*address)[3]);
      if (stream.last_address_is_local && stream.local_end.empty()) stream.local_end = end;
      if (!stream.last_address_is_local && stream.connection.empty())
        stream.connection = std::min(end, stream.local_end) + std::max(end, stream.local_end);
      if ((*address)[2].find_first_not_of("0x") != std::string_view::npos) port = (*address)[2];
    } else if (const auto gid = kGid.search(line.text)) {
      port = (*gid)[1];
    } else {
      return false;
    }
    constexpr std::size_t kMaxPorts = 16;
    if (!port.empty() && stream.last_address_is_local && stream.local_ports.size() < kMaxPorts)
      stream.local_ports.insert(port);
    if (!stream.last_address_is_local && stream.local_ports.contains(port)) stream.test->is_loopback = true;
    return true;
  }

  bool read_row(PerftestStream& stream, const InputLine& line) {
    const PerftestColumns& columns = stream.columns.value();
    LinkTest& test = stream.test.value();
    const std::string text = with_decimal_points(line.text);
    const auto words = split_words(text);
    const auto numbers = static_cast<std::size_t>(
        std::ranges::find_if_not(words.rbegin(), words.rend(),
                                 [](std::string_view word) { return parse_figure(word).has_value(); }) -
        words.rbegin());
    if (numbers < 2) {
      if (contains(line.text, "-----") && !test.figures.empty()) close(stream);
      return false;
    }
    const auto cells = std::span(words).last(std::min(numbers, columns.count));
    const auto bytes = parse_bytes(cells.front());
    if (cells.size() < columns.count || !bytes) {
      file_.note_unread(line.number, "this row was left out, because it has fewer figures than its header.");
      return true;
    }
    const double figure = parse_figure(cells[columns.figure]).value();
    file_.add_link_figure(
        test, {.bytes = bytes,
               .gbs = columns.gbs_per_unit ? std::optional(figure * *columns.gbs_per_unit) : std::nullopt,
               .latency_us = columns.gbs_per_unit ? std::nullopt : std::optional(figure),
               .line = line.number});
    return true;
  }

  void close(PerftestStream& stream) {
    PerftestStream ended = std::exchange(stream, {});
    if (!ended.test) return;
    --open_tests_;
    if (ended.test->figures.empty()) {
      file_.result.notes
          .emplace_back(NoteId::no_measurement,
                        fmt::format("{}: this test{} has no result.", describe_source(ended.test->source),
                                    ended.test->port ? " of " + *ended.test->port : ""),
                        file_.name)
          .host = ended.test->host;
      return;
    }
    std::vector<LinkTest>& tests = file_.result.link_tests;
    const auto [known, is_new] = connections_.try_emplace(ended.connection, tests.size());
    if (is_new || ended.connection.empty()) {
      tests.push_back(std::move(*ended.test));
    } else if (ended.test->figures.size() > tests[known->second].figures.size()) {
      tests[known->second] = std::move(*ended.test);
    }
  }

  std::map<std::string, PerftestStream> streams_;
  std::map<std::string, std::size_t> connections_;
  std::vector<Note> failures_;
  std::int64_t last_failure_line_ = -1;
  int open_tests_ = 0;
};

}  // namespace

std::unique_ptr<LineReader> make_perftest_reader(ParsedFile& file) {
  return std::make_unique<PerftestReader>(file);
}

}  // namespace commroof::readers
