#include <algorithm>

#include "render/document.hpp"
#include "render/escape.hpp"

namespace commroof::render {
namespace {

constexpr std::string_view kStyle = R"css(
body { font: 15px/1.5 system-ui, -apple-system, "Segoe UI", Helvetica, Arial, sans-serif; color: #1f2933;
       background: #fff; max-width: 940px; margin: 0 auto; padding: 24px 20px 64px; overflow-wrap: break-word; }
h1 { font-size: 22px; line-height: 1.25; margin: 8px 0 12px; }
h2 { font-size: 19px; margin: 40px 0 10px; padding-bottom: 4px; border-bottom: 1px solid #cbd2d9; }
nav { margin-bottom: 16px; } nav a { color: #0b62a4; margin-right: 14px; text-decoration: none; white-space: nowrap; }
.scroll { overflow-x: auto; margin: 14px 0; }
.scroll svg { display: block; width: 100%; min-width: 640px; height: auto; }
table { border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums; }
th, td { padding: 4px 11px; text-align: right; white-space: nowrap; vertical-align: top; }
th { white-space: normal; border-bottom: 1.5px solid #52606d; } th small { display: block; font-weight: 400; color: #52606d; }
tbody tr:nth-child(even) { background: #f5f7fa; }
th.group { text-align: center; border-bottom: 0; padding: 4px 6px 0; } th.group div { border-bottom: 1px solid #9aa5b1; }
tbody tr.bad { background: #fdeeee; color: #9b1c1c; font-weight: 600; }
.banner { color: #fff; border-radius: 6px; padding: 14px 20px; margin: 12px 0 16px; font-size: 16px; print-color-adjust: exact; }
.banner.good { background: #1b7340; } .banner.bad { background: #b3261e; } .banner.unknown { background: #f6c945; color: #1f2933; }
.banner strong { font-size: 27px; line-height: 1.25; } .banner p, .banner ul { margin: 4px 0 0; }
.left { text-align: left; } td.long { white-space: normal; min-width: 18em; overflow-wrap: anywhere; }
details th, details td { padding: 3px 6px; font-size: 13px; }
summary { cursor: pointer; color: #0b62a4; margin: 6px 0; }
.finding { border-left: 4px solid #0072b2; background: #f0f6fb; padding: 8px 14px; margin: 10px 0; }
.finding.warning { border-color: #e69f00; background: #fff8e6; }
.finding.error { border-color: #c62828; background: #fdeeee; }
.finding p { margin: 3px 0; }
.finding dl { display: grid; grid-template-columns: 5.5em minmax(0, 1fr); margin: 0; font-size: 14px; }
.finding dt { color: #52606d; } .finding dd { margin: 0; }
caption { text-align: left; font-weight: 600; padding: 10px 0 4px; }
@media print { nav { display: none; } .scroll { break-inside: avoid; overflow: visible; } }
)css";

std::string element(std::string_view tag, std::string_view text) {
  return fmt::format("<{0}>{1}</{0}>\n", tag, escape_xml(text));
}

std::string html(const Paragraph& paragraph) { return element("p", paragraph.text); }

std::string html(const Bullets& bullets) {
  std::string items;
  for (const std::string& item : bullets.items) items += element("li", item);
  return "<ul>\n" + items + "</ul>\n";
}

std::string_view cell_class(const Table::Column& column, std::string_view text) {
  constexpr std::size_t kMaxUnwrappedLength = 48;
  if (column.align == Table::Align::right) return "";
  return text.size() > kMaxUnwrappedLength ? R"( class="left long")" : R"( class="left")";
}

std::string group_label_row(const Table& table) {
  if (std::ranges::all_of(table.columns, [](const Table::Column& column) { return column.group.empty(); }))
    return "";
  std::string row = "<tr>";
  for (const auto& columns : table.column_groups()) {
    const std::string& label = columns.front().group;
    row += fmt::format(R"(<th class="group" colspan="{}">{}</th>)", columns.size(),
                       label.empty() ? "" : element("div", label));
  }
  return row + "</tr>";
}

std::string html(const Table& unmarked) {
  const Table table = unmarked.with_mark_column();
  std::string out = R"(<div class="scroll"><table>)";
  out += (table.caption.empty() ? "" : element("caption", table.caption)) + "<thead>" +
         group_label_row(table) + "<tr>";
  for (const Table::Column& column : table.columns) {
    out += fmt::format("<th{}>{}<small>{}</small></th>", cell_class(column, ""),
                       escape_xml(column.whole_title()), escape_xml(column.unit));
  }
  out += "</tr></thead><tbody>\n";
  for (std::size_t index = 0; index < table.rows.size(); ++index) {
    const Strings& row = table.rows[index];
    out += table.bad_rows.contains(index) ? R"(<tr class="bad">)" : "<tr>";
    for (std::size_t i = 0; i < row.size(); ++i) {
      out += fmt::format("<td{}>{}</td>", cell_class(table.columns.at(i), row[i]), escape_xml(row[i]));
    }
    out += "</tr>\n";
  }
  out += "</tbody></table></div>\n";
  if (table.folded_under.empty()) return out;
  return "<details>" + element("summary", table.folded_under) + out + "</details>\n";
}

std::string html(const Drawable auto& chart) {
  return R"(<div class="scroll">)" + render_svg(chart) + "</div>\n";
}

std::string html(const Callout& callout) {
  std::string details;
  for (const auto& [caption, text, is_command] : callout.details) {
    details += element("dt", caption) + "<dd>" + element(is_command ? "code" : "span", text) + "</dd>";
  }
  return fmt::format(R"(<div class="finding {0}"><p><b>{0} ({1}):</b> {2}</p><dl>{3}</dl></div>)"
                     "\n",
                     name_of(callout.level), escape_xml(callout.id), escape_xml(callout.message), details);
}

std::string html(const Banner& banner) {
  return fmt::format("<div class=\"banner {}\">{}{}{}</div>\n", name_of(banner.tone),
                     element("strong", banner.headline), banner.text.empty() ? "" : element("p", banner.text),
                     banner.reasons.empty() ? "" : html(Bullets{banner.reasons}));
}

}  // namespace

std::string render_html(const Document& document) {
  Strings links;
  std::string banners;  // They go above the links, wherever they are in the document.
  std::string body;
  const auto render = [&]<class Content>(const Content& content) {
    if constexpr (std::is_same_v<Content, Heading>) {
      body += fmt::format(R"(<h2 id="s{}">{}</h2>)"
                          "\n",
                          links.size(), escape_xml(content.text));
      links.push_back(fmt::format(R"(<a href="#s{}">{}</a>)", links.size(), escape_xml(content.text)));
    } else {
      (std::is_same_v<Content, Banner> ? banners : body) += html(content);
    }
  };
  for (const Block& block : document.blocks) std::visit(render, block);
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<link rel="icon" href="data:,">
<title>{0}</title>
<style>{1}</style>
</head>
<body>
<h1>{0}</h1>
{2}<nav>{3}</nav>
{4}</body>
</html>
)",
                     escape_xml(document.title), kStyle, banners, join(links, " "), body);
}

}  // namespace commroof::render
