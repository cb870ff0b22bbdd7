#include "render/document.hpp"

#include <algorithm>
#include <utility>

namespace commroof::render {

std::string Table::Column::whole_title() const {
  const bool needs_space = !rest_of_title.empty() && !title.ends_with('-');
  return title + (needs_space ? " " : "") + rest_of_title;
}

Table::Column long_title(std::string start, std::string rest, Table::Align align) {
  return {.title = std::move(start), .align = align, .rest_of_title = std::move(rest)};
}

void Table::add_column_group(const std::string& group, std::vector<Column> members) {
  for (Column& column : members) columns.emplace_back(std::move(column)).group = group;
}

Table Table::with_mark_column() const {
  Table marked = *this;
  if (bad_rows.empty()) return marked;
  marked.columns.push_back({.align = Align::left});
  for (Strings& row : marked.rows) row.resize(marked.columns.size());
  for (const auto& [row, reason] : bad_rows)
    marked.rows.at(row).back() = reason.empty() ? "!" : "! " + reason;
  return marked;
}

std::vector<std::span<const Table::Column>> Table::column_groups() const {
  std::vector<std::span<const Column>> groups;
  for (auto first = columns.begin(); first != columns.end();) {
    const auto end = std::find_if(first + 1, columns.end(), [&](const Column& column) {
      return column.group.empty() || column.group != first->group;
    });
    groups.emplace_back(std::exchange(first, end), end);
  }
  return groups;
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

void Document::add_paragraph(std::string text) {
  if (!text.empty()) add(Paragraph{std::move(text)});
}

void Document::add_filled(Table table) {
  table.drop_empty_columns();
  if (!table.rows.empty()) add(std::move(table));
}

}  // namespace commroof::render
