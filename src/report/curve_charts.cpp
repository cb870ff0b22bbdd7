#include <algorithm>
#include <cmath>

#include "analysis/traffic.hpp"
#include "report/curves.hpp"
#include "report/wording.hpp"

namespace commroof::report {
namespace {

// Two bytes for each hidden unit of each request: from one request at 4096 units to 128 requests at 8192.
constexpr Bytes kSmallestDecodeMessage = 8 * kKiB;
constexpr Bytes kLargestDecodeMessage = 2 * kMiB;

double size_of(const Point& point) { return static_cast<double>(point.bytes); }

std::string tooltip(const Curve& curve, const Point& point) {
  const std::string choice = describe_choice(point.choice);
  return textf("{}, {}: {}, busbw {}{}{}", curve.label, format_size(point.bytes), format_time(point.time_us),
               format_bandwidth(point.busbw_gbs), choice.empty() ? "" : ", ", choice);
}

/// The change lies somewhere between two measured sizes; it is drawn halfway.
std::vector<Chart::Span> choice_spans(const std::vector<Point>& points) {
  std::vector<Chart::Span> spans;
  for (std::size_t i = 0; i < points.size(); ++i) {
    const std::string label = describe_choice(points[i].choice);
    const double size = size_of(points[i]);
    const double from = i > 0 ? std::sqrt(size_of(points[i - 1]) * size) : size / std::sqrt(2.0);
    const double to =
        i + 1 < points.size() ? std::sqrt(size * size_of(points[i + 1])) : size * std::sqrt(2.0);
    if (spans.empty() || spans.back().label != label) spans.push_back({label, from, to});
    spans.back().to_bytes = to;
  }
  std::erase_if(spans, [](const Chart::Span& span) { return span.label.empty(); });
  return spans;
}

/// One strip if all runs chose alike, else one for each.
std::vector<Chart::Strip> choice_strips(const CurveGroup& group) {
  std::vector<Chart::Strip> strips;
  for (const Curve& curve : group.curves) {
    if (auto spans = choice_spans(curve.points); !spans.empty())
      strips.push_back({curve.label, std::move(spans)});
  }
  const auto like_first = [&](const Chart::Strip& strip) { return strip.spans == strips.front().spans; };
  if (strips.size() == group.curves.size() && std::ranges::all_of(strips, like_first)) {
    return {{"algorithm", strips.front().spans}};
  }
  return strips;
}

Chart::Series busbw_series(const Curve& curve, std::size_t colour) {
  Chart::Series series{.label = curve.label, .colour = colour};
  for (const Point& point : curve.points) {
    Chart::Mark& mark = series.marks.emplace_back(Chart::Mark{size_of(point), point.busbw_gbs});
    mark.tooltip = tooltip(curve, point);
    if (point.time_low_us > 0 && point.time_high_us > 0) {
      mark.low = point.busbw_gbs * point.time_us / *point.time_high_us;
      mark.high = point.busbw_gbs * point.time_us / *point.time_low_us;
    }
  }
  return series;
}

Chart::Series link_series(const Curve& curve, std::size_t colour) {
  Chart::Series series{
      .label = curve.label + ", link traffic", .colour = colour, .stroke = Chart::Stroke::dashed};
  if (curve.run->medium != Medium::gpus) return series;
  for (const Point& point : curve.points) {
    if (const auto link = analysis::link_gbs(*curve.run, point))
      series.marks.push_back({size_of(point), *link});
  }
  return series;
}

std::vector<Chart::Rule> budget_rules(const analysis::LinkBudget& budget) {
  return {{textf("line rate {} ({})", format_bandwidth(budget.line_gbs), budget.links), budget.line_gbs},
          {"attainable, about " + format_bandwidth(budget.attainable_gbs), budget.attainable_gbs,
           Chart::Stroke::dotted}};
}

Chart empty_chart(const CurveGroup& group, std::string_view subject) {
  const Curve& first = group.curves.front();
  const bool no_link = first.run->medium == Medium::shared_gpu;
  return {.name = textf("{}-{}", group.name, subject),
          .title = textf("{} {}", group.name, subject),
          .subtitle = textf("{}; {}{}", describe_setup(*first.run), in_prose(first.points.front().placement),
                            no_link ? "; no link was crossed" : ""),
          .strips = choice_strips(group)};
}

}  // namespace

Chart bandwidth_chart(const CurveGroup& group) {
  Chart chart = empty_chart(group, "bandwidth");
  chart.value_label = "busbw (GB/s)";
  for (std::size_t i = 0; i < group.curves.size(); ++i) {
    chart.series.push_back(busbw_series(group.curves[i], i));
    if (Chart::Series link = link_series(group.curves[i], i); !link.marks.empty()) {
      chart.series.back().label += ", busbw";
      chart.series.push_back(std::move(link));
      chart.value_label = "GB/s";
    }
  }
  if (const auto& budget = group.curves.front().budget) chart.rules = budget_rules(*budget);
  return chart;
}

std::optional<Chart> latency_chart(const CurveGroup& group) {
  constexpr Bytes kLargestShown = 32 * kMiB;  // Beyond it, time is only size over bandwidth.
  Chart chart = empty_chart(group, "latency");
  chart.value_label = "time per operation";
  chart.scale = Chart::Scale::log_time;
  chart.shade = {textf("LLM decode messages, {} to {}", format_size(kSmallestDecodeMessage),
                       format_size(kLargestDecodeMessage)),
                 kSmallestDecodeMessage, kLargestDecodeMessage};
  for (std::size_t i = 0; i < group.curves.size(); ++i) {
    const Curve& curve = group.curves[i];
    if (curve.points.front().bytes > kLargestDecodeMessage) continue;
    Chart::Series& series = chart.series.emplace_back(Chart::Series{.label = curve.label, .colour = i});
    if (curve.summary.floor_us) series.label += ", floor " + format_time(*curve.summary.floor_us);
    for (const Point& point : curve.points) {
      if (point.bytes > kLargestShown) break;
      series.marks.push_back(
          {size_of(point), point.time_us, point.time_low_us, point.time_high_us, tooltip(curve, point)});
    }
  }
  return chart.series.empty() ? std::nullopt : std::optional(std::move(chart));
}

}  // namespace commroof::report
