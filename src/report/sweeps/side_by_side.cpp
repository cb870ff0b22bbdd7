#include <algorithm>

#include "report/sweeps/sections.hpp"
#include "report/wording.hpp"

namespace commroof::report {
namespace {

/// Runs that differ in one factor alone.
struct FactorContrast {
  std::string context;  ///< The other factors.
  std::vector<const SweepCurve*> curves;
};

std::vector<FactorContrast> contrasts_in(const CurveGroup& group, const std::string& key) {
  const Strings contexts = group.distinguish(key);
  std::vector<FactorContrast> contrasts;
  for (std::size_t i = 0; i < contexts.size(); ++i) {
    const analysis::Factors& factors = group.curves[i]->factors;
    if (!group.curves[i]->summary.peak || factors.value(key).empty() || !factors.value(kSizesLabel).empty())
      continue;
    auto contrast = std::ranges::find(contrasts, contexts[i], &FactorContrast::context);
    if (contrast == contrasts.end()) contrast = contrasts.insert(contrast, {contexts[i], {}});
    contrast->curves.push_back(group.curves[i]);
  }
  for (FactorContrast& contrast : contrasts) {
    // The default comes first, as what the others are measured against.
    std::ranges::stable_sort(contrast.curves, {}, [&](const SweepCurve* curve) {
      const std::string value = curve->factors.value(key);
      return std::pair(value != "auto" && value != "eager", parse_count(value).value_or(0));
    });
  }
  std::erase_if(contrasts, [&](const FactorContrast& contrast) {
    return contrast.curves.front()->factors.value(key) == contrast.curves.back()->factors.value(key);
  });
  return contrasts;
}

std::string relative_change_cell(double from, double to) {
  return from > 0 ? format_change((to / from) - 1) : kUnknown;
}

std::string describe_scaling(const std::string& context, const SweepCurve& from, const SweepCurve& to) {
  const Point& a = *from.summary.peak;
  const Point& b = *to.summary.peak;
  const auto factor = [](const SweepCurve& curve) {
    return traits(*curve.run->collective).bus_factor(*curve.run->ranks);
  };
  std::string text = fmt::format(
      "{}{}{} to {} ranks, algbw changes by {}. busbw changes by {}, because its factor for the rank count "
      "changes by {}",
      context, context.empty() ? "From " : ": from ", *from.run->ranks, *to.run->ranks,
      relative_change_cell(a.algbw_gbs, b.algbw_gbs),
      relative_change_cell(a.busbw_gbs.value_or(0), b.busbw_gbs.value_or(0)),
      relative_change_cell(factor(from), factor(to)));
  if (from.summary.peak_link_gbs && to.summary.peak_link_gbs &&
      (from.run->nodes == 1) == (to.run->nodes == 1)) {
    text += fmt::format(". Link traffic changes by {}",
                        relative_change_cell(*from.summary.peak_link_gbs, *to.summary.peak_link_gbs));
  }
  return text + ".";
}

void add_scaling(Document& document, const std::string& caption, const std::vector<FactorContrast>& contrasts,
                 bool explains) {
  Table table{.caption = caption, .columns = {{"runs", "", kLeft}, {"ranks"}, {"nodes"}}};
  table.add_column_group("peak", {{"algorithm", "", kLeft},
                                  {"busbw", "GB/s"},
                                  {"algbw", "GB/s"},
                                  {"link traffic", "GB/s"},
                                  long_title("link", "use")});
  Bullets explanations;
  for (const auto& [context, curves] : contrasts) {
    for (const SweepCurve* curve : curves) {
      const analysis::Summary& summary = curve->summary;
      table.rows.push_back(
          {context.empty() ? kUnknown : context, cell(curve->run->ranks),
           curves.back()->run->nodes > 1 ? cell(curve->run->nodes) : kUnknown,
           cell(summary.peak->choice.algorithm), cell(summary.peak->busbw_gbs, format_number),
           format_number(summary.peak->algbw_gbs), cell(summary.peak_link_gbs, format_number),
           cell(analysis::share_of(summary.peak_link_gbs, curve->budget), format_percent)});
      if (!curve->problems.of_run.empty()) table.mark_last_row_bad(curve->problems.of_run);
    }
    const SweepCurve& from = *curves[curves.size() - 2];
    if (explains && from.run->collective && from.run->ranks > 1 &&
        from.run->ranks != curves.back()->run->ranks) {
      explanations.items.push_back(describe_scaling(context, from, *curves.back()));
    }
  }
  document.add_filled(std::move(table));
  if (!explanations.items.empty()) document.add(std::move(explanations));
}

/// Gives the change in speed at the largest size that both have, and the largest speed-up if it is over 10%.
Strings speedup_cells(const SweepCurve& first, const SweepCurve& curve) {
  Strings cells(2, kUnknown);
  double best = 1.1;
  for (const Point& point : curve.points) {
    const auto same_size = std::ranges::lower_bound(first.points, point.bytes, {}, &Point::bytes);
    if (&first == &curve || same_size == first.points.end() || same_size->bytes != point.bytes ||
        !(point.time_us > 0))
      continue;
    cells[0] = fmt::format("{} at {}", relative_change_cell(point.time_us, same_size->time_us),
                           format_size(point.bytes));
    // A time above that of the next larger size is a spike, and beating it is no gain.
    const bool is_spike =
        same_size + 1 != first.points.end() && same_size->time_us > 1.1 * (same_size + 1)->time_us;
    if (is_spike || same_size->time_us / point.time_us < best) continue;
    best = same_size->time_us / point.time_us;
    cells[1] = fmt::format("{:.2f}× at {}", best, format_size(point.bytes));
  }
  return cells;
}

void add_speedup_table(Document& document, const std::string& caption, const std::string& key,
                       const std::vector<FactorContrast>& contrasts) {
  Table table{.caption = caption, .columns = {{"runs", "", kLeft}, {key, "", kLeft}}};
  table.add_column_group("latency", {{"floor", "µs"}});
  table.add_column_group("peak", {{"algorithm", "", kLeft}, {"busbw", "GB/s"}});
  table.add_column_group("speed against the first",
                         {long_title("at the", "largest size"), long_title("best, if", "over 1.1×")});
  for (const auto& [context, curves] : contrasts) {
    for (const SweepCurve* curve : curves) {
      const Strings against = speedup_cells(*curves.front(), *curve);
      table.rows.push_back({context.empty() ? kUnknown : context, curve->factors.value(key),
                            cell(curve->summary.floor_us, format_number),
                            cell(curve->summary.peak->choice.algorithm),
                            cell(curve->summary.peak->busbw_gbs, format_number), against[0], against[1]});
      if (!curve->problems.of_run.empty()) table.mark_last_row_bad(curve->problems.of_run);
    }
  }
  document.add_filled(std::move(table));
}

std::string title_of_factor(const std::string& key) {
  for (const auto& [known, title] : {std::pair{"ranks", "Scaling"},
                                     {"launch", "Eager launches against CUDA graphs"},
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

void add_side_by_side_section(Document& document, const std::vector<CurveGroup>& families) {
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
      const std::vector<FactorContrast> contrasts = contrasts_in(group, key);
      if (contrasts.empty()) continue;
      const std::string caption = fmt::format("{}: {}{}{}", title_of_factor(key), group.collective,
                                              group.family.empty() ? "" : " in ", group.family);
      if (key == "ranks" || key == kScopeLabel) {
        add_scaling(section, caption, contrasts, key == "ranks");
      } else {
        add_speedup_table(section, caption, key, contrasts);
      }
    }
  }
  if (section.blocks.empty()) return;
  document.add(Heading{"Comparisons"});
  document.add(
      Paragraph{"Each row is a single run, so the noise is unknown. The same setup can drift between runs by "
                "about 8% at small sizes and 1% at large ones, so ignore smaller differences."});
  std::ranges::move(section.blocks, std::back_inserter(document.blocks));
}

}  // namespace commroof::report
