#include "headers.hpp"

#include "../generated_header.hpp"
#include "fit.hpp"

namespace commroof::calibration {

std::string calibration_header(const decode::Calibration& calibration) {
  std::string body = fmt::format("inline constexpr std::array<MeasuredKind, {}> kMeasuredKinds{{{{\n",
                                 calibration.kinds.size());
  for (const decode::MeasuredKind& kind : calibration.kinds) {
    std::string engine(name_of(kind.engine));
    std::ranges::replace(engine, '-', '_');
    body += fmt::format("    {{\"{}\", Engine::{}, Precision::{}, {}, {}}},\n", kind.system, engine,
                        name_of(kind.weights), kind.has_experts, kind.has_dp_attention);
  }
  body += "}};\n\ninline constexpr Calibration kCalibration{\n    .constants = {\n";
  const auto add = [&](std::string_view name, double value) {
    body += fmt::format("        .{} = {},\n", name, with_three_digits(value));
  };
  for (const FitParameter& parameter : kFitParameters)
    add(parameter.name, calibration.constants.*parameter.member);
  body += "    },\n    .exchange = {\n";
  add("link_floor_us", calibration.exchange.link_floor_us);
  add("link_efficiency", calibration.exchange.link_efficiency);
  add("network_floor_us", calibration.exchange.network_floor_us);
  add("network_efficiency", calibration.exchange.network_efficiency);
  const auto edges = [](const decode::ErrorBand& band) {
    return fmt::format("{{.low = {}, .high = {}}}", with_three_digits(band.low),
                       with_three_digits(band.high));
  };
  body += fmt::format("    }},\n    .bands = {{\n        .dense = {},\n        .with_experts = {},\n",
                      edges(calibration.bands.dense), edges(calibration.bands.with_experts));
  body += fmt::format("        .long_prompts = {},\n", edges(calibration.bands.long_prompts));
  body += "    },\n    .kinds = kMeasuredKinds};\n";
  return render_header(
      {"decode", "calibration.hpp", "reference/decode-model.md",
       "Fitted to measurements from NVIDIA's aiconfigurator (Apache-2.0) and from gpt-fast's README."},
      body);
}

std::string published_times_header(std::span<const decode::PublishedTimes> table) {
  std::string body =
      fmt::format("inline constexpr std::array<PublishedTimes, {}> kPublishedTimes{{{{\n", table.size());
  for (const decode::PublishedTimes& row : table) {
    Strings times;
    for (const double us : row.us) times.push_back(with_three_digits(us));
    body += fmt::format("    {{\"{}\", AllReduceImpl::{}, Launch::{}, {}, {{{}}}}},\n", row.system,
                        name_of(row.all_reduce), name_of(row.launch), row.ranks, join(times, ", "));
  }
  return render_header({"decode", "published.hpp", "reference/decode-model.md",
                        "Medians of measurements from NVIDIA's aiconfigurator (Apache-2.0)."},
                       body + "}};\n");
}

}  // namespace commroof::calibration
