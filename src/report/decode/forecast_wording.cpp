#include "report/decode/forecast_wording.hpp"

#include <set>
#include <utility>

#include "report/decode/ceiling_section.hpp"

namespace commroof::report {
namespace {

using decode::Forecast;
using decode::Gap;

std::string describe_gap(Gap gap, const decode::ServingSetup& setup) {
  const std::string_view engine = display_name(setup.engine);
  switch (gap) {
    case Gap::gpu: return "the " + setup.gpu.value().label();
    case Gap::kernels:
      return fmt::format("{}'s {} kernels for {} on {} GPUs", engine, name_of(setup.weights),
                         decode::has_experts(setup.model) ? "experts" : "dense models",
                         setup.gpu.value().label());
    case Gap::dp_attention: return fmt::format("data-parallel attention in {}", engine);
    case Gap::pipeline: return "pipeline parallelism";
    case Gap::many_gpus:
      return setup.gpus_per_node() > 8 ? "replicas of over 8 GPUs" : "replicas on several nodes";
    case Gap::long_requests: return "requests over 16,000 tokens";
    case Gap::large_batch: return "batches over 512";
    case Gap::ttft: break;
  }
  return "TTFT";
}

void say_assumed_links(MergedSentences& text, const decode::ServingSetup& setup,
                       const decode::PricedCollective& one) {
  if (!one.timing.curve->is_modelled) return;
  const hardware::GpuSpec& gpu = setup.gpu.value();
  if (one.what.crosses_network && !setup.wiring.nics && !gpu.built_in_nics) {
    const hardware::NodeNics nics = setup.nics();
    text.add(fmt::format(
        "Each node is assumed to have {} and {} of {:g} Gb/s with RDMA. For others, pass --nodes and --nics.",
        counted(setup.gpus_per_node(), "GPU"), counted(nics.count, "NIC"), nics.gigabits));
  }
  if (one.what.crosses_network) return;
  if (one.what.ranks > setup.gpus_per_node()) text.add("The nodes are assumed to be in one NVLink rack.");
  if (gpu.link().kind != hardware::LinkBudget::Kind::pcie && one.what.collective == Collective::all_reduce) {
    text.add("The all-reduce on ", std::to_string(one.what.ranks),
             fmt::format(" GPUs has the modelled times of {}. An engine's own kernel may be faster, which "
                         "would favour that TP size.",
                         one.timing.curve->library));
  }
  if (setup.wiring.link || !setup.all_reduces.empty() || gpu.link().kind != hardware::LinkBudget::Kind::pcie)
    return;
  const auto bridge = gpu.bridge();
  text.add(fmt::format(
      "The GPUs are assumed to communicate over {}{}. PCIe machines differ by several times, so measure "
      "yours with commroof run, and pass the result to --from.",
      gpu.link().links,
      bridge ? fmt::format(" (for a bridge, pass --link {})", hardware::link_option(*bridge)) : ""));
}

void warn_of_missing_units(Strings& warnings, const decode::ServingSetup& setup) {
  const hardware::GpuSpec& gpu = setup.gpu.value();
  if (gpu.compute_capability >= 100 && setup.weights == Precision::int8) {
    warnings.emplace_back(
        "vLLM has no kernels for INT8 activations (W8A8) on Blackwell GPUs. Use an FP8 checkpoint, or one in "
        "which only the weights are INT8.");
  }
  if (!gpu.lacks_units_for(setup.weights)) return;
  warnings.push_back(fmt::format(
      "The {} has no {} tensor cores, so the prediction assumes a weight-only kernel such as vLLM's Marlin: "
      "the weights stay small, but the arithmetic runs in 16 bits. Not every engine has one for every model.",
      gpu.label(), uppercase(name_of(setup.weights))));
}

void warn_of_other_gpus(Strings& warnings, const decode::ServingSetup& setup) {
  Strings gpus;
  for (const decode::LatencyCurve& curve : setup.all_reduces) {
    if (curve.crosses_links() && !curve.gpu.empty()) add_unique(gpus, curve.gpu);
  }
  if (gpus.size() > 1)
    warnings.push_back(
        fmt::format("The all-reduce times were measured on different GPUs: {}.", join_in_prose(gpus)));
  // A GPU that the user described has no system, and may well be the one that was measured.
  if (!setup.gpu || setup.gpu->system.empty()) return;
  std::erase_if(gpus,
                [&](const std::string& name) { return setup.has_gpu(name) || name == setup.gpu->name; });
  if (gpus.empty()) return;
  warnings.push_back(
      fmt::format("The all-reduce times were measured on the {}, but the prediction uses the memory "
                  "({:g} GiB) and the rates of the {}. Check --gpu.",
                  join_in_prose(gpus), setup.gpu->memory_gib, setup.gpu->label()));
}

void add_parts(Document& document, const Forecasts& forecasts, const Strings& labels,
               const std::string& subtitle) {
  constexpr std::size_t kMaxBars = 40;
  Table table{.caption = "Where the predicted TPOT goes, in ms", .columns = {{"", "", kLeft}}};
  table.add_column_group("memory reads", {{"weights"}, {"KV cache"}});
  table.columns.push_back({"compute"});
  table.add_column_group("communication", {{"latency"}, {"transfer"}});
  table.columns.insert(table.columns.end(), {{"overhead"}, {"prefill"}});
  Bars bars{.name = "decode-parts",
            .title = "Where the predicted TPOT goes",
            .subtitle = subtitle,
            .value_label = "ms",
            .parts = {{"weights", 0},
                      {"KV cache", 1},
                      {"compute", 2},
                      {"comm. latency", 3},
                      {"comm. transfer", 4},
                      {"overhead", 5},
                      {"prefill", 6}}};
  for (std::size_t i = 0; i < forecasts.size(); ++i) {
    const decode::TpotParts& ms = forecasts[i]->prediction.value().parts;
    bars.bars.push_back({labels[i],
                         {ms.weights_ms, ms.kv_ms, ms.arithmetic_ms, ms.comm_fixed_ms, ms.comm_bytes_ms,
                          ms.overhead_ms, ms.prefill_ms},
                         format_number(ms.total_ms())});
    Strings& cells = table.rows.emplace_back(Strings{labels[i]});
    for (const double part : bars.bars.back().values) cells.push_back(fmt::format("{:.2f}", part));
  }
  document.add_filled(std::move(table));
  if (!bars.bars.empty() && bars.bars.size() <= kMaxBars) document.add(std::move(bars));
}

void add_collectives(Document& document, const Forecasts& forecasts, const Strings& labels) {
  Table table{.caption = "The collectives of a decode step. Those marked * cross the network",
              .columns = {{"", "", kLeft},
                          {"collective", "", kLeft},
                          {"GPUs"},
                          {"calls"},
                          {"size"},
                          {"each", "µs"},
                          {"total", "ms"},
                          {"basis", "", kLeft}}};
  MergedSentences sources;
  bool crosses_network = false;
  for (std::size_t i = 0; i < forecasts.size(); ++i) {
    std::string label = labels[i];
    for (const decode::PricedCollective& one : forecasts[i]->prediction.value().step_collectives) {
      const auto& [what, timing] = one;
      crosses_network = crosses_network || what.crosses_network;
      table.rows.push_back({std::exchange(label, ""),
                            fmt::format("{}{}", name_of(what.collective), what.crosses_network ? "*" : ""),
                            std::to_string(what.ranks), std::to_string(what.count), format_size(what.bytes),
                            format_number(timing.time_us), fmt::format("{:.2f}", one.total_us() / 1e3),
                            std::string(name_of(timing.basis))});
      sources.add(
          "The times of ", fmt::format("{} on {} GPUs", name_of(what.collective), what.ranks),
          fmt::format(" {} {}.",
                      timing.curve->collective == what.collective ? "are those of"
                                                                  : "are derived from the all-reduce of",
                      describe_origin(*timing.curve)));
    }
  }
  if (!crosses_network) table.caption = "The collectives of a decode step";
  document.add_filled(std::move(table));
  document.add_paragraph(join(sources.sentences(), " "));
}

}  // namespace

std::string format_gib(double bytes) { return format_number(bytes / static_cast<double>(kGiB)); }

std::string format_band(const decode::BandedTime& time) {
  return fmt::format("{} to {}", format_number(time.low_ms), format_number(time.high_ms));
}

std::string describe_engine(const decode::ServingSetup& setup) {
  return fmt::format("{}, {} weights, {} KV cache", display_name(setup.engine), name_of(setup.weights),
                     name_of(setup.cache));
}

std::string describe_refusal(const decode::ServingSetup& setup, const Forecast& forecast) {
  const auto& [cause, reason] = forecast.refusal.value();
  if (cause == decode::EngineRefusal::Cause::kernels) return reason + ".";
  return fmt::format("{} refuses {}, because {}.", display_name(setup.engine), describe_split(forecast.split),
                     reason);
}

void say_what_is_unchecked(MergedSentences& text, const decode::ServingSetup& setup,
                           const Forecasts& forecasts, std::size_t main_ones) {
  std::set<Gap> said;
  for (std::size_t i = 0; i < forecasts.size(); ++i) {
    for (const Gap gap : forecasts[i]->prediction.value().gaps) {
      if (!said.insert(gap).second) continue;
      if (i < main_ones) {
        text.add("The band is wider than usual, because no measurement has checked the prediction for ",
                 describe_gap(gap, setup), ".");
      } else {
        text.add("For the other plans, no measurement has checked the prediction for ",
                 describe_gap(gap, setup), ".");
      }
    }
  }
  for (const Forecast* forecast : forecasts) {
    for (const decode::PricedCollective& one : forecast->prediction.value().step_collectives)
      say_assumed_links(text, setup, one);
  }
}

Strings setup_warnings(const decode::ServingSetup& setup, const Forecasts& forecasts) {
  Strings warnings;
  if (!setup.check_findings.empty())
    warnings.push_back(
        fmt::format("commroof check reports {} for these results.", join_in_prose(setup.check_findings)));
  if (!forecasts.empty()) warn_of_missing_units(warnings, setup);
  warn_of_other_gpus(warnings, setup);
  const int context = setup.model.max_position_embeddings;
  for (const Forecast* forecast : forecasts) {
    const int length = forecast->workload.input_tokens + forecast->workload.output_tokens;
    if (context == 0 || length <= context) continue;
    add_unique(warnings,
               fmt::format("A request of {} tokens is longer than the model's context of {}, so the engine "
                           "rejects it unless the context is extended.",
                           length, context));
  }
  return warnings;
}

void add_step_details(Document& document, const Forecasts& forecasts, const Strings& labels,
                      const std::string& subtitle) {
  add_parts(document, forecasts, labels, subtitle);
  add_collectives(document, forecasts, labels);
}

void add_bullets(Document& document, const char* heading, Strings items) {
  if (items.empty()) return;
  document.add(Heading{heading});
  document.add(Bullets{std::move(items)});
}

}  // namespace commroof::report
