#include "render/document.hpp"

#include <algorithm>

namespace commroof::render {

std::string Table::Column::whole_title() const {
  const bool needs_space = !rest_of_title.empty() && !title.ends_with('-');
  return title + (needs_space ? " " : "") + rest_of_title;
}

Table::Column long_title(std::string start, std::string rest, Table::Align align) {
  return {.title = std::move(start), .align = align, .rest_of_title = std::move(rest)};
}

void Table::drop_empty_columns() {
  for (std::size_t column = columns.size(); column-- > 0;) {
    if (!std::ranges::all_of(
            rows, [&](const Strings& row) { return row.at(column) == kUnknown || row[column].empty(); }))
      continue;
    const auto position = static_cast<std::ptrdiff_t>(column);
    columns.erase(columns.begin() + position);
    for (Strings& row : rows) row.erase(row.begin() + position);
  }
}

void Document::add_filled(Table table) {
  table.drop_empty_columns();
  if (!table.rows.empty()) add(std::move(table));
}

}  // namespace commroof::render
