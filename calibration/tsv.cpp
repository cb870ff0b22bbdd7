#include "tsv.hpp"

#include "util/error.hpp"
#include "util/files.hpp"

namespace commroof::calibration {

const std::string& TsvRow::text(const std::string& column) const {
  const auto cell = cells.find(column);
  if (cell == cells.end()) throw InputError(fmt::format("there is no column '{}'.", column));
  return cell->second;
}

double TsvRow::positive(const std::string& column) const {
  const double number = parse_real(text(column)).value_or(0);
  if (number <= 0) throw InputError(fmt::format("{} is '{}', not a positive number.", column, text(column)));
  return number;
}

int TsvRow::count(const std::string& column) const {
  const int number = parse_count(text(column)).value_or(0);
  if (number == 0) throw InputError(fmt::format("{} is '{}', not a count.", column, text(column)));
  return number;
}

void read_tsv(const std::string& path, const std::function<void(const TsvRow&)>& take) {
  const auto text = read_file(path);
  if (!text || trim(*text).empty()) throw InputError(fmt::format("{} is empty or cannot be read.", path));
  const auto lines = split(trim(*text), '\n');
  const auto titles = split(lines.front(), '\t');
  for (std::size_t line = 1; line < lines.size(); ++line) {
    try {
      const auto cells = split(lines[line], '\t');
      if (cells.size() != titles.size())
        throw InputError(fmt::format("{} cells under {} titles.", cells.size(), titles.size()));
      TsvRow row;
      for (std::size_t i = 0; i < cells.size(); ++i) row.cells.emplace(trim(titles[i]), trim(cells[i]));
      take(row);
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}:{}: {}", path, line + 1, error.what()));
    }
  }
}

}  // namespace commroof::calibration
