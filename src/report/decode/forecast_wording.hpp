#pragma once

// What the reports of `decode` and `plan` both say about a forecast.

#include "decode/prediction.hpp"
#include "report/decode/merged_sentences.hpp"
#include "report/document.hpp"

namespace commroof::report {

using Forecasts = std::vector<const decode::Forecast*>;

std::string format_gib(double bytes);
/// "9.0 to 13.6".
std::string format_band(const decode::BandedTime& time);
/// "vLLM, fp8 weights, bf16 KV cache".
std::string describe_engine(const decode::ServingSetup& setup);

/// A whole sentence. The forecast must have a refusal.
std::string describe_refusal(const decode::ServingSetup& setup, const decode::Forecast& forecast);

/// Says what no measurement has checked in these forecasts, and what was assumed about the links. Those after
/// the main ones are runners-up.
void say_what_is_unchecked(MergedSentences& text, const decode::ServingSetup& setup,
                           const Forecasts& forecasts, std::size_t main_ones);

/// Says where the inputs contradict the GPU, or the GPU the weights.
Strings setup_warnings(const decode::ServingSetup& setup, const Forecasts& forecasts);

/// Adds a table and a chart of the parts of TPOT, and a table of a step's collectives. Each forecast must
/// have a prediction, and has the label at its index.
void add_step_details(Document& document, const Forecasts& forecasts, const Strings& labels,
                      const std::string& subtitle);

void add_bullets(Document& document, const char* heading, Strings items);

}  // namespace commroof::report
