#include "calibrate_healthy.hpp"

#include <cmath>
#include <map>

#include "../generated_header.hpp"
#include "healthy_fit.hpp"
#include "render/document.hpp"
#include "stats/difference.hpp"
#include "stats/quantiles.hpp"
#include "util/error.hpp"
#include "util/files.hpp"

namespace commroof::calibration {
namespace {

/// How well a calibration predicts some curves.
class Score {
 public:
  void add(const PublicCurve& curve, const healthy::Calibration& fitted) {
    for (const auto& [bytes, time_us] : curve.times) {
      const healthy::HealthyTime predicted = healthy_time(curve.setup, bytes, fitted);
      errors_.push_back(std::abs((predicted.time_us / time_us) - 1));
      widths_.push_back(predicted.high_us / predicted.low_us);
      in_band_ += time_us >= predicted.low_us && time_us <= predicted.high_us ? 1 : 0;
    }
  }

  [[nodiscard]] Strings cells(std::string_view what) const {
    const auto points = static_cast<double>(errors_.size());
    return {std::string(what),
            fmt::format("{}", errors_.size()),
            as_percent(stats::mean(errors_)),
            as_percent(stats::median(errors_)),
            as_percent(in_band_ / points),
            fmt::format("{:.2f}", stats::median(widths_))};
  }

 private:
  std::vector<double> errors_;
  std::vector<double> widths_;
  double in_band_ = 0;
};

render::Table score_table(std::string title) {
  return {.columns = {{std::move(title), "", render::kLeft},
                      {"Points"},
                      {"Mean error"},
                      {"Median error"},
                      {"In the band"},
                      {"Median width"}}};
}

render::Document validation_report(const PublicCurves& curves, const healthy::Calibration& fitted) {
  render::Table by_source = score_table("Held out");
  std::map<healthy::BandClass, Score> classes;
  Score held_out;
  Score seen;
  std::map<std::string, PublicCurves> sources;
  for (const PublicCurve& curve : curves) sources[curve.source].push_back(curve);
  for (const auto& source : sources) {
    PublicCurves others = curves;
    std::erase_if(others, [&](const PublicCurve& curve) { return curve.source == source.first; });
    const healthy::Calibration without = fit_healthy_model(others);
    Score own;
    for (const PublicCurve& curve : source.second) {
      for (Score* score : {&own, &held_out, &classes[band_class_of(curve.setup)]}) score->add(curve, without);
      seen.add(curve, fitted);
    }
    by_source.rows.push_back(own.cells(source.first));
  }
  by_source.rows.push_back(held_out.cells("Each source in turn"));
  by_source.rows.push_back(seen.cells("Nothing"));
  render::Table by_class = score_table("Hardware");
  for (const auto& [kind, score] : classes) by_class.rows.push_back(score.cells(name_of(kind)));
  return {.title = "Calibration", .blocks = {by_source, by_class}};
}

std::string healthy_header(const healthy::Calibration& fitted) {
  std::string body = "inline constexpr Calibration kCalibration{\n    .constants = {\n";
  for (const NamedConstant& constant : kHealthyConstants)
    body += fmt::format("        .{} = {},\n", constant.name,
                        with_three_digits(fitted.constants.*constant.member));
  body += "    },\n    .bands = {{\n";
  for (std::size_t kind = 0; kind < fitted.bands.size(); ++kind) {
    Strings edges;
    for (const auto& [low, high] : fitted.bands.at(kind))
      edges.push_back(fmt::format("{{{}, {}}}", with_three_digits(low), with_three_digits(high)));
    body += fmt::format("        {{{{{}}}}},  // {}\n", join(edges, ", "),
                        names_of(healthy::BandClass{}).at(kind));
  }
  body += fmt::format("    }}}},\n    .curves = {},\n    .sources = {}}};\n", fitted.curves, fitted.sources);
  return render_header({"healthy", "band.hpp", "reference/healthy-model.md",
                        "Fitted to public measurements, whose sources that page lists."},
                       body);
}

}  // namespace

std::string calibrate_healthy(const std::string& curves_folder, const std::string& checkout) {
  const PublicCurves curves =
      read_public_curves(curves_folder, checkout + "/calibration/healthy/networks.tsv");
  const healthy::Calibration fitted = fit_healthy_model(curves);
  if (fitted.sources < 2)
    throw InputError("the model cannot be validated without healthy curves from two sources.");
  make_writable_folder(checkout + "/src/healthy/fitted");
  write_file_atomically(checkout + "/src/healthy/fitted/calibration.hpp", healthy_header(fitted));
  return render::render_markdown(validation_report(curves, fitted));
}

}  // namespace commroof::calibration
