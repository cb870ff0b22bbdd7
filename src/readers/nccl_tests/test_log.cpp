#include <map>
#include <utility>

#include "readers/formats.hpp"
#include "readers/job_log/job_log_reader.hpp"
#include "readers/nccl_tests/table_parser.hpp"
#include "result/nccl_version.hpp"
#include "util/regex.hpp"
#include "util/secrets.hpp"

namespace commroof::readers {
namespace {

constexpr const char* kHeaderOrFooterLine =
    R"(CCL version|ccl-tests|ccl-library=|test starting|maxBytes|[dD]evice\s+\d|algbw|Out of bounds|Avg bus|###|taking turns|Blocking Enabled|# Epilogue)";

/// mpirun tags lines with "[1,3]<stdout>:", and srun with "3:".
bool is_rank_tag(const std::string& stream) {
  static const Regex kTag(R"(^(\[\d+,\d+\]<stdout>|\d+):$)");
  return kTag.matches(stream);
}

/// Reads the text of nccl-tests, rccl-tests and mscclpp-test with the NCCL debug lines in and around it, and
/// decides which execution each line belongs to.
class TestLogReader final : public LineReader {
 public:
  explicit TestLogReader(ParsedFile& file) : LineReader(file), job_(file.name) {}

  [[nodiscard]] Strings patterns() const override;
  [[nodiscard]] bool wants_every_line() const override { return is_in_table() || job_.wants_next_line(); }
  /// Reads NCCL's debug lines.
  bool read_early(const InputLine& line) override;
  bool read_line(const InputLine& line) override;
  void finish() override;

 private:
  using Stage = TableParser::Stage;

  [[nodiscard]] bool is_in_table() const {
    return !tables_.empty() && tables_.back().stage() != Stage::ended;
  }
  TableParser& open_table(const std::string& stream, std::int64_t line);
  TableParser* table_of(const std::string& stream);
  /// The table that a line of this stage belongs to: a new one, if the last has gone past that stage.
  TableParser& table_at(Stage stage, std::string_view prefix, const InputLine& line);
  DebugFacts& current_debug();

  bool read_row(const InputLine& line, bool interrupted);
  bool read_mscclpp_row(const InputLine& line);
  bool read_banner(const InputLine& line, std::string_view text);
  bool read_banner_note(std::string_view text);
  bool read_device(const InputLine& line, std::string_view text);
  bool read_columns(const InputLine& line, std::string_view text);
  bool read_footer(const InputLine& line, std::string_view text);
  bool read_failure(const InputLine& line);
  [[nodiscard]] bool is_excerpt_of_neighbour(std::size_t index);
  bool read_marker(const InputLine& line, std::string_view text);
  void note_second_footer(TableParser& table, const Quote& quote);

  DebugLineSplitter splitter_;
  std::deque<TableParser> tables_;
  std::map<std::string, TableParser*> by_stream_;
  TableParser* last_row_table_ = nullptr;
  std::optional<LinePrefix> mscclpp_prefix_;
  std::shared_ptr<DebugFacts> leading_debug_ = std::make_shared<DebugFacts>();
  JobLogReader job_;
  std::vector<Clue> outside_failures_;  ///< They lie outside any table.
  bool prefixes_repeat_ = false;
};

Strings TestLogReader::patterns() const {
  Strings patterns = JobLogReader::patterns();
  patterns.insert(patterns.end(), {kHeaderOrFooterLine, TableRow::kStartPattern});
  return patterns;
}

TableParser& TestLogReader::open_table(const std::string& stream, std::int64_t line) {
  file_.require_room(tables_.size(), kMaxRunsPerFile, "runs", line);
  TableParser& table = tables_.emplace_back(file_, line);
  file_.commands.apply_to(table.common(), line);
  by_stream_[stream] = &table;
  mscclpp_prefix_.reset();
  job_.start_another_run();
  return table;
}

/// A prefix with a counter in it never repeats, so an unknown stream means the latest table.
TableParser* TestLogReader::table_of(const std::string& stream) {
  const auto known = by_stream_.find(stream);
  if (known != by_stream_.end() && known->second->stage() != Stage::ended) return known->second;
  return tables_.empty() ? nullptr : &tables_.back();
}

TableParser& TestLogReader::table_at(Stage stage, std::string_view prefix, const InputLine& line) {
  const std::string stream = stream_of(prefix);
  TableParser* table = table_of(stream);
  const bool repeats = stage >= Stage::devices;
  const bool is_past = table != nullptr && (repeats ? table->stage() > stage : table->stage() >= stage);
  prefixes_repeat_ = prefixes_repeat_ || by_stream_.contains(stream);
  // The line numbers of `grep -n` look like srun's tags, but never come twice.
  const bool is_other_rank = is_past && !repeats && is_rank_tag(stream) && !by_stream_.contains(stream) &&
                             (prefixes_repeat_ || table->stage() == stage);
  if (table == nullptr || is_past) table = &open_table(stream, line.number);
  if (is_other_rank) add_clue(table->common().run.clues, {Clue::Kind::separate_copies, file_.quote(line)});
  table->reach(stage);
  return *table;
}

DebugFacts& TestLogReader::current_debug() {
  return tables_.empty() ? *leading_debug_ : tables_.back().debug();
}

bool TestLogReader::read_early(const InputLine& line) {
  auto debug = splitter_.split(line.text);
  if (!debug) return false;
  // A row has at least three padded cells; a prefix alone has no two spaces in a row, as a rule.
  if (contains(debug->before, "  ")) read_row({debug->before, line.number}, true);
  // Another process can write into a line of NCCL's, before which there is otherwise only a short prefix.
  constexpr std::size_t kMaxTagLength = 40;
  if (debug->before.size() > kMaxTagLength) read_failure({debug->before, line.number});
  if (line.unfinished) debug->message = trim(without_cut_word({debug->message, line.number, true}));
  // What is left of a cut setting or connection could read as another.
  if (line.unfinished && debug->level != "WARN") debug->message = "";
  current_debug().read_line(*debug, file_.name, line.number);
  // The ranks of a test all make the same calls.
  if (!is_in_table()) file_.calls.read_line(line, *debug);
  if (!debug->is_call() && !contains(debug->message, "Bytes -> ")) job_.read_debug_line(line, *debug);
  return true;
}

bool TestLogReader::read_row(const InputLine& line, bool interrupted) {
  if (auto row = TableRow::start(line, interrupted)) {
    TableParser* table = table_of(row->stream);
    const bool another_is_open = tables_.size() > 1 && tables_[tables_.size() - 2].stage() != Stage::ended;
    if (table == nullptr || (table->stage() == Stage::ended && !another_is_open))
      table = &open_table(row->stream, line.number);
    table->start_row(std::move(*row));
    last_row_table_ = table;
    return true;
  }
  return last_row_table_ != nullptr && last_row_table_->extend_row(line, interrupted);
}

/// These rows have no type, and fill either the in-place columns or, after a gap, the out-of-place ones.
bool TestLogReader::read_mscclpp_row(const InputLine& line) {
  static const Regex kRow(R"(^\s*(\d+)\s+(\d+)(\s+)([\d.]+)\s+([\d.]+)\s+(\d+\.\d\d)(?:\s+(\d+)\s*)?)");
  constexpr std::size_t kGapOfEmptyColumns = 30;
  const std::string_view text = mscclpp_prefix_->strip(line.text);
  const auto row = kRow.search(text);
  const auto size = row ? parse_bytes((*row)[1]) : std::nullopt;
  const auto time = row ? parse_figure((*row)[4]) : std::nullopt;
  const auto algbw = row ? parse_figure((*row)[5]) : std::nullopt;
  if (!size || !time || !algbw) {
    const auto words = split_words(text);
    if (!words.empty() && parse_bytes(words[0]))
      file_.note_unread(line.number, "this row was left out, because it is incomplete.");
    return false;
  }
  const bool check_is_whole = !line.unfinished || (*row)[7] == "0";
  tables_.back().add_point(
      {.bytes = *size,
       .placement = (*row)[3].size() < kGapOfEmptyColumns ? Placement::in_place : Placement::out_of_place,
       .time_us = *time,
       .algbw_gbs = *algbw,
       .busbw_gbs = parse_figure((*row)[6]),
       .wrong = check_is_whole ? parse_bytes((*row)[7]) : std::nullopt,
       .line = line.number});
  return true;
}

bool TestLogReader::read_banner(const InputLine& line, std::string_view text) {
  static const Regex kVersion(R"((?:([nr]ccl)-tests version|# commroof) \S+ .*ccl-library=(\d+))");
  static const Regex kName(R"(Collective test starting: (\S+))");
  static const Regex kConfiguration(R"((nThreads?:? \d+ nGpus:? \d+ .*)?minBytes:? \d+ maxBytes)");
  if (const auto match = kVersion.search(text)) {
    Run& run = table_at(Stage::version, text_before(text, (*match)[0]), line).common().run;
    const bool is_rccl = (*match)[1] == "rccl";
    run.tool = name_of(is_rccl ? Tool::rccl_tests : Tool::nccl_tests);
    run.library = {std::string(name_of(is_rccl ? LibraryFamily::rccl : LibraryFamily::nccl)),
                   NcclVersion::from_code(parse_count((*match)[2]).value_or(0)).text()};
  } else if (const auto named = kName.search(text)) {
    table_at(Stage::name, text_before(text, (*named)[0]), line).common().run.collective =
        collective_in_name((*named)[1]);
  } else if (const auto configuration = kConfiguration.search(text)) {
    table_at(Stage::configuration, text_before(text, (*configuration)[0]), line).read_configuration(text);
  } else {
    return !tables_.empty() && read_banner_note(text);
  }
  return true;
}

bool TestLogReader::read_banner_note(std::string_view text) {
  static const Regex kReduced(R"(Reducing maxBytes to (\d+) )");
  static const Regex kEpilogue(R"(# Epilogue: (rmsnorm:\d+) )");
  if (const auto reduced = kReduced.search(text)) {
    tables_.back().limit_size(parse_bytes((*reduced)[1]).value_or(0));
  } else if (contains(text, kTakingTurns)) {
    tables_.back().common().run.medium = Medium::time_sliced_gpu;
  } else if (const auto epilogue = kEpilogue.search(text)) {
    set_label(tables_.back().common().run, {std::string(kEpilogueLabel), std::string((*epilogue)[1])});
  } else if (contains(text, "Blocking Enabled")) {
    set_label(tables_.back().common().run, {std::string(kBlockingLabel), "1"});
  } else if (contains(text, "rccl-tests: Version")) {
    tables_.back().common().run.tool = name_of(Tool::rccl_tests);
  } else {
    return false;
  }
  return true;
}

bool TestLogReader::read_device(const InputLine& line, std::string_view text) {
  static const Regex kDevice(
      R"(Rank\s+(\d+)\s+(?:Group\s+(\d+)\s+)?(?:Pid\s+(\d+)\s+)?(?:on\s+(\S+)\s+)?(?:uses\s+)?device\s+(\d+)\s+\[([^\]]*)\]\s*(.*))");
  static const Regex kEarliest(R"(Device\s+(\d+)()()()\s+->\s+(\d+)\s+\[([^\]]*)\]\s*(.*))");
  auto match = kDevice.search(text);
  if (!match) match = kEarliest.search(text);
  if (!match) return false;
  const auto& cell = *match;
  const int rank = parse_ranks(cell[1]).value_or(0);
  TableParser& table = table_at(Stage::devices, text_before(text, cell[0]), line);
  const std::vector<Device>& listed = table.common().run.devices;
  if (rank == 0 && !listed.empty() && listed.front().rank == 0)
    add_clue(table.common().run.clues, {Clue::Kind::separate_copies, file_.quote({cell[0], line.number})});
  splitter_.learn_host(cell[4]);
  Device device{.rank = rank,
                .host = std::string(cell[4]),
                .pid = parse_count(cell[3]),
                .index = parse_count(cell[5]),
                .bus_id = std::string(cell[6])};
  // A long list is cut off in the middle of a line.
  if (const std::string_view name = trim(cell[7]); !name.empty() && !name.ends_with("..."))
    device.name = name;
  job_.add_process({.rank = rank, .host = device.host, .pid = device.pid}, 1);
  if (cell[6] == "host") table.common().run.medium = Medium::host_memory;
  table.read_device(std::move(device), parse_count(cell[2]).value_or(0));
  return true;
}

bool TestLogReader::read_columns(const InputLine& line, std::string_view text) {
  static const Regex kMscclpp(R"(#?\s*size\s+count\s+time\s+algbw)");
  std::string_view prefix;
  if (const auto layout = TableLayout::from_header(text, prefix)) {
    table_at(Stage::columns, prefix, line).set_layout(*layout);
    return true;
  }
  const auto match = kMscclpp.search(text);
  if (!match) return false;
  prefix = text_before(text, (*match)[0]);
  table_at(Stage::columns, prefix, line).common().run.tool = name_of(Tool::mscclpp_test);
  mscclpp_prefix_.emplace(prefix);
  return true;
}

/// Two footers with no header between them close two tables that were printed at the same time.
void TestLogReader::note_second_footer(TableParser& table, const Quote& quote) {
  if (tables_.size() < 2) return;
  TableParser& other = tables_[tables_.size() - 2];
  if (other.stage() == Stage::ended || other.has_failed()) return;
  add_clue(table.common().run.clues, {Clue::Kind::separate_copies, quote});
  other.read_footer(quote);
  other.reach(Stage::ended);
}

bool TestLogReader::read_footer(const InputLine& line, std::string_view text) {
  static const Regex kFooter("Out of bounds values|Avg bus bandwidth");
  const auto footer = kFooter.search(text);
  TableParser* const table = footer ? table_of(stream_of(text_before(text, (*footer)[0]))) : nullptr;
  if (table == nullptr) return false;
  const bool is_check = (*footer)[0].starts_with("Out");
  const Quote quote =
      file_.quote({is_check ? text.substr(text_before(text, (*footer)[0]).size()) : "", line.number});
  if (is_check && table->stage() == Stage::ended) note_second_footer(*table, quote);
  table->reach(Stage::ended);
  table->read_footer(quote);
  mscclpp_prefix_.reset();
  return true;
}

bool TestLogReader::read_failure(const InputLine& line) {
  static const Regex kOpenRow(R"(^(.*\d +\d+ +[a-z]\w+ .* )\S+ $|^( +[\d.]+ +[\d.]+ .* )\S+ $)");
  const auto words = job_.read_line(line);
  if (!words) return false;
  std::string_view text = line.text;
  // A failure can follow a piece of a row on the same line, after the name of its host.
  const std::string_view before = text_before(text, *words);
  if (is_in_table() && kOpenRow.matches(before)) {
    const std::size_t host_start = before.rfind(' ', before.size() - 2) + 1;
    if (read_row({before.substr(0, host_start), line.number}, false)) text.remove_prefix(host_start);
  }
  std::vector<Clue>& clues = is_in_table() ? tables_.back().common().run.clues : outside_failures_;
  if (has_room_for(clues, Clue::Kind::failure))
    add_clue(clues, {Clue::Kind::failure, file_.quote({text, line.number})});
  return true;
}

/// Scripts print a marker such as "### ALGO=Ring size=268435456" above an excerpt.
bool TestLogReader::read_marker(const InputLine& line, std::string_view text) {
  static const Regex kMarker(R"(### +((?:\w+=\S+\s*)+)$)");
  const auto match = kMarker.search(text);
  if (!match || line.unfinished) return false;
  if (!tables_.empty()) tables_.back().reach(Stage::ended);
  RunDraft& draft = open_table(stream_of(text_before(text, (*match)[0])), line.number).common();
  for (const std::string_view word : split_words((*match)[1])) {
    const Variable pair = parse_variable(word).value();
    const std::string key = lowercase(pair.name);
    if (key == "gpus" || key == "ranks") {
      draft.listed_ranks = parse_ranks(pair.value);
    } else if (key != "size" && is_recordable({"NCCL_" + pair.name, pair.value})) {
      set_label(draft.run, {key, pair.value});
    }
  }
  return true;
}

bool TestLogReader::read_line(const InputLine& line) {
  static const Regex kPrefilter(kHeaderOrFooterLine);
  static const Regex kLostLineEnds(R"(maxBytes.*algbw +busbw)");
  static const Regex kCaption(R"((?i)^\s*(```|~~~|##+ |\*\*\w)|[a-z)]:\s*$|\d+ ?(gpus|ranks|nodes)\b)");
  if (read_failure(line)) return true;
  const std::string_view text = without_cut_word(line);
  if (kPrefilter.matches(text)) {
    if (kLostLineEnds.matches(text))
      refuse_input({file_.name, line.number},
                   "this line holds a whole table whose line breaks were lost. Copy the log again.");
    if (read_footer(line, text) || read_banner(line, text) || read_device(line, text) ||
        read_columns(line, text) || read_marker(line, text))
      return true;
    if (current_debug().read_version(text)) {
      file_.calls.note_start();
      return true;
    }
  }
  if ((mscclpp_prefix_ && read_mscclpp_row(line)) || read_row(line, false)) return true;
  if (!tables_.empty() && kCaption.matches(line.text)) tables_.back().interrupt();
  return false;
}

/// People show a log's header first, and then the whole log. The process ids tell that from a run that hung.
bool TestLogReader::is_excerpt_of_neighbour(std::size_t index) {
  const std::vector<Device>& devices = tables_[index].common().run.devices;
  const auto repeats = [&](std::size_t other) {
    if (other >= tables_.size() || tables_[other].stage() < Stage::rows) return false;
    const std::vector<Device>& listed = tables_[other].common().run.devices;
    return !listed.empty() && listed.front().pid && listed.front().pid == devices.front().pid &&
           listed.front().host == devices.front().host;
  };
  return tables_[index].stage() < Stage::rows && !devices.empty() &&
         (repeats(index + 1) || repeats(index - 1));
}

void TestLogReader::finish() {
  if (auto exception = job_.end_at(file_.last_line))
    add_clue(outside_failures_, {Clue::Kind::failure, std::move(*exception)});
  file_.result.job_logs.push_back(job_.finish());
  const bool has_job_log = tables_.empty() && !leading_debug_->empty();
  if (has_job_log || !outside_failures_.empty()) {
    RunDraft& draft =
        file_.add_draft(Tool::debug_log, has_job_log ? leading_debug_->first_line()
                                                     : outside_failures_.front().quote.source.line);
    draft.run.clues = outside_failures_;
    draft.run.complete = outside_failures_.empty();
    if (tables_.empty()) draft.debug = {leading_debug_};
  }
  bool first = true;
  for (std::size_t index = 0; index < tables_.size(); ++index) {
    TableParser& table = tables_[index];
    const Run& run = table.common().run;
    // A header that another copy's followed at once is no run of its own.
    const bool is_stub = (table.stage() <= Stage::configuration && index + 1 < tables_.size()) ||
                         is_excerpt_of_neighbour(index);
    if (is_stub && !table.has_failed() && !table.debug().has_error() && run.labels.empty()) continue;
    const bool adopts =
        first && (run.devices.empty() || leading_debug_->empty() || leading_debug_->belongs_to(run));
    if (std::exchange(first, false) && !adopts)
      file_.add_draft(Tool::debug_log, leading_debug_->first_line()).debug = {leading_debug_};
    table.finish(adopts ? leading_debug_ : nullptr);
  }
}

}  // namespace

std::unique_ptr<LineReader> make_test_log_reader(ParsedFile& file) {
  return std::make_unique<TestLogReader>(file);
}

}  // namespace commroof::readers
