#include "report/sweeps/side_by_side.hpp"

#include <algorithm>
#include <cmath>

#include "report/wording.hpp"

namespace commroof::report {
namespace {

/// Runs that differ in one factor alone.
struct Contrast {
  std::string context;  ///< The other factors.
  std::vector<const SweepCurve*> curves;
};

std::vector<Contrast> contrasts_in(const CurveGroup& group, const std::string& key) {
  std::vector<const analysis::Factors*> factors;
  factors.reserve(group.curves.size());
  for (const SweepCurve* curve : group.curves) factors.push_back(&curve->factors);
  const Strings contexts = analysis::distinguish(factors, key);
  std::vector<Contrast> contrasts;
  for (std::size_t i = 0; i < contexts.size(); ++i) {
    if (!group.curves[i]->summary.peak || factors[i]->value(key).empty() ||
        !factors[i]->value(kSizesLabel).empty())
      continue;
    auto contrast = std::ranges::find(contrasts, contexts[i], &Contrast::context);
    if (contrast == contrasts.end()) contrast = contrasts.insert(contrast, {contexts[i], {}});
    contrast->curves.push_back(group.curves[i]);
  }
  for (Contrast& contrast : contrasts) {
    // The default comes first, as what the others are measured against.
    std::ranges::stable_sort(contrast.curves, {}, [&](const SweepCurve* curve) {
      const std::string value = curve->factors.value(key);
      return std::pair(value != "auto" && value != "eager", parse_count(value).value_or(0));
    });
  }
  std::erase_if(contrasts, [&](const Contrast& contrast) {
    return contrast.curves.front()->factors.value(key) == contrast.curves.back()->factors.value(key);
  });
  return contrasts;
}

std::string change(double from, double to) { return from > 0 ? format_change((to / from) - 1) : kUnknown; }

std::string describe_scaling(const std::string& context, const SweepCurve& from, const SweepCurve& to) {
  const Point& a = *from.summary.peak;
  const Point& b = *to.summary.peak;
  const auto factor = [](const SweepCurve& curve) {
    return traits(*curve.run->collective).bus_factor(*curve.run->ranks);
  };
  std::string text = fmt::format("{}{}{} to {} ranks: busbw {}, of which its formula {} and algbw {}",
                                 context, context.empty() ? "From " : ", from ", *from.run->ranks,
                                 *to.run->ranks, change(a.busbw_gbs.value_or(0), b.busbw_gbs.value_or(0)),
                                 change(factor(from), factor(to)), change(a.algbw_gbs, b.algbw_gbs));
  if (from.summary.peak_link_gbs && to.summary.peak_link_gbs &&
      (from.run->nodes == 1) == (to.run->nodes == 1)) {
    text += fmt::format("; link traffic {}", change(*from.summary.peak_link_gbs, *to.summary.peak_link_gbs));
  }
  return text + ".";
}

void add_scaling(Document& document, const std::string& caption, const std::vector<Contrast>& contrasts,
                 bool explains) {
  Table table{.caption = caption,
              .columns = {{"runs", "", kLeft},
                          {"ranks"},
                          {"nodes"},
                          {"algorithm", "", kLeft},
                          {"peak busbw", "GB/s"},
                          {"algbw", "GB/s"},
                          {"link", "GB/s"},
                          long_title("link", "share")}};
  Bullets readings;
  for (const auto& [context, curves] : contrasts) {
    for (const SweepCurve* curve : curves) {
      const analysis::Summary& summary = curve->summary;
      table.rows.push_back(
          {context.empty() ? kUnknown : context, cell(curve->run->ranks),
           curves.back()->run->nodes > 1 ? cell(curve->run->nodes) : kUnknown,
           cell(summary.peak->choice.algorithm), cell(summary.peak->busbw_gbs, format_number),
           format_number(summary.peak->algbw_gbs), cell(summary.peak_link_gbs, format_number),
           cell(analysis::share_of(summary.peak_link_gbs, curve->budget), format_percent)});
    }
    const SweepCurve& from = *curves[curves.size() - 2];
    if (explains && from.run->collective && from.run->ranks > 1 &&
        from.run->ranks != curves.back()->run->ranks) {
      readings.items.push_back(describe_scaling(context, from, *curves.back()));
    }
  }
  document.add_filled(std::move(table));
  if (!readings.items.empty()) document.add(std::move(readings));
}

/// The change in speed at the largest size that both have, and where the gain is largest.
Strings against_first(const SweepCurve& first, const SweepCurve& curve) {
  Strings cells(2, kUnknown);
  double best = 1.1;
  for (const Point& point : curve.points) {
    const auto twin = std::ranges::lower_bound(first.points, point.bytes, {}, &Point::bytes);
    if (&first == &curve || twin == first.points.end() || twin->bytes != point.bytes || !(point.time_us > 0))
      continue;
    cells[0] = fmt::format("{} at {}", change(point.time_us, twin->time_us), format_size(point.bytes));
    // A time above that of the next larger size is a spike, and beating it is no gain.
    const bool is_spike = twin + 1 != first.points.end() && twin->time_us > 1.1 * (twin + 1)->time_us;
    if (is_spike || twin->time_us / point.time_us < best) continue;
    best = twin->time_us / point.time_us;
    cells[1] = fmt::format("{:.2f}× at {}", best, format_size(point.bytes));
  }
  return cells;
}

void add_side_by_side(Document& document, const std::string& caption, const std::string& key,
                      const std::vector<Contrast>& contrasts) {
  Table table{.caption = caption,
              .columns = {{"runs", "", kLeft},
                          {key, "", kLeft},
                          {"algorithm", "", kLeft},
                          {"floor", "µs"},
                          {"peak busbw", "GB/s"},
                          long_title("speed against", "the first"),
                          {"largest gain", "if over 10%"}}};
  for (const auto& [context, curves] : contrasts) {
    for (const SweepCurve* curve : curves) {
      const Strings against = against_first(*curves.front(), *curve);
      table.rows.push_back({context.empty() ? kUnknown : context, curve->factors.value(key),
                            cell(curve->summary.peak->choice.algorithm),
                            cell(curve->summary.floor_us, format_number),
                            cell(curve->summary.peak->busbw_gbs, format_number), against[0], against[1]});
    }
  }
  document.add_filled(std::move(table));
}

std::string title_of(const std::string& key) {
  for (const auto& [known, title] : {std::pair{"ranks", "Scaling"},
                                     {"launch", "Eager against graph"},
                                     {"scope", "Intra-node beside inter-node"},
                                     {"algo", "Algorithms"},
                                     {"proto", "Protocols"},
                                     {"reg", "Buffer registration (2 is symmetric memory)"},
                                     {"file", "By file name"}}) {
    if (key == known) return title;
  }
  return "By " + key;
}

}  // namespace

void add_comparisons(Document& document, const std::vector<CurveGroup>& families) {
  constexpr std::size_t kMaxRunsCompared = 16;
  constexpr std::size_t kMaxBlocks = 60;
  Document section;
  for (const CurveGroup& group : families) {
    // A study has compared its arms itself, and knows their noise.
    if (!group.curves.front()->run->repeats.empty()) continue;
    if (group.curves.size() > kMaxRunsCompared || section.blocks.size() > kMaxBlocks) continue;
    Strings keys{std::string(kScopeLabel), "ranks"};
    for (const SweepCurve* curve : group.curves) {
      for (const Label& value : curve->factors.values) add_unique(keys, value.key);
    }
    for (const std::string& key : keys) {
      const std::vector<Contrast> contrasts = contrasts_in(group, key);
      if (contrasts.empty()) continue;
      const std::string caption = fmt::format("{}: {}{}{}", title_of(key), group.collective,
                                              group.family.empty() ? "" : " in ", group.family);
      if (key == "ranks" || key == kScopeLabel) {
        add_scaling(section, caption, contrasts, key == "ranks");
      } else {
        add_side_by_side(section, caption, key, contrasts);
      }
    }
  }
  if (section.blocks.empty()) return;
  document.add(Heading{"Comparisons"});
  document.add(
      Paragraph{"Each side is one run, so the noise is unknown. The same setup can drift by about 8% between "
                "runs at small "
                "sizes and 1% at large ones; a smaller difference shows nothing."});
  std::ranges::move(section.blocks, std::back_inserter(document.blocks));
}

}  // namespace commroof::report
