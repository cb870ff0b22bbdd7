#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "render/document.hpp"
#include "util/environment.hpp"

namespace commroof::render {
namespace {

/// Splits the text into words, but keeps a number with its unit.
Strings unbreakable_parts(std::string_view text) {
  Strings parts;
  for (const std::string_view word : split_words(text)) {
    const std::string_view bare = word.substr(0, word.find_first_of(",.;:)"));
    const bool is_unit =
        bare == "B" || bare.ends_with("iB") || bare == "GB/s" || bare == "µs" || bare == "ms" || bare == "s";
    if (is_unit && !parts.empty() && is_digit(parts.back().back())) {
      parts.back() += fmt::format(" {}", word);
    } else {
      parts.emplace_back(word);
    }
  }
  return parts;
}

/// Columns are laid out as lines of one width: the label of their group, two lines of titles, and the rows.
constexpr std::size_t kHeaderLines = 3;

void pad_to_one_width(Strings& lines, Table::Align align, std::size_t min_width = 0) {
  std::size_t width = min_width;
  for (const std::string& line : lines) width = std::max(width, display_width(line));
  for (std::string& line : lines)
    line.insert(align == Table::Align::left ? line.size() : 0, width - display_width(line), ' ');
}

void append_columns(Strings& lines, const Strings& right) {
  for (std::size_t i = 0; i < lines.size(); ++i) lines[i] += "  " + right[i];
}

Strings lay_out_group(const Table& table, std::span<const Table::Column> columns) {
  Strings lines;
  for (const Table::Column& column : columns) {
    Strings own{"", printable(column.title), printable(column.rest_of_title + column.unit)};
    for (const Strings& row : table.rows)
      own.push_back(printable(row.at(static_cast<std::size_t>(&column - table.columns.data()))));
    pad_to_one_width(own, column.align);
    if (lines.empty())
      lines = std::move(own);
    else
      append_columns(lines, own);
  }
  const std::string label = printable(columns.front().group);
  if (label.empty()) return lines;
  pad_to_one_width(lines, columns.front().align, display_width(label));
  const std::size_t spare = lines.front().size() - display_width(label);
  const auto rule = [](std::size_t length) {
    return length > 1 ? std::string(length - 1, '-') + " " : std::string(length, ' ');
  };
  const std::string right = rule(spare - (spare / 2));
  lines.front() = rule(spare / 2) + label + std::string(right.rbegin(), right.rend());
  return lines;
}

class TerminalWriter {
 public:
  explicit TerminalWriter(const TerminalStyle& style) : style_(style) {}

  std::string render(const Document& document) {
    if (!document.title.empty()) out_ = styled(wrapped(document.title, 0, 0), "1") + "\n";
    for (const Block& block : document.blocks) {
      std::visit([this](const auto& content) { write(content); }, block);
    }
    return out_;
  }

 private:
  [[nodiscard]] std::string styled(const std::string& text, const char* code) const {
    return style_.colour ? fmt::format("\x1b[{}m{}\x1b[0m", code, text) : text;
  }

  [[nodiscard]] std::string wrapped(std::string_view text, std::size_t column, std::size_t indent) const {
    return wrap_text(text, column, indent, style_.width);
  }

  /// A heading is held back until a block follows it, since the terminal leaves some blocks out.
  void start_block() {
    if (!out_.empty()) out_ += '\n';
    if (!heading_.empty()) out_ += styled(wrapped(std::exchange(heading_, {}), 0, 0), "1") + "\n";
  }

  void write(const Heading& heading) { heading_ = heading.text; }

  void write(const Paragraph& paragraph) {
    start_block();
    out_ += wrapped(paragraph.text, 0, 0) + "\n";
  }

  void write(const Bullets& bullets) {
    start_block();
    write_items(bullets.items);
  }

  void write(const Drawable auto& /*figure*/) {}

  void write(const Callout& callout) {
    constexpr std::array kColourByLevel{"36", "1;33", "1;31"};
    start_block();
    const std::string level = fmt::format("{} [{}]:", name_of(callout.level), printable(callout.id));
    out_ += styled(level, kColourByLevel.at(static_cast<std::size_t>(callout.level))) + " ";
    out_ += wrapped(callout.message, level.size() + 1, 2) + "\n";
    constexpr std::size_t kIndent = 12;
    for (const auto& [caption, text, is_command] : callout.details) {
      // A command stays on one line, so that it can be copied.
      out_ += styled(fmt::format("  {:<10}", caption), "2") +
              (is_command ? printable(text) : wrapped(text, kIndent, kIndent + 2)) + "\n";
    }
  }

  void write(const Banner& banner) {
    constexpr std::array kColourByTone{"1;32", "1;33", "1;31"};
    start_block();
    out_ += styled(wrapped(banner.headline, 0, 0), kColourByTone.at(static_cast<std::size_t>(banner.tone))) +
            "\n";
    if (!banner.text.empty()) out_ += wrapped(banner.text, 0, 0) + "\n";
    write_items(banner.reasons);
  }

  /// A table that is too wide is printed in parts, each of which starts with the first column.
  void write(const Table& unmarked) {
    if (!unmarked.folded_under.empty() || unmarked.columns.empty()) return;
    const Table table = unmarked.with_mark_column();
    start_block();
    if (!table.caption.empty()) out_ += wrapped(table.caption, 0, 0) + "\n";
    const auto groups = table.column_groups();
    const Strings first = lay_out_group(table, groups.front());
    // Parts of one column each would be harder to read than wrapped lines.
    const bool splits = style_.splits_tables && display_width(first[0]) <= style_.width * 3 / 4;
    Strings part = first;
    for (std::size_t i = 1; i < groups.size(); ++i) {
      const Strings next = lay_out_group(table, groups[i]);
      if (splits && i > 1 && display_width(part[0]) + 2 + display_width(next[0]) > style_.width) {
        write_lines(table, std::exchange(part, first));
        out_ += '\n';
      }
      append_columns(part, next);
    }
    write_lines(table, std::move(part));
  }

  void write_lines(const Table& table, Strings lines) {
    for (std::size_t i = 0; i < lines.size(); ++i) {
      std::string& line = lines[i];
      line.erase(line.find_last_not_of(' ') + 1);
      if (i >= kHeaderLines) {
        out_ += (table.bad_rows.contains(i - kHeaderLines) ? styled(line, "31") : line) + "\n";
      } else if (!line.empty()) {
        out_ += styled(line, "2") + "\n";
      }
    }
  }

  void write_items(const Strings& items) {
    for (const std::string& item : items) out_ += "- " + wrapped(item, 2, 2) + "\n";
  }

  TerminalStyle style_;
  std::string out_;
  std::string heading_;
};

}  // namespace

std::string wrap_text(std::string_view text, std::size_t column, std::size_t indent, std::size_t width) {
  std::string lines;
  for (const std::string& word : unbreakable_parts(printable(text))) {
    if (!lines.empty()) {
      const bool fits = column + 1 + display_width(word) <= width;
      lines += fits ? " " : "\n" + std::string(indent, ' ');
      column = fits ? column + 1 : indent;
    }
    lines += word;
    column += display_width(word);
  }
  return lines;
}

std::string render_terminal(const Document& document, const TerminalStyle& style) {
  return TerminalWriter(style).render(document);
}

TerminalStyle style_of(int descriptor) {
  TerminalStyle style;
  if (isatty(descriptor) == 0) return style;
  if (winsize size{}; ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col > 0) {
    style.width = std::clamp<std::size_t>(size.ws_col, 20, 110);
    style.splits_tables = style.width == size.ws_col;
  }
  style.colour = environment_value("NO_COLOR").value_or("").empty() && environment_value("TERM") != "dumb";
  return style;
}

}  // namespace commroof::render
