#include "render/document.hpp"
#include "render/escape.hpp"

namespace commroof::render {
namespace {

std::string table_line(const Strings& cells) { return "| " + join(cells, " | ") + " |\n"; }

std::string markdown(const Heading& heading) { return "## " + escape_markdown(heading.text) + "\n"; }

std::string markdown(const Paragraph& paragraph) { return escape_markdown(paragraph.text) + "\n"; }

std::string markdown(const Bullets& bullets) {
  std::string list;
  for (const std::string& item : bullets.items) list += "- " + escape_markdown(item) + "\n";
  return list;
}

std::string markdown(const Table& table) {
  Strings titles;
  Strings alignments;
  for (const Table::Column& column : table.columns) {
    const std::string title = column.whole_title();
    const bool is_bare = title.empty() || column.unit.empty();
    titles.push_back(
        escape_markdown(is_bare ? title + column.unit : fmt::format("{} ({})", title, column.unit)));
    alignments.emplace_back(column.align == Table::Align::left ? "---" : "---:");
  }
  std::string lines = (table.caption.empty() ? "" : "**" + escape_markdown(table.caption) + "**\n\n") +
                      table_line(titles) + table_line(alignments);
  for (Strings row : table.rows) {
    for (std::string& cell : row) cell = escape_markdown(cell);
    lines += table_line(row);
  }
  if (table.folded_under.empty()) return lines;
  return fmt::format("<details><summary>{}</summary>\n\n{}\n</details>\n", escape_xml(table.folded_under),
                     lines);
}

std::string markdown(const Figure auto& chart) {
  return fmt::format("![{}]({})\n", escape_markdown(chart.title), chart_path(chart));
}

std::string markdown(const Callout& callout) {
  std::string quote = fmt::format("> **{} ({}):** {}\n", name_of(callout.level), escape_markdown(callout.id),
                                  escape_markdown(callout.message));
  for (const auto& [caption, text, is_command] : callout.details) {
    quote += fmt::format("> - {}: {}\n", caption.empty() ? "evidence" : caption,
                         is_command ? "`" + text + "`" : escape_markdown(text));
  }
  return quote;
}

}  // namespace

std::string render_markdown(const Document& document) {
  std::string out = "# " + escape_markdown(document.title) + "\n";
  for (const Block& block : document.blocks) {
    out += "\n" + std::visit([](const auto& content) { return markdown(content); }, block);
  }
  return out;
}

}  // namespace commroof::render
