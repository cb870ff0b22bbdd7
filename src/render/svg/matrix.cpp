#include <algorithm>
#include <array>
#include <cmath>

#include "render/chart.hpp"
#include "render/svg/parts.hpp"
#include "util/text.hpp"

namespace commroof::render {
namespace {

struct MatrixShade {
  double min_share;
  const char* fill;
  const char* ink;
  const char* label;
};

// Darker is slower, so that the order holds in grey too.
constexpr std::array<MatrixShade, 4> kShades{{{0.95, "#DCE9F5", kInk, "95% of the usual rate or more"},
                                              {0.85, "#FBE3B8", kInk, "85 to 95%"},
                                              {0.6, "#EE9A4D", kInk, "60 to 85%"},
                                              {0, "#A8320A", "#fff", "under 60%"}}};
constexpr const char* kUnmeasured = "#F5F7FA";

std::string shade_legend(double top) {
  std::string body;
  double left = kSvgMargin;
  for (const MatrixShade& shade : kShades) {
    body += svg_rect(left, top, 14, 14, shade.fill, shade.label) +
            svg_text(left + 19, top + 11, shade.label, {.colour = kInk});
    left += text_width(shade.label, 12) + 30;
  }
  return body;
}

}  // namespace

std::string render_svg(const Matrix& matrix) {
  constexpr double kMaxLabelWidth = 230;
  const auto count = static_cast<double>(matrix.labels.size());
  double label_width = 0;
  for (const std::string& label : matrix.labels) label_width = std::max(label_width, text_width(label, 11));
  label_width = std::min(label_width, kMaxLabelWidth);
  const double left = std::max(kSvgMargin, label_width + 16);
  const double top = std::ceil(94 + (label_width * 0.72));
  const double side = std::min(52.0, std::floor((kSvgWidth - left - (label_width * 0.72)) / count));
  const auto along = [&](std::size_t place) { return static_cast<double>(place) * side; };

  std::string body =
      shade_legend(58) + svg_rect(left, top, count * side, count * side, kUnmeasured, "not measured");
  for (std::size_t i = 0; i < matrix.labels.size(); ++i) {
    const double middle = along(i) + (side / 2) + 4;
    body += svg_text(left - 8, top + middle, matrix.labels[i], {.size = 11, .colour = kInk, .anchor = "end"});
    body += svg_text(
        left + middle, top - 6, matrix.labels[i],
        {.size = 11,
         .colour = kInk,
         .extra = fmt::format(R"svg( transform="rotate(-45 {:.1f} {:.1f})")svg", left + middle, top - 6)});
  }
  for (const Matrix::Cell& cell : matrix.cells) {
    const MatrixShade& shade = *std::find_if(kShades.begin(), kShades.end() - 1, [&](const MatrixShade& s) {
      return cell.share_of_usual >= s.min_share;
    });
    body += svg_rect(left + along(cell.column), top + along(cell.row), side, side, shade.fill, cell.tooltip);
    const double size = side < 34 ? 9 : 12;
    if (text_width(cell.text, size) > side) continue;
    body += svg_text(
        left + along(cell.column) + (side / 2), top + along(cell.row) + (side / 2) + (size / 3), cell.text,
        {.size = size, .colour = shade.ink, .anchor = "middle", .extra = R"( pointer-events="none")"});
  }
  return svg_document(matrix.title, matrix.subtitle, top + (count * side) + 16, body);
}

}  // namespace commroof::render
