#include "report/document.hpp"

#include <algorithm>

namespace commroof::report {

std::vector<FindingDetail> details_of(const analysis::Finding& finding) {
  std::vector<FindingDetail> details;
  details.reserve(finding.evidence.size() + 3);
  for (const auto& [source, text] : finding.evidence) {
    details.push_back({details.empty() ? "evidence" : "",
                       source.file.empty() ? text : textf("{}: {}", describe_source(source), text)});
  }
  if (finding.expected) details.push_back({"expected", *finding.expected});
  if (finding.remedy) details.push_back({"remedy", *finding.remedy});
  if (finding.confirm) details.push_back({"confirm", *finding.confirm, true});
  return details;
}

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

}  // namespace commroof::report
