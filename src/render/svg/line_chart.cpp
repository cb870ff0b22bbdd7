#include <algorithm>
#include <array>
#include <limits>

#include "render/chart.hpp"
#include "render/escape.hpp"
#include "render/svg/axis.hpp"
#include "render/svg/parts.hpp"
#include "util/text.hpp"

namespace commroof::render {
namespace {

constexpr double kPlotLeft = kSvgMargin;
constexpr double kPlotRight = kSvgWidth - 24;
constexpr double kPlotHeight = 300;
constexpr double kRowHeight = 20;

constexpr const char* kBandColour = "#D5E8D4";
constexpr std::array kTints{"#DCE9F5", "#E2F1E4", "#FBEBD7", "#EBE3F3", "#F8E1E4", "#DFF1F1", "#ECECDD"};

constexpr std::array kXAxisTitles{"message size", "concurrency", "requests per second",
                                  "time per output token", "time for a whole request"};

const char* dashes(Chart::Stroke stroke) {
  constexpr std::array kByStroke{"", R"( stroke-dasharray="7 4")", R"( stroke-dasharray="2 3")"};
  return kByStroke.at(static_cast<std::size_t>(stroke));
}

class SvgChart {
 public:
  explicit SvgChart(const Chart& chart) : chart_(chart) { choose_axes(); }

  std::string render() {
    top_ = draw_strips(draw_legend(68) + 14);
    draw_shade();
    draw_band();
    draw_grid();
    for (const Chart::Series& series : chart_.series) draw_series(series);
    draw_rules();
    return svg_document(chart_.title, chart_.subtitle, bottom() + 50, body_);
  }

 private:
  void choose_axes() {
    double smallest = std::numeric_limits<double>::max();
    double largest = 0;
    double lowest = smallest;
    double highest = 0;
    const auto include = [&](double at_x, double value) {
      smallest = std::min(smallest, at_x);
      largest = std::max(largest, at_x);
      lowest = std::min(lowest, value);
      highest = std::max(highest, value);
    };
    for (const Chart::Series& series : chart_.series) {
      for (const Chart::Mark& mark : series.marks) include(mark.x, mark.value);
    }
    for (const Chart::Mark& mark : chart_.band.value_or(Chart::Band{}).marks) {
      include(mark.x, mark.low.value());
      include(mark.x, mark.high.value());
    }
    for (const Chart::Rule& rule : chart_.rules) highest = std::max(highest, rule.value);
    const bool has_powers_of_two =
        chart_.x_axis == Chart::XAxis::size || chart_.x_axis == Chart::XAxis::concurrency;
    x_axis_ = (has_powers_of_two ? size_axis : log_time_axis)(std::min(smallest, largest), largest);
    const bool is_load =
        chart_.x_axis == Chart::XAxis::concurrency || chart_.x_axis == Chart::XAxis::request_rate;
    for (Axis::Tick& tick : x_axis_.ticks) {
      if (is_load) tick.label = fmt::format("{:g}", tick.value);
    }
    y_axis_ = chart_.scale == Chart::Scale::linear ? linear_axis(highest)
                                                   : log_time_axis(std::min(lowest, highest), highest);
  }

  [[nodiscard]] double bottom() const { return top_ + kPlotHeight; }
  [[nodiscard]] double x(double value) const {
    return kPlotLeft + (x_axis_.fraction(value) * (kPlotRight - kPlotLeft));
  }
  [[nodiscard]] double y(double value) const { return bottom() - (y_axis_.fraction(value) * kPlotHeight); }

  void text(double at_x, double at_y, std::string_view content, const TextStyle& style) {
    body_ += svg_text(at_x, at_y, content, style);
  }

  void path(std::string_view steps, const char* colour, double width,
            Chart::Stroke stroke = Chart::Stroke::solid) {
    body_ +=
        fmt::format(R"(<path d="{}" fill="none" stroke="{}" stroke-width="{}" stroke-linejoin="round"{}/>)"
                    "\n",
                    steps, colour, width, dashes(stroke));
  }

  void horizontal(double from_x, double to_x, double at_y, const char* colour, double width,
                  Chart::Stroke stroke = Chart::Stroke::solid) {
    path(fmt::format("M{:.1f} {:.1f}H{:.1f}", from_x, at_y, to_x), colour, width, stroke);
  }

  void box(const Chart::Span& span, double top, double height, const char* fill) {
    body_ +=
        svg_rect(x(span.from_bytes), top, x(span.to_bytes) - x(span.from_bytes), height, fill, span.label);
  }

  /// Returns the baseline of its last row.
  double draw_legend(double baseline) {
    double left = kPlotLeft;
    const auto add_entry = [&](const std::string& label, const char* colour, double thickness,
                               Chart::Stroke stroke) {
      const double width = 30 + text_width(label, 12);
      if (left > kPlotLeft && left + width > kPlotRight) {
        left = kPlotLeft;
        baseline += kRowHeight;
      }
      horizontal(left, left + 24, baseline - 4, colour, thickness, stroke);
      text(left + 30, baseline, label, {.colour = kInk});
      left += width + 14;
    };
    for (const Chart::Series& series : chart_.series)
      add_entry(series.label, colour_at(series.colour), 2, series.stroke);
    if (chart_.band) add_entry(chart_.band->label, kBandColour, 12, Chart::Stroke::solid);
    return baseline;
  }

  /// A label too wide for its span takes two lines. Returns the top of the plot.
  double draw_strips(double top) {
    constexpr double kHeight = 26;
    Strings seen;
    for (const Chart::Strip& strip : chart_.strips) {
      text(kPlotLeft - 8, top + 17, strip.label, {.size = 11, .anchor = "end"});
      if (strip.label.empty())
        horizontal(kPlotLeft - 32, kPlotLeft - 8, top + (kHeight / 2), colour_at(strip.colour), 2);
      for (const Chart::Span& span : strip.spans) {
        add_unique(seen, span.label);
        const auto tint = static_cast<std::size_t>(std::ranges::find(seen, span.label) - seen.begin());
        box(span, top, kHeight, kTints.at(tint % kTints.size()));
        label_span(span, top);
      }
      top += kHeight + 2;
    }
    return top + 2;
  }

  void label_span(const Chart::Span& span, double top) {
    const double middle = (x(span.from_bytes) + x(span.to_bytes)) / 2;
    const double room = x(span.to_bytes) - x(span.from_bytes);
    constexpr double kCapitals = 1.15;
    if (text_width(span.label, 11) * kCapitals < room) {
      text(middle, top + 17, span.label, {.size = 11, .colour = kInk, .anchor = "middle"});
      return;
    }
    const auto words = split_words(span.label);
    const auto fits = [&](std::string_view word) { return text_width(word, 8) * kCapitals < room + 2; };
    if (words.size() != 2 || !std::ranges::all_of(words, fits)) return;
    text(middle, top + 11, words[0], {.size = 8, .colour = kInk, .anchor = "middle"});
    text(middle, top + 21, words[1], {.size = 8, .colour = kInk, .anchor = "middle"});
  }

  void draw_shade() {
    if (!chart_.shade || x(chart_.shade->to_bytes) - x(chart_.shade->from_bytes) < 1) return;
    box(*chart_.shade, top_, kPlotHeight, "#FDF6E3");
    const double middle = (x(chart_.shade->from_bytes) + x(chart_.shade->to_bytes)) / 2;
    const double half_label = text_width(chart_.shade->label, 11) / 2;
    text(std::clamp(middle, kPlotLeft + half_label, kPlotRight - half_label), top_ + 16, chart_.shade->label,
         {.size = 11, .colour = "#7A5C00", .anchor = "middle"});
  }

  void draw_grid() {
    for (const auto& [value, label] : y_axis_.ticks) {
      horizontal(kPlotLeft, kPlotRight, y(value), kGridLine, 1);
      text(kPlotLeft - 8, y(value) + 4, label, {.anchor = "end"});
    }
    for (const auto& [value, label] : x_axis_.ticks) {
      path(fmt::format("M{:.1f} {:.1f}v5", x(value), bottom()), kMutedInk, 1);
      text(x(value), bottom() + 19, label, {.anchor = "middle"});
    }
    if (!chart_.strips.empty()) {
      for (const Chart::Span& span : chart_.strips.front().spans) {
        if (x(span.from_bytes) > kPlotLeft + 1) {
          path(fmt::format("M{:.1f} {:.1f}V{:.1f}", x(span.from_bytes), top_, bottom()), "#CBD2D9", 1,
               Chart::Stroke::dotted);
        }
      }
    }
    horizontal(kPlotLeft, kPlotRight, bottom(), kMutedInk, 1);
    text((kPlotLeft + kPlotRight) / 2, bottom() + 39,
         kXAxisTitles.at(static_cast<std::size_t>(chart_.x_axis)), {.anchor = "middle"});
    text(-(top_ + (kPlotHeight / 2)), 17, chart_.value_label,
         {.anchor = "middle", .extra = R"svg( transform="rotate(-90)")svg"});
  }

  /// Fills the range of the marks that have one, and returns the path through their values.
  std::string draw_range(const std::vector<Chart::Mark>& marks, const char* colour, double opacity) {
    std::string line;
    std::string upper;
    std::string lower;
    for (const Chart::Mark& mark : marks) {
      const auto corner = [&](double value) { return fmt::format("{:.1f},{:.1f} ", x(mark.x), y(value)); };
      line += corner(mark.value);
      if (!mark.low || !mark.high) continue;
      upper += corner(*mark.high);
      lower.insert(0, corner(*mark.low));
    }
    if (!upper.empty()) {
      body_ += fmt::format(R"(<polygon points="{}{}" fill="{}" fill-opacity="{}"/>)"
                           "\n",
                           upper, lower, colour, opacity);
    }
    return "M" + line;
  }

  void draw_band() {
    if (chart_.band)
      path(draw_range(chart_.band->marks, kBandColour, 0.85), "#5B8A5A", 1, Chart::Stroke::dotted);
  }

  void draw_series(const Chart::Series& series) {
    if (series.marks.empty()) return;
    const std::string line = draw_range(series.marks, colour_at(series.colour), 0.18);
    const bool main_line = series.stroke == Chart::Stroke::solid;
    if (series.is_line) path(line, colour_at(series.colour), main_line ? 2 : 1.4, series.stroke);
    for (const Chart::Mark& mark : series.marks) {
      if (mark.tooltip.empty()) continue;
      body_ += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="{}" fill="{}"><title>{}</title></circle>)"
                           "\n",
                           x(mark.x), y(mark.value), series.is_line ? 2.8 : 5, colour_at(series.colour),
                           escape_xml(mark.tooltip));
    }
  }

  /// Labels go on the left, where bandwidth curves are mostly low, with a halo for when they are not.
  void draw_rules() {
    for (const Chart::Rule& rule : chart_.rules) {
      horizontal(kPlotLeft, kPlotRight, y(rule.value), kInk, 1.2, rule.stroke);
      const double offset = &rule == &chart_.rules.front() ? -6 : 15;
      text(kPlotLeft + 8, y(rule.value) + offset, rule.label,
           {.colour = kInk,
            .extra = R"( stroke="#fff" stroke-width="4" stroke-linejoin="round" paint-order="stroke")"});
    }
  }

  const Chart& chart_;
  Axis x_axis_;
  Axis y_axis_;
  double top_ = 0;
  std::string body_;
};

}  // namespace

std::string render_svg(const Chart& chart) { return SvgChart(chart).render(); }

}  // namespace commroof::render
