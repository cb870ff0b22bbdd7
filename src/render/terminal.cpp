#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "render/document.hpp"
#include "util/environment.hpp"

namespace commroof::render {
namespace {

/// Words, but a figure stays with its unit.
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

  /// A heading waits for something to stand under it.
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
    for (const std::string& item : bullets.items) out_ += "- " + wrapped(item, 2, 2) + "\n";
  }

  void write(const Figure auto& /*figure*/) {}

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

  void write(const Table& table) {
    if (!table.folded_under.empty()) return;
    start_block();
    if (!table.caption.empty()) out_ += wrapped(table.caption, 0, 0) + "\n";
    std::vector<Strings> lines(2);
    for (const Table::Column& column : table.columns) {
      lines[0].push_back(column.title);
      lines[1].push_back(column.rest_of_title + column.unit);
    }
    if (join(lines[1], "").empty()) lines.pop_back();
    const std::size_t header_lines = lines.size();
    lines.insert(lines.end(), table.rows.begin(), table.rows.end());

    std::vector<std::size_t> widths(table.columns.size());
    for (Strings& line : lines) {
      for (std::size_t i = 0; i < widths.size(); ++i) {
        line.at(i) = printable(line.at(i));
        widths[i] = std::max(widths[i], display_width(line[i]));
      }
    }
    for (const std::vector<std::size_t>& part : parts_that_fit(widths)) {
      if (part.size() > 1 && part[1] > 1) out_ += '\n';
      for (std::size_t row = 0; row < lines.size(); ++row) {
        const std::string line = aligned(table, lines[row], widths, part);
        out_ += (row < header_lines ? styled(line, "2") : line) + "\n";
      }
    }
  }

  /// The columns of each part. All parts start with the first column.
  [[nodiscard]] std::vector<std::vector<std::size_t>> parts_that_fit(
      const std::vector<std::size_t>& widths) const {
    if (widths.empty()) return {};
    std::vector<std::vector<std::size_t>> parts{{0}};
    // Parts of one column each would be harder to read than wrapped lines.
    const bool splits = style_.splits_tables && widths.front() <= style_.width * 3 / 4;
    std::size_t used = widths.front();
    for (std::size_t i = 1; i < widths.size(); ++i) {
      if (splits && parts.back().size() > 1 && used + 2 + widths[i] > style_.width) {
        parts.push_back({0});
        used = widths.front();
      }
      parts.back().push_back(i);
      used += 2 + widths[i];
    }
    return parts;
  }

  static std::string aligned(const Table& table, const Strings& cells, const std::vector<std::size_t>& widths,
                             const std::vector<std::size_t>& part) {
    Strings padded;
    for (const std::size_t i : part) {
      const std::string padding(widths[i] - display_width(cells[i]), ' ');
      padded.push_back(table.columns[i].align == Table::Align::left ? cells[i] + padding
                                                                    : padding + cells[i]);
    }
    std::string line = join(padded, "  ");
    line.erase(line.find_last_not_of(' ') + 1);
    return line;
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
