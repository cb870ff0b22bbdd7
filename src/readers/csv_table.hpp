#pragma once

#include <map>

#include "readers/reading.hpp"
#include "util/regex.hpp"
#include "util/text.hpp"

namespace commroof::readers {

/// Reads tables with a header as spreadsheets and people write them, and leaves their meaning to a subclass.
class CsvTable : public LineReader {
 public:
  bool take(const Line& line) final;
  void finish() final { take_held_rows(); }

 protected:
  /// Only a line that matches `header_pattern` can be a header.
  CsvTable(Reading& reading, const char* header_pattern) : reading_(reading), header_(header_pattern) {}

  [[nodiscard]] virtual bool is_own_header() const = 0;
  virtual void begin_table(const Line& line, bool has_same_columns) = 0;
  virtual void take_row(const Line& line) = 0;

  [[nodiscard]] Reading& reading() const { return reading_; }
  [[nodiscard]] const std::map<std::string, std::size_t>& columns() const { return columns_; }
  [[nodiscard]] bool has(const std::string& key) const { return columns_.contains(key); }
  [[nodiscard]] std::optional<std::string> text(const std::string& key) const;
  /// A cell that is no such number spoils its row.
  std::optional<double> figure(const std::string& key, bool whole = false);
  std::optional<int> count(const std::string& key);
  void spoil_row(std::string problem) { problem_ = std::move(problem); }
  /// Complains of a row that is spoilt or incomplete.
  bool accept_row(const Line& line, bool is_complete, std::string_view what_it_lacks);

 private:
  struct HeldRow {
    Line line;  ///< Without its text.
    Strings cells;
  };

  bool take_header(const Line& line);
  void take_held_rows();
  [[nodiscard]] bool may_be_cut(const Line& line) const;

  Reading& reading_;
  Regex header_;
  std::map<std::string, std::size_t> columns_;
  char separator_ = ',';
  std::size_t width_ = 0;
  /// Whether 1.890 is a thousand times 1,890 may show only in a later row, so rows wait until that is known.
  std::vector<HeldRow> held_;
  std::optional<char> decimal_mark_;
  Strings cells_;
  Strings above_;
  std::optional<std::string> problem_;
};

}  // namespace commroof::readers
