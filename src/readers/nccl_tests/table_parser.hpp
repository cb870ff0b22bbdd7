#pragma once

#include "readers/nccl_tests/table_row.hpp"

namespace commroof::readers {

/// Parses one execution of nccl-tests or a port of it into a run for each type, reduction and root.
class TableParser {
 public:
  enum class Stage : std::uint8_t { opened, version, name, configuration, devices, columns, rows, ended };

  TableParser(ParsedFile& file, std::int64_t line);

  /// The facts that all of its runs share.
  RunDraft& common() { return common_; }
  DebugFacts& debug() { return *debug_; }
  void reach(Stage stage);
  [[nodiscard]] Stage stage() const { return stage_; }
  [[nodiscard]] bool has_failed() const {
    return find_clue(common_.run.clues, Clue::Kind::failure) != nullptr;
  }

  void read_configuration(std::string_view text);
  void read_device(Device device, int group);
  void read_footer(const Quote& quote);
  void set_layout(const TableLayout& layout);
  void limit_size(Bytes largest) { largest_size_ = std::min(largest_size_.value_or(largest), largest); }

  /// Text stands between the rows so far and any further ones, which may then be of another sweep.
  void interrupt() {
    close_row();
    is_interrupted_ = true;
  }

  void start_row(TableRow row);
  bool extend_row(const InputLine& line, bool interrupted);
  void close_row();
  void add_point(Point point);

  /// Completes its drafts in the file. `earlier` holds debug lines from before the table.
  void finish(const std::shared_ptr<const DebugFacts>& earlier);

 private:
  RunDraft& draft_for(const std::optional<std::string>& type, const TableRow::Content& content,
                      std::optional<std::int64_t> line);
  [[nodiscard]] bool begins_another_sweep(const Run& last, const Point& point, bool is_same_kind) const;
  void check_completeness(RunDraft& last);
  void count_listed_ranks();

  ParsedFile& file_;
  RunDraft common_;
  std::shared_ptr<DebugFacts> debug_ = std::make_shared<DebugFacts>();
  Stage stage_ = Stage::opened;
  std::optional<TableLayout> layout_;
  std::optional<TableRow> open_row_;
  std::vector<RunDraft*> drafts_;
  std::vector<int> groups_;  ///< The group of each device.
  bool devices_are_final_ = false;
  bool has_footer_ = false;
  bool is_interrupted_ = false;
  /// The drafts from this one on are pasted sweeps, which the table's header does not describe.
  std::optional<std::size_t> first_excerpt_;
  std::optional<Bytes> largest_size_;
  Bytes step_ = 0;
  bool step_multiplies_ = true;
  std::optional<std::int64_t> cut_row_;
};

}  // namespace commroof::readers
