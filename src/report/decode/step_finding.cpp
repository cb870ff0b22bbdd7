#include "report/decode/step_finding.hpp"

#include "report/decode/decode_report.hpp"
#include "util/error.hpp"

namespace commroof::report {
namespace {

using decode::DecodeRow;

std::string describe_parts(const decode::TpotParts& parts, double observed_ms) {
  std::array<std::pair<double, const char*>, 6> named{
      {{parts.weights_ms, "reading the weights"},
       {parts.kv_ms, "reading the KV cache"},
       {parts.arithmetic_ms, "compute"},
       {parts.overhead_ms, "overhead"},
       {parts.prefill_ms - parts.prefill_comm_ms, "other requests' prefill"},
       {parts.comm_ms(), "communication"}}};
  std::ranges::stable_sort(named, std::greater{}, &std::pair<double, const char*>::first);
  Strings words;
  for (const auto& [ms, name] : named) {
    if (ms > 0) words.push_back(fmt::format("{} ms for {}", format_number(ms), name));
  }
  return fmt::format("TPOT was {} ms. The model expects {} ms, made up of {}.", format_number(observed_ms),
                     format_number(parts.total_ms()), join_in_prose(words));
}

std::string whether_links_matter(const DecodeRow& row) {
  constexpr double kSmallShare = 0.15;
  const decode::Prediction& prediction = row.prediction.value();
  const double observed_ms = row.serving.observed_tpot_ms.value();
  if (row.split.replica_gpus() == 1) return "The interconnect plays no part, since each replica has one GPU.";
  if (observed_ms > prediction.tpot.high_ms)
    return "The step is slower than its model and GPUs explain, so a faulty interconnect is not ruled out.";
  if (observed_ms < prediction.tpot.low_ms || !row.cost || !row.cost->share)
    return "The step is faster than its model and GPUs explain, so the interconnect's share is unknown.";
  const double share = *row.cost->share;
  return fmt::format(
      "The interconnect {}: by the model, communication takes about {} of TPOT, and twice the bandwidth "
      "would give {} more tokens/s.",
      share < kSmallShare ? "is not the limit" : "matters", format_percent(share),
      format_percent(row.cost->gain_with(decode::WhatIf::Kind::twice_bandwidth).value_or(0)));
}

}  // namespace

diagnosis::Finding step_finding(const decode::DecodeAnalysis& analysis) {
  const decode::ServingSetup& setup = analysis.query.setup;
  const DecodeRow& row = *std::ranges::max_element(analysis.rows, {}, &DecodeRow::batch);
  if (!setup.model.architecture) throw InputError(setup.model.why_no_architecture + ".");
  if (!row.prediction || !row.can_run())
    throw InputError(join(decode_conclusions(analysis), " ") + " Check --precision and --tp.");
  const double observed_ms = row.serving.observed_tpot_ms.value();
  diagnosis::Finding finding{
      .id = diagnosis::FindingId::step_parts,
      .message =
          fmt::format("With {} running on {} of the {} ({}), {}", counted(row.running_batch, "request"),
                      describe_split(row.split), setup.gpu.value().label(), describe_engine(setup),
                      describe_parts(row.prediction->parts, observed_ms)),
      .headline = whether_links_matter(row)};
  if (observed_ms > row.prediction->tpot.high_ms) {
    finding.message += " Check those settings, and test the links with commroof run.";
  } else if (observed_ms < row.prediction->tpot.low_ms) {
    finding.message +=
        " Check those settings. Speculative decoding and prefix caching also make a server faster than the "
        "model.";
  }
  return finding;
}

}  // namespace commroof::report
