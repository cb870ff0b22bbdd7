#include "readers/csv_table.hpp"

#include <algorithm>
#include <utility>

namespace commroof::readers {

static Strings split_csv(std::string_view line, char separator) {
  Strings cells(1);
  bool quoted = false;
  for (std::size_t i = 0; i < line.size(); ++i) {
    if (line[i] == '"' && quoted && line.substr(i + 1).starts_with('"')) {
      cells.back() += line[i++];
    } else if (line[i] == '"') {
      quoted = !quoted;
    } else if (line[i] == separator && !quoted) {
      cells.emplace_back();
    } else {
      cells.back() += line[i];
    }
  }
  for (std::string& cell : cells) {
    cell = std::string(trim(cell));
    if (cell.starts_with('\'')) cell.erase(0, 1);  // commroof guards formulas with an apostrophe.
  }
  return cells;
}

bool CsvTable::read_line(const InputLine& line) {
  if (read_header(line)) return true;
  // commroof's own tables of either kind start with this column.
  if (line.text.starts_with("run,") || line.text.starts_with("```")) {
    flush_rows();
    columns_.clear();
  }
  if (columns_.empty()) return false;
  Strings cells = split_csv(line.text, separator_);
  if (join(cells, "").empty() || cells.front().starts_with('#')) return false;
  if (cells.size() < 2 && !is_digit(cells.front().front())) return false;
  if (line.text.find_first_not_of("|-: ") == std::string_view::npos) return true;  // Markdown's rule.
  buffered_rows_.push_back({{"", line.number, line.unfinished}, std::move(cells)});
  constexpr std::size_t kMaxBufferedRows = 1000;
  if (buffered_rows_.size() == kMaxBufferedRows) flush_rows();
  return true;
}

void CsvTable::flush_rows() {
  static const Regex kDecimalComma(R"(^(\d+,(\d\d?|\d{4,})|(0|\d{4,}|\d+(\.\d{3})+),\d+)$)");
  static const Regex kDecimalPoint(R"(^(\d+\.(\d\d?|\d{4,})|(0|\d{4,}|\d+(,\d{3})+)\.\d+)$)");
  const auto shows = [&](const Regex& form) {
    return std::ranges::any_of(buffered_rows_, [&](const BufferedRow& row) {
      return std::ranges::any_of(row.cells, [&](const std::string& cell) { return form.matches(cell); });
    });
  };
  // A version such as 2.28 has a point in every locale, so a decimal comma is the stronger evidence.
  if (!decimal_mark_ && shows(kDecimalComma)) decimal_mark_ = ',';
  if (!decimal_mark_ && shows(kDecimalPoint)) decimal_mark_ = '.';
  for (BufferedRow& row : std::exchange(buffered_rows_, {})) {
    cells_ = std::move(row.cells);
    problem_.reset();
    read_row(row.line);
  }
}

bool CsvTable::read_header(const InputLine& line) {
  if (!header_) header_.emplace(header_pattern_);
  if (!header_->matches(line.text)) return false;
  flush_rows();
  auto earlier = std::move(columns_);
  for (const char separator : {',', ';', '\t', '|'}) {
    columns_.clear();
    const Strings titles = split_csv(line.text, separator);
    for (std::size_t i = 0; i < titles.size(); ++i) columns_.emplace(letters_and_digits(titles[i]), i);
    if (!is_own_header()) continue;
    begin_table(line, columns_ == earlier);
    decimal_mark_.reset();
    separator_ = separator;
    width_ = titles.size();
    return true;
  }
  columns_ = std::move(earlier);
  return false;
}

std::optional<std::string> CsvTable::text(const std::string& key) const {
  const auto column = columns_.find(key);
  if (column == columns_.end() || column->second >= cells_.size() || cells_[column->second].empty())
    return std::nullopt;
  return cells_[column->second];
}

/// Spreadsheets write decimal commas where they separate by semicolons, and may group thousands.
std::optional<double> CsvTable::figure(const std::string& key, bool whole) {
  static const Regex kGrouped(R"(^[1-9]\d{0,2}([,. ']\d{3})+$)");
  static const Regex kGroupedWithDecimals(R"(^\d{1,3}(([, ']\d{3})+\.|([. ']\d{3})+,)\d+$)");
  const auto cell = text(key);
  if (!cell) return std::nullopt;
  std::string number = *cell;
  const std::size_t mark = number.find_last_of(".,");
  if (kGrouped.matches(number)) {
    const bool has_one_mark = mark != std::string::npos && mark == number.find_first_of(",. '");
    if (has_one_mark && !decimal_mark_ && separator_ == ';' && !whole) {
      problem_ = fmt::format("the table does not show whether '{}' has decimals or groups thousands", *cell);
      return std::nullopt;
    }
    // pandas writes 8 as 8.000.
    const bool has_decimals =
        has_one_mark && number[mark] == decimal_mark_.value_or(separator_ == ';' ? ' ' : '.');
    if (has_decimals) number[mark] = 'D';
  } else if (mark != std::string::npos) {
    number[mark] = 'D';
  }
  if (kGrouped.matches(*cell) || kGroupedWithDecimals.matches(*cell))
    std::erase_if(number, [](char c) { return !is_digit(c) && c != 'D'; });
  std::ranges::replace(number, 'D', '.');
  const auto value = parse_figure(number);
  // A size in exponent form has lost its last digits.
  if (!value || (whole && (contains(lowercase(number), "e") ||
                           *value != static_cast<double>(static_cast<Bytes>(*value))))) {
    problem_ = fmt::format("'{}' is not a {}number that can be read safely", *cell, whole ? "whole " : "");
    return std::nullopt;
  }
  return value;
}

std::optional<int> CsvTable::count(const std::string& key) {
  const auto value = figure(key, true);
  return value ? parse_count(fmt::format("{:.0f}", *value)) : std::nullopt;
}

/// The last cell of a last line without a line end is whole if it is as long as the one above it.
bool CsvTable::may_be_cut(const InputLine& line) const {
  if (!line.unfinished || lowercase(cells_.back()) == "true" || lowercase(cells_.back()) == "false")
    return false;
  const auto decimals = [](const std::string& cell) {
    return cell.size() - std::min(cell.find_last_of(".,"), cell.size());
  };
  return cells_.size() != previous_cells_.size() ||
         decimals(cells_.back()) < decimals(previous_cells_.back()) ||
         (decimals(cells_.back()) == 0 && cells_.back() != "0" && cells_.back() != previous_cells_.back());
}

bool CsvTable::accept_row(const InputLine& line, bool is_complete, std::string_view what_it_lacks) {
  if (!problem_ && !is_complete) problem_ = what_it_lacks;
  if (cells_.size() > width_ && !cells_.back().empty()) problem_ = "it has more cells than the header";
  if (may_be_cut(line)) problem_ = "the file ends in it, perhaps in the middle of a number";
  if (problem_) file_.note_unread(line.number, fmt::format("this row was left out, because {}.", *problem_));
  if (!problem_) previous_cells_ = cells_;
  return !problem_;
}

const std::string& TsvRow::text(const std::string& column) const {
  if (!cells.contains(column)) throw InputError(fmt::format("the table has no column '{}'.", column));
  return cells.at(column);
}

double TsvRow::positive(const std::string& column) const {
  if (const auto number = parse_real(text(column)); number > 0) return *number;
  throw InputError(fmt::format("{} is '{}', which is not a positive number.", column, text(column)));
}

int TsvRow::count(const std::string& column) const {
  if (const auto number = parse_count(text(column)); number > 0) return *number;
  throw InputError(fmt::format("{} is '{}', which is not a count.", column, text(column)));
}

void read_tsv(const std::string& path, const std::function<void(const TsvRow&)>& on_row) {
  InputFile input(path);
  const auto header = input.next_line();
  if (!header) refuse_input({path}, "this file is empty.");
  const Strings titles = split_csv(header->text, '\t');
  while (const auto line = input.next_line()) {
    if (trim(line->text).empty()) continue;
    const Strings cells = split_csv(line->text, '\t');
    if (cells.size() != titles.size())
      refuse_input({path, line->number}, "this row has {} cells, but the header has {}.", cells.size(),
                   titles.size());
    TsvRow row;
    for (std::size_t i = 0; i < cells.size(); ++i) row.cells.emplace(titles[i], cells[i]);
    locate_errors({path, line->number}, [&] { on_row(row); });
  }
}

}  // namespace commroof::readers
