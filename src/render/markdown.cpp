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

/// Markdown has one header row, so each title repeats its group.
std::string markdown_title(const Table::Column& column) {
  std::string title = column.whole_title();
  title += title.empty() || column.unit.empty() ? column.unit : fmt::format(" ({})", column.unit);
  return escape_markdown(column.group + (column.group.empty() || title.empty() ? "" : ": ") + title);
}

std::string markdown(const Table& unmarked) {
  Table table = unmarked.with_mark_column();
  Strings titles;
  Strings alignments;
  for (const Table::Column& column : table.columns) {
    titles.push_back(markdown_title(column));
    alignments.emplace_back(column.align == Table::Align::left ? "---" : "---:");
  }
  std::string lines = (table.caption.empty() ? "" : "**" + escape_markdown(table.caption) + "**\n\n") +
                      table_line(titles) + table_line(alignments);
  for (std::size_t row = 0; row < table.rows.size(); ++row) {
    for (std::string& cell : table.rows[row]) {
      cell = escape_markdown(cell);
      if (table.bad_rows.contains(row) && !cell.empty()) cell = fmt::format("**{}**", cell);
    }
    lines += table_line(table.rows[row]);
  }
  if (table.folded_under.empty()) return lines;
  return fmt::format("<details><summary>{}</summary>\n\n{}\n</details>\n", escape_xml(table.folded_under),
                     lines);
}

std::string markdown(const Drawable auto& chart) {
  return fmt::format("![{}]({})\n", escape_markdown(chart.title), chart_path(chart));
}

std::string markdown(const Callout& callout) {
  std::string quote = fmt::format("> **{} ({}):** {}\n", name_of(callout.level), escape_markdown(callout.id),
                                  escape_markdown(callout.message));
  for (const auto& [caption, text, is_command] : callout.details) {
    quote += fmt::format("> - {}: {}\n", caption.empty() ? "evidence" : caption,
                         is_command ? markdown_code_span(text) : escape_markdown(text));
  }
  return quote;
}

std::string markdown(const Banner& banner) {
  std::string quote = fmt::format("> ## {}\n", escape_markdown(banner.headline));
  if (!banner.text.empty()) quote += fmt::format("> {}\n", escape_markdown(banner.text));
  for (const std::string& reason : banner.reasons) quote += fmt::format("> - {}\n", escape_markdown(reason));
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
