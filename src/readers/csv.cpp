#include <algorithm>
#include <cctype>
#include <map>
#include <utility>

#include "core/text.hpp"
#include "readers/formats.hpp"
#include "readers/regex.hpp"

namespace commroof::readers {
namespace {

Strings split_csv(std::string_view line, char separator) {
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

/// "Time (us)" and "time_us" are the same column.
std::string column_key(std::string_view title) {
  std::string key = lowercase(title);
  std::erase_if(key, [](unsigned char c) { return std::isalnum(c) == 0; });
  return key == "sizebytes" ? "bytes" : key;
}

class CsvReader final : public LineReader {
 public:
  explicit CsvReader(Reading& reading) : reading_(reading) {}

  bool take(const Line& line) override {
    if (take_header(line)) return true;
    if (columns_.empty()) return false;
    cells_ = split_csv(line.text, separator_);
    if (join(cells_, "").empty() || cells_.front().starts_with('#')) return false;
    if (line.text.starts_with("```")) columns_.clear();
    if (cells_.size() < 2 && !is_digit(cells_.front().front())) return false;
    take_row(line);
    return true;
  }

 private:
  bool take_header(const Line& line) {
    static const Regex kHasTime(R"((?i)time[ _(]*us)");
    if (!kHasTime.matches(line.text)) return false;
    for (const char separator : {',', ';', '\t', '|'}) {
      std::map<std::string, std::size_t> columns;
      const Strings titles = split_csv(line.text, separator);
      for (std::size_t i = 0; i < titles.size(); ++i) columns.emplace(column_key(titles[i]), i);
      if (!columns.contains("bytes") || !columns.contains("timeus")) continue;
      if (columns != columns_) draft_ = &reading_.add_draft("CSV", line.number);
      columns_ = std::move(columns);
      separator_ = separator;
      return true;
    }
    return false;
  }

  [[nodiscard]] std::optional<std::string> text(const char* key) const {
    const auto column = columns_.find(key);
    if (column == columns_.end() || column->second >= cells_.size() || cells_[column->second].empty())
      return std::nullopt;
    return cells_[column->second];
  }

  /// Spreadsheets write decimal commas where they separate by semicolons, and may group thousands.
  std::optional<double> figure(const char* key, bool whole = false) {
    static const Regex kGrouped(R"(^\d{1,3}([,. ']\d{3})+$)");
    static const Regex kGroupedWithDecimals(R"(^\d{1,3}(([, ']\d{3})+\.|([. ']\d{3})+,)\d+$)");
    const auto cell = text(key);
    if (!cell) return std::nullopt;
    std::string number = *cell;
    const std::size_t mark = number.find_last_of(".,");
    if (whole && kGrouped.matches(number)) {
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
  [[nodiscard]] bool may_be_cut(const Line& line) const {
    if (!line.unfinished) return false;
    const auto decimals = [](const std::string& cell) {
      return cell.size() - std::min(cell.find_last_of(".,"), cell.size());
    };
    return cells_.size() != above_.size() || decimals(cells_.back()) < decimals(above_.back()) ||
           (decimals(cells_.back()) == 0 && cells_.back() != "0" && cells_.back() != above_.back());
  }

  void take_row(const Line& line) {
    problem_.reset();
    const auto bytes = figure("bytes", true);
    const auto time = figure("timeus");
    Point point{.bytes = static_cast<Bytes>(bytes.value_or(0)),
                .placement = parse_name<Placement>(lowercase(text("placement").value_or("")))
                                 .value_or(Placement::out_of_place),
                .time_us = time.value_or(0),
                .time_low_us = figure("timelowus"),
                .time_high_us = figure("timehighus"),
                .samples = parse_count(text("samples").value_or("")),
                .busbw_gbs = figure("busbwgbs"),
                .choice = {text("algorithm"), text("protocol"), parse_count(text("channels").value_or(""))},
                .line = line.number};
    point.algbw_gbs = figure("algbwgbs").value_or(bandwidth_gbs(point.bytes, point.time_us));
    if (const auto wrong = figure("wrong", true)) point.wrong = static_cast<std::uint64_t>(*wrong);
    if (!problem_ && (!bytes || !time)) problem_ = "it has no size or no time";
    if (cells_.size() > columns_.size() && !cells_.back().empty())
      problem_ = "it has more cells than the header";
    if (may_be_cut(line)) problem_ = "the file ends in it, perhaps in the middle of a number";
    if (problem_) {
      reading_.complain(line.number, textf("this row was left out, because {}.", *problem_));
      return;
    }
    choose_run(line);
    reading_.add_point(*draft_, std::move(point));
    above_ = cells_;
  }

  void choose_run(const Line& line) {
    Strings identity;
    for (const char* key : {"run", "collective", "ranks", "launch", "datatype", "reduction"})
      identity.push_back(text(key).value_or(""));
    if (std::exchange(identity_, identity) == identity && !draft_->run.points.empty()) return;
    if (!draft_->run.points.empty()) draft_ = &reading_.add_draft("CSV", line.number);
    Run& run = draft_->run;
    run.collective = find_collective(text("collective").value_or(""));
    run.ranks = parse_ranks(text("ranks").value_or(""));
    run.nodes = parse_ranks(text("nodes").value_or(""));
    run.launch = parse_name<Launch>(lowercase(text("launch").value_or(""))).value_or(Launch::eager);
    run.medium = parse_name<Medium>(lowercase(text("medium").value_or("")));
    // A table with busbw and no word on its medium is one of nccl-tests'.
    if (!columns_.contains("medium") && columns_.contains("busbwgbs")) run.medium = Medium::gpus;
    run.datatype = text("datatype");
    run.reduction = text("reduction");
    run.library = {text("library"), text("libraryversion")};
  }

  Reading& reading_;
  std::map<std::string, std::size_t> columns_;
  char separator_ = ',';
  Strings cells_;
  Strings above_;
  Strings identity_;
  std::optional<std::string> problem_;
  Draft* draft_ = nullptr;
};

}  // namespace

std::unique_ptr<LineReader> csv_reader(Reading& reading) { return std::make_unique<CsvReader>(reading); }

}  // namespace commroof::readers
