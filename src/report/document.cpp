#include "report/document.hpp"

#include <algorithm>

namespace commroof::report {

void Table::drop_empty_columns() {
  for (std::size_t column = columns.size(); column-- > 0;) {
    if (!std::ranges::all_of(rows, [&](const Strings& row) { return row.at(column) == kUnknown; })) continue;
    const auto position = static_cast<std::ptrdiff_t>(column);
    columns.erase(columns.begin() + position);
    for (Strings& row : rows) row.erase(row.begin() + position);
  }
}

}  // namespace commroof::report
