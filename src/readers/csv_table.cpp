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
    if (cell.starts_with('\'')) cell.erase(0, 1);  // Our own guard against formulas.
  }
  return cells;
}

bool CsvTable::take(const Line& line) {
  if (take_header(line)) return true;
  // Our own tables of either kind start with this column.
  if (line.text.starts_with("run,") || line.text.starts_with("```")) columns_.clear();
  if (columns_.empty()) return false;
  cells_ = split_csv(line.text, separator_);
  if (join(cells_, "").empty() || cells_.front().starts_with('#')) return false;
  if (cells_.size() < 2 && !is_digit(cells_.front().front())) return false;
  if (line.text.find_first_not_of("|-: ") == std::string_view::npos) return true;  // Markdown's rule.
  problem_.reset();
  take_row(line);
  return true;
}

bool CsvTable::take_header(const Line& line) {
  if (!header_.matches(line.text)) return false;
  auto earlier = std::move(columns_);
  for (const char separator : {',', ';', '\t', '|'}) {
    columns_.clear();
    const Strings titles = split_csv(line.text, separator);
    for (std::size_t i = 0; i < titles.size(); ++i) columns_.emplace(letters_and_digits(titles[i]), i);
    if (!is_own_header()) continue;
    if (columns_ != earlier) begin_table(line);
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
  static const Regex kGrouped(R"(^\d{1,3}([,. ']\d{3})+$)");
  static const Regex kGroupedWithDecimals(R"(^\d{1,3}(([, ']\d{3})+\.|([. ']\d{3})+,)\d+$)");
  const auto cell = text(key);
  if (!cell) return std::nullopt;
  std::string number = *cell;
  const std::size_t mark = number.find_last_of(".,");
  // pandas writes 8 as 8.000.
  const bool has_decimals = separator_ != ';' && mark != std::string::npos && mark == number.find('.');
  if (whole && !has_decimals && kGrouped.matches(number)) {
    std::erase_if(number, [](char c) { return !is_digit(c); });
  } else if (kGroupedWithDecimals.matches(number)) {
    number[mark] = 'D';
    std::erase_if(number, [](char c) { return !is_digit(c) && c != 'D'; });
    std::ranges::replace(number, 'D', '.');
  } else if (separator_ == ';' || !kGrouped.matches(number)) {
    std::ranges::replace(number, ',', '.');
  }
  const auto value = parse_figure(number);
  // A size in exponent form has lost its last digits.
  if (!value || (whole && (contains(lowercase(number), "e") ||
                           *value != static_cast<double>(static_cast<Bytes>(*value))))) {
    problem_ = textf("'{}' is not a {}number that can be read safely", *cell, whole ? "whole " : "");
    return std::nullopt;
  }
  return value;
}

/// The last cell of a last line without a line end is whole if it is as long as the one above it.
bool CsvTable::may_be_cut(const Line& line) const {
  if (!line.unfinished) return false;
  const auto decimals = [](const std::string& cell) {
    return cell.size() - std::min(cell.find_last_of(".,"), cell.size());
  };
  return cells_.size() != above_.size() || decimals(cells_.back()) < decimals(above_.back()) ||
         (decimals(cells_.back()) == 0 && cells_.back() != "0" && cells_.back() != above_.back());
}

bool CsvTable::accept_row(const Line& line, bool is_complete, std::string_view what_it_lacks) {
  if (!problem_ && !is_complete) problem_ = what_it_lacks;
  if (cells_.size() > width_ && !cells_.back().empty()) problem_ = "it has more cells than the header";
  if (may_be_cut(line)) problem_ = "the file ends in it, perhaps in the middle of a number";
  if (problem_) reading_.complain(line.number, textf("this row was left out, because {}.", *problem_));
  if (!problem_) above_ = cells_;
  return !problem_;
}

}  // namespace commroof::readers
