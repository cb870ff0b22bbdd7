#include "headers.hpp"

#include "fit.hpp"

namespace commroof::calibration {
namespace {

std::string generated_header(std::string_view credit, std::string_view include, std::string_view body) {
  return fmt::format(R"(#pragma once

// Written by commroof-calibrate; docs/decode-model.md says how.
// {}

#include "decode/{}"

namespace commroof::decode {{

// clang-format off
// NOLINTBEGIN(modernize-use-std-numbers)
{}// NOLINTEND(modernize-use-std-numbers)
// clang-format on

}}  // namespace commroof::decode
)",
                     credit, include, body);
}

std::string with_three_digits(double value) {
  return fmt::format("{}", parse_real(fmt::format("{:.3g}", value)).value());
}

}  // namespace

std::string calibration_header(const decode::Calibration& calibration) {
  std::string body = "inline constexpr Calibration kCalibration{\n    .constants = {\n";
  for (const FitParameter& parameter : kFitParameters)
    body += fmt::format("        .{} = {},\n", parameter.name,
                        with_three_digits(calibration.constants.*parameter.member));
  const auto& [coverage, low, high] = calibration.band;
  body += fmt::format(
      "    }},\n    .band = {{.coverage = {}, .low = {}, .high = {}}},\n    .systems = \"{}\"}};\n", coverage,
      with_three_digits(low), with_three_digits(high), calibration.systems);
  return generated_header(
      "Fitted to measurements from NVIDIA's aiconfigurator (Apache-2.0) and from gpt-fast's README.",
      "prediction.hpp", body);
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
  return generated_header("Medians of measurements from NVIDIA's aiconfigurator (Apache-2.0).",
                          "published.hpp", body + "}};\n");
}

}  // namespace commroof::calibration
