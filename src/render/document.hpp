#pragma once

#include <variant>

#include "render/chart.hpp"
#include "util/enum_names.hpp"
#include "util/text.hpp"

namespace commroof::render {

struct Heading {
  std::string text;
};

struct Paragraph {
  std::string text;
};

struct Bullets {
  Strings items;
};

struct Table {
  enum class Align : std::uint8_t { left, right };
  struct Column {
    std::string title{};
    std::string unit{};
    Align align = Align::right;
    std::string rest_of_title{};  ///< A terminal puts it below, where the unit would be.

    [[nodiscard]] std::string whole_title() const;
  };

  std::string caption{};
  std::vector<Column> columns{};
  std::vector<Strings> rows{};
  std::string folded_under{};  ///< If set, the table starts out closed under this title.

  /// Drops the columns in which no row has a value.
  void drop_empty_columns();
};

inline constexpr auto kLeft = Table::Align::left;

/// A column with no unit, whose title takes both lines of a terminal's header.
Table::Column long_title(std::string start, std::string rest, Table::Align align = Table::Align::right);

/// A message that stands out from the text around it, such as a finding.
struct Callout {
  enum class Level : std::uint8_t { info, warning, error };
  struct Detail {
    std::string caption;
    std::string text;
    bool is_command = false;
  };

  Level level = Level::info;
  std::string id{};
  std::string message{};
  std::vector<Detail> details{};
};
constexpr std::array<std::string_view, 3> names_of(Callout::Level /*tag*/) {
  return {"info", "warning", "error"};
}

/// What a table shows for an unknown value.
inline constexpr const char* kUnknown = "-";

using Block = std::variant<Heading, Paragraph, Bullets, Table, Chart, Matrix, Bars, Callout>;

/// All text is plain; each renderer escapes it.
struct Document {
  std::string title{};
  std::vector<Block> blocks{};

  void add(Block block) { blocks.push_back(std::move(block)); }
  /// Without its empty columns, and only if it has rows.
  void add_filled(Table table);
};

struct TerminalStyle {
  std::size_t width = 80;
  bool colour = false;
  bool splits_tables = false;  ///< If they are too wide. In a pipe a row stays one line.
};

/// Colour only on a terminal, and never with NO_COLOR.
TerminalStyle style_of(int descriptor);

/// The first line starts at `column`, and the others at `indent`.
std::string wrap_text(std::string_view text, std::size_t column, std::size_t indent, std::size_t width);

/// Leaves out charts and folded tables.
std::string render_terminal(const Document& document, const TerminalStyle& style);
/// Refers to each chart by chart_path().
std::string render_markdown(const Document& document);
/// One file that loads nothing and runs no script.
std::string render_html(const Document& document);

/// A block that is drawn.
template <class T>
concept Figure = requires(const T& figure) { render_svg(figure); };

std::string chart_path(const Figure auto& figure) { return "charts/" + figure.name + ".svg"; }

}  // namespace commroof::render
