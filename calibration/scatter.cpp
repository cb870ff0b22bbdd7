#include "scatter.hpp"

#include <algorithm>

#include "report/axis.hpp"
#include "report/svg_parts.hpp"

namespace commroof::calibration {
namespace {

using report::svg_text;

constexpr double kSide = 230;
constexpr double kColumnPitch = 280;
constexpr double kRowPitch = 280;
constexpr double kFirstTop = 104;
constexpr std::size_t kColumns = 3;

struct Panel {
  const report::Axis& axis;
  double left;
  double top;

  [[nodiscard]] double x(double ms) const { return left + (kSide * axis.fraction(ms)); }
  [[nodiscard]] double y(double ms) const { return top + (kSide * (1 - axis.fraction(ms))); }
};

Panel panel_at(const report::Axis& axis, std::size_t index) {
  const std::size_t row = index / kColumns;
  return {axis, report::kSvgMargin + (kColumnPitch * static_cast<double>(index % kColumns)),
          kFirstTop + (kRowPitch * static_cast<double>(row))};
}

std::string draw_frame(const Panel& panel, const std::string& model, const decode::Band& band) {
  const double low = panel.axis.low;
  const double high = panel.axis.high;
  std::string svg = svg_text(panel.left, panel.top - 8, model, {.size = 13, .colour = report::kInk});
  svg +=
      textf(R"(<path d="M{:.0f} {:.0f}H{:.0f}L{:.0f} {:.0f}V{:.0f}H{:.0f}L{:.0f} {:.0f}Z" fill="#EDF0F4"/>)"
            "\n",
            panel.x(low), panel.y(low), panel.x(low * band.high), panel.x(high), panel.y(high / band.high),
            panel.y(high), panel.x(high * band.low), panel.x(low), panel.y(low / band.low));
  for (const auto& [ms, label] : panel.axis.ticks) {
    svg += textf(R"(<path d="M{:.0f} {}v{}M{} {:.0f}h{}" stroke="{}"/>)"
                 "\n",
                 panel.x(ms), panel.top, kSide, panel.left, panel.y(ms), kSide, report::kGridLine);
    svg += svg_text(panel.x(ms), panel.top + kSide + 14, label, {.size = 11, .anchor = "middle"}) +
           svg_text(panel.left - 5, panel.y(ms) + 4, label, {.size = 11, .anchor = "end"});
  }
  return svg + textf(R"(<path d="M{} {}l{} -{}" stroke="{}"/>)"
                     "\n",
                     panel.left, panel.top + kSide, kSide, kSide, report::kMutedInk);
}

/// Strokes of no length, whose round ends are the dots.
std::string draw_dots(std::string_view places, std::size_t colour) {
  return textf(R"(<path d="{}" stroke="{}" stroke-width="5" stroke-linecap="round" opacity="0.8"/>)"
               "\n",
               places, report::colour_at(colour));
}

report::Axis axis_over(const Guesses& guesses) {
  report::Axis axis{.low = 1, .high = 1, .logarithmic = true};
  for (const Guess& guess : guesses) {
    axis.low = std::min({axis.low, guess.measured_ms, guess.predicted_ms});
    axis.high = std::max({axis.high, 1.1 * guess.measured_ms, 1.1 * guess.predicted_ms});
  }
  for (const double ms : {1, 3, 10, 30, 100, 300, 1000}) {
    if (ms <= axis.high) axis.ticks.push_back({ms, textf("{}", ms)});
  }
  return axis;
}

}  // namespace

std::string draw_scatter(const LeftOutPairs& pairs, const decode::Band& band) {
  const report::Axis axis = axis_over(guesses_of(pairs));
  Strings models;
  Strings systems;
  std::string body;
  for (const LeftOutPair& pair : pairs) {
    const bool opens_panel = models.empty() || models.back() != pair.model;
    add_unique(models, pair.model);
    add_unique(systems, pair.system);
    const Panel panel = panel_at(axis, models.size() - 1);
    if (opens_panel) body += draw_frame(panel, pair.model, band);
    std::string places;
    for (const Guess& guess : pair.guesses)
      places += textf("M{:.1f} {:.1f}h0", panel.x(guess.measured_ms), panel.y(guess.predicted_ms));
    body += draw_dots(places,
                      static_cast<std::size_t>(std::ranges::find(systems, pair.system) - systems.begin()));
  }
  for (std::size_t i = 0; i < systems.size(); ++i) {
    const double x = report::kSvgMargin + (100 * static_cast<double>(i));
    body +=
        draw_dots(textf("M{} 66h0", x + 3), i) + svg_text(x + 10, 70, systems[i], {.colour = report::kInk});
  }
  return report::svg_document(
      "Predicted (up) against measured (right) time per token, in ms",
      textf("Each model and system is predicted by a fit without it. The {} band is shaded.",
            format_percent(band.coverage)),
      panel_at(axis, models.size() - 1).top + kSide + 32, body);
}

}  // namespace commroof::calibration
