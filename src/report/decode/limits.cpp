#include "report/decode/ceiling_section.hpp"
#include "report/decode/decode_report.hpp"

namespace commroof::report {
namespace {

using decode::DecodeAnalysis;
using decode::DecodeRow;
using decode::ServingSetup;

std::string tp_of(const DecodeRow& row) { return fmt::format("TP {}", row.split.tp); }

void say_missing_ceiling(MergedSentences& text, const ServingSetup& setup, const DecodeRow& row) {
  const auto own = std::ranges::find(setup.all_reduces, row.split.tp, &decode::LatencyCurve::ranks);
  const std::string reason =
      own == setup.all_reduces.end()
          ? fmt::format("no {} times have a rank count near enough",
                        setup.all_reduces.empty() ? "published" : "measured")
          : fmt::format("the measured sizes, {} to {}, are too far from some messages",
                        format_size(own->points.front().bytes), format_size(own->points.back().bytes));
  text.add("There is no ceiling at ", tp_of(row),
           fmt::format(", because {}. {}", reason,
                       row.prediction ? "The prediction uses published or modelled times."
                                      : "Measure with commroof run, and pass the result to --from."));
}

/// Says what makes the user's own times a poor guide.
void say_limits_of_times(MergedSentences& text, const ServingSetup& setup, const DecodeRow& row) {
  if (row.ceiling && !row.ceiling->timing.curve->crosses_links()) {
    const decode::LatencyCurve& curve = *row.ceiling->timing.curve;
    text.add(fmt::format("The ceiling's times are those of {}.{}", describe_origin(curve), caveat_on(curve)));
  }
  if (row.eager && row.eager->timing.curve->launch_bound_up_to >= row.message_bytes) {
    text.add("The eager times are launch-bound up to ",
             format_size(*row.eager->timing.curve->launch_bound_up_to) + " at " + tp_of(row),
             ": they show how fast the host's CPU launches operations, not how fast the links are.");
  }
  if (row.ceiling && row.ceiling->timing.basis == decode::TimeBasis::given && row.message_bytes > 128 * kKiB)
    text.add("--latency-us is used for every size, although messages over 128 KiB usually take longer.");
  if (setup.all_reduces.empty() || row.split.tp == 1) return;
  if (!row.ceiling) say_missing_ceiling(text, setup, row);
  if (!row.cost || !row.cost->all_reduces) return;
  const decode::LatencyCurve& used = *row.cost->all_reduces->timing.curve;
  if (!row.ceiling || used.origin != row.ceiling->timing.curve->origin) {
    const bool bypasses_nccl = row.ceiling && row.ceiling->timing.curve->crosses_links();
    text.add(fmt::format("The prediction and the cost use the all-reduce times of {}{}.",
                         describe_origin(used),
                         bypasses_nccl ? ", because on NVLink an engine runs its own kernel. To use the "
                                         "measured times, pass --engine-uses-nccl"
                                       : ""));
  }
  if (used.launch == Launch::eager)
    text.add(
        "These are times of eager launches, but engines decode under CUDA graphs, which are often faster. "
        "commroof run measures both.");
}

std::string why_no_gpu(const decode::DecodeQuery& query) {
  std::string reason = "To predict TPOT, name your GPUs with --gpu.";
  for (const decode::LatencyCurve& curve : query.setup.all_reduces) {
    if (!curve.crosses_links() || curve.gpu.empty() || hardware::find_system_of_gpu(curve.gpu) != nullptr)
      continue;
    reason = fmt::format(
        "To predict TPOT, describe the {} with --gpu-memory-gib, --gpu-bandwidth-gbs and --gpu-tflops.",
        curve.gpu);
    break;
  }
  if (query.cases.front().observed_tpot_ms) return reason;
  return reason +
         " On any GPU, your server's speed gives communication's share of TPOT: pass its TP size to --tp, "
         "and either --observed-tok-s or a result of commroof load to --from.";
}

void say_kv_cache_type(MergedSentences& text, const DecodeAnalysis& analysis) {
  const ServingSetup& setup = analysis.query.setup;
  const std::string_view option = decode::fp8_cache_option(setup.engine);
  if (option.empty()) return;
  const bool is_default = setup.cache == decode::default_cache_precision(setup.model, setup.weights,
                                                                         setup.engine, &setup.gpu.value());
  const std::string_view engine = display_name(setup.engine);
  const bool fp8_is_of_interest = setup.weights == Precision::fp8 || setup.weights == Precision::fp4 ||
                                  std::ranges::any_of(analysis.rows, [](const DecodeRow& row) {
                                    return row.can_run() && !row.batch_fits();
                                  });
  if (setup.cache == Precision::fp8) {
    text.add(is_default ? fmt::format("The KV cache is FP8, which is {}'s default for this model.", engine)
                        : fmt::format("For this FP8 KV cache, start {} with {}.", engine, option));
  } else if (is_default && fp8_is_of_interest) {
    text.add(
        fmt::format("The KV cache has 16 bits, which is {0}'s default unless the checkpoint asks for FP8. To "
                    "halve it, start {0} with {1}, and pass --kv-precision fp8 here.",
                    engine, option));
  }
}

void say_sources_of_ceiling(MergedSentences& text, const DecodeRow& row) {
  for (const auto& ceiling : {row.eager, row.graph}) {
    if (!ceiling) continue;
    const decode::LatencyCurve& curve = *ceiling->timing.curve;
    if (curve.crosses_links())
      text.add("The ceiling's all-reduce times at TP ", fmt::format("{}", row.split.tp),
               fmt::format(" are those of {}.", describe_origin(curve)));
    if (ceiling->timing.basis != decode::TimeBasis::given && curve.ranks != row.split.tp)
      text.add("The times at ", tp_of(row), fmt::format(" are scaled from {} ranks.", curve.ranks));
  }
}

}  // namespace

Strings decode_limits(const DecodeAnalysis& analysis, const Strings& remarks) {
  const ServingSetup& setup = analysis.query.setup;
  MergedSentences text;
  if (!setup.model.architecture) {
    text.add(fmt::format("TPOT cannot be predicted, because {}. The ceiling assumes {} per layer.",
                         setup.model.why_no_architecture,
                         counted(setup.model.all_reduces_per_layer, "all-reduce")));
  } else if (!setup.gpu) {
    text.add(why_no_gpu(analysis.query));
  }
  say_what_is_unchecked(text, setup, predicted_rows(analysis), analysis.rows.size());
  for (const DecodeRow& row : analysis.rows) {
    if (row.is_worth_showing()) say_limits_of_times(text, setup, row);
  }
  return text.sentences(remarks);
}

Strings decode_sources(const DecodeAnalysis& analysis) {
  const ServingSetup& setup = analysis.query.setup;
  MergedSentences text;
  for (const DecodeRow& row : analysis.rows) {
    if (row.is_worth_showing()) say_sources_of_ceiling(text, row);
    const bool cuts_blocks =
        row.needs_ep() || (row.refusal && row.refusal->cause == decode::EngineRefusal::Cause::weight_blocks);
    if (cuts_blocks && setup.model.precision != setup.weights)
      text.add(
          "The FP8 block size is assumed to be that of the maker's own FP8 checkpoints. For another "
          "checkpoint, pass its config to --model.");
  }
  if (!predicted_rows(analysis).empty()) {
    say_kv_cache_type(text, analysis);
    text.add("TTFT follows from the prefill that was fitted to TPOT. No measurement of TTFT has checked it.");
  }
  return text.sentences();
}

}  // namespace commroof::report
