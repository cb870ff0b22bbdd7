#pragma once

#include <map>

#include "readers/nccl_log/failure_lines.hpp"
#include "readers/nccl_tests/command_hints.hpp"
#include "readers/nccl_tests/test_table.hpp"

namespace commroof::readers {

/// Reads the text of nccl-tests, rccl-tests and mscclpp-test with the NCCL debug lines in and around it, and
/// decides which execution each line belongs to.
class TestLogReader final : public LineReader {
 public:
  TestLogReader(Reading& reading, CommandHints& commands) : reading_(reading), commands_(commands) {}

  /// Debug lines are most of a large log, so they are offered here before any other reader sees them.
  bool take_debug_line(const Line& line);
  bool take(const Line& line) override;
  void finish() override;

 private:
  using Stage = TestTable::Stage;

  TestTable& open_table(const std::string& stream, std::int64_t line);
  TestTable* table_of(const std::string& stream);
  /// The table that a line of this stage belongs to: a new one, if the last has gone past that stage.
  TestTable& table_at(Stage stage, std::string_view prefix, const Line& line);
  DebugFacts& current_debug();

  bool take_row(const Line& line, bool interrupted);
  bool take_mscclpp_row(const Line& line);
  bool take_banner(const Line& line, std::string_view text);
  bool take_remark(std::string_view text);
  bool take_device(const Line& line, std::string_view text);
  bool take_columns(const Line& line, std::string_view text);
  bool take_footer(const Line& line, std::string_view text);
  bool take_failure(const Line& line);
  [[nodiscard]] bool is_excerpt_of_neighbour(std::size_t index);
  bool take_marker(const Line& line, std::string_view text);
  void note_second_footer(TestTable& table, const Quote& quote);

  Reading& reading_;
  CommandHints& commands_;
  DebugLineSplitter splitter_;
  std::deque<TestTable> tables_;
  std::map<std::string, TestTable*> by_stream_;
  TestTable* last_row_table_ = nullptr;
  std::optional<LinePrefix> mscclpp_prefix_;
  /// From before the first table.
  std::shared_ptr<DebugFacts> loose_debug_ = std::make_shared<DebugFacts>();
  FailureLines failures_;
  std::vector<Clue> loose_failures_;  ///< From outside any table.
  bool prefixes_repeat_ = false;
};

}  // namespace commroof::readers
