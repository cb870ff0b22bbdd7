#include "cli/options/decode_options.hpp"

#include <algorithm>
#include <set>

#include "decode/known_models.hpp"
#include "decode/observations.hpp"
#include "readers/models/config.hpp"
#include "readers/models/files.hpp"
#include "result/parts.hpp"

namespace commroof::cli {
namespace {

std::vector<double> as_positive_reals(const std::string& text) {
  std::vector<double> values;
  for (const std::string_view word : split(text, ',')) {
    const auto number = parse_real(trim(word));
    if (!(number >= 1e-3 && number <= 1e9))
      throw InputError(fmt::format("'{}' is not a number from 0.001 to 1e9.", word));
    values.push_back(*number);
  }
  return values;
}

Precision as_precision(const std::string& text) {
  constexpr std::array<std::pair<std::string_view, Precision>, 6> kOtherNames{{{"bfloat16", Precision::bf16},
                                                                               {"float16", Precision::fp16},
                                                                               {"nvfp4", Precision::fp4},
                                                                               {"mxfp4", Precision::fp4},
                                                                               {"awq", Precision::int4},
                                                                               {"gptq", Precision::int4}}};
  for (const auto& [name, precision] : kOtherNames) {
    if (lowercase(text) == name) return precision;
  }
  return require_name<Precision>(lowercase(text));
}

decode::Curves given_curves(const std::vector<double>& latencies_us, const std::optional<std::string>& link) {
  if (latencies_us.size() > 2)
    throw InputError("--latency-us takes one time, or two: eager and under graphs.");
  decode::Curves curves;
  for (const double us : latencies_us) {
    const Launch launch = curves.empty() ? Launch::eager : Launch::graph;
    curves.push_back({.origin = "--latency-us",
                      .launch = latencies_us.size() == 2 ? std::optional(launch) : std::nullopt,
                      .link = hardware::parse_link(link.value_or("")),
                      .samples = {{0, us}}});
  }
  return curves;
}

std::vector<int> usual_degrees(const decode::Question& question) {
  std::set<int> degrees;
  for (const decode::Curve& curve : question.all_reduces) degrees.insert(curve.ranks);
  if (degrees.contains(0)) return {8};
  return degrees.empty() ? std::vector{1, 2, 4, 8} : std::vector(degrees.begin(), degrees.end());
}

Strings names_in(const auto& table) {
  Strings names;
  for (const auto& row : table) names.emplace_back(row.name);
  return names;
}

}  // namespace

void DecodeOptions::add_to(std::vector<Option>& options) {
  constexpr int kLargestDegree = 1024;
  options.insert(
      options.end(),
      {offering(names_in(decode::known_models()),
                value("--model", "MODEL", "A config.json, its folder, a cached id, or a known name", model,
                      as_text)),
       value("--model-type", "TYPE", "Read the config as this model_type", model_type, as_text),
       value("--layers", "N", "With --hidden, in place of --model", layers,
             as_integer(1, readers::kMaxLayers)),
       value("--hidden", "N", "The hidden size", hidden, as_integer(1, readers::kWidestLayer)),
       value("--tp", "LIST", "Degrees of tensor parallelism (1,2,4,8, or the measured)", degrees,
             as_counts(kLargestDegree)),
       value("--batch", "LIST", "Requests at once (1,8,64)", batches, as_counts(decode::kLargestBatch)),
       offering(
           names_in(decode::all_systems()),
           value("--system", "NAME", "Known GPUs with published times, such as h100_sxm", system, as_text)),
       repeated("--from", "PATH", "Results or logs of all-reduce or of serving", inputs.paths, as_text),
       value("--latency-us", "TIME", "Of one all-reduce; or two, eager and graph", latencies_us,
             as_positive_reals),
       value("--engine", "NAME", "vllm, sglang, trtllm or gpt-fast (the result's, or vllm)", engine,
             require_name<decode::Engine>),
       flag("--engine-uses-nccl", "In place of its own all-reduce", engine_uses_nccl),
       value("--precision", "TYPE", "bf16, fp16, fp8, int8, fp4 or int4 (the config's)", precision,
             as_precision),
       value("--kv-precision", "TYPE", "Of the KV cache (the engine's default, mostly bf16)", kv_precision,
             as_precision),
       value("--input-tokens", "N", "Of each prompt (1024)", input_tokens, as_integer(1, kMaxTokens)),
       value("--output-tokens", "N", "Of each reply (1024)", output_tokens, as_integer(1, kMaxTokens)),
       value("--observed-tok-s", "LIST", "Of all requests together, one for each batch", observed_tok_s,
             as_positive_reals)});
  std::vector<Option> hints;
  inputs.add_hints_to(hints);
  for (Option& hint : hints) {
    if (hint.names != "--json") hint.needs = {"--from"};
    if (hint.names == "--link") hint.needs.emplace_back("--latency-us");
    options.push_back(std::move(hint));
  }
}

Model DecodeOptions::read_model() const {
  if (model ? layers || hidden : !layers || !hidden)
    throw InputError("give either --model, or both --layers and --hidden.");
  if (!model)
    return {.name = "A model",
            .layers = *layers,
            .hidden = *hidden,
            .why_unknown = "--layers and --hidden say nothing of the weights."};
  if (auto found = readers::find_model(*model, model_type)) return std::move(*found);
  if (const Model* known = decode::find_known_model(*model)) return *known;
  const Strings names = names_in(decode::known_models());
  throw InputError(fmt::format("--model: '{}' is no file or folder, is not in {}, and is not one of {}.{}",
                               *model, readers::hub_cache_folder(), join(names, ", "),
                               suggestion_for(*model, names)));
}

std::vector<decode::Case> DecodeOptions::cases(const Result& known, Strings& remarks) const {
  const bool is_observed = !observed_tok_s.empty();
  if (is_observed && !known.serving.empty())
    throw InputError("give either --observed-tok-s or a serving result, not both.");
  if ((is_observed || !known.serving.empty()) && degrees.size() != 1)
    throw InputError("an observed speed is of one degree: name it with --tp.");
  std::vector<decode::Case> all;
  if (known.serving.empty()) {
    const std::vector<int> usual = is_observed ? std::vector{1} : std::vector{1, 8, 64};
    for (const int batch : batches.empty() ? usual : batches) all.emplace_back().load.batch = batch;
  } else {
    all = decode::observed_cases(known, batches, remarks);
  }
  if (is_observed && observed_tok_s.size() != all.size())
    throw InputError("--observed-tok-s takes one figure for each batch of --batch.");
  for (std::size_t i = 0; i < all.size(); ++i) {
    decode::Load& load = all[i].load;
    load.input_tokens = input_tokens.value_or(load.input_tokens);
    load.output_tokens = output_tokens.value_or(load.output_tokens);
    if (is_observed) {
      all[i].observed_ms = 1e3 * load.batch / observed_tok_s[i];
      all[i].is_from_throughput = true;
    }
  }
  return all;
}

decode::Question DecodeOptions::question(Model shape, const Result& known, Strings& remarks) const {
  decode::Question question{.model = std::move(shape),
                            .degrees = degrees,
                            .cases = cases(known, remarks),
                            .system = system ? &decode::system_named(*system) : decode::system_in(known),
                            .engine = engine.value_or(decode::engine_in(known)),
                            .engine_uses_nccl = engine_uses_nccl,
                            .all_reduces = decode::curves_in(known, Collective::all_reduce),
                            .all_to_alls = decode::curves_in(known, Collective::alltoall),
                            .doubts = decode::doubts_about(known)};
  if (!inputs.paths.empty() && question.all_reduces.empty() && main_part(known) != ResultPart::serving) {
    throw InputError(
        "--from: there is no all-reduce with times to use. It needs 2 or more ranks that did not take turns "
        "on one GPU, and right results; --collective and --ranks name what a log leaves out.");
  }
  // No engine runs our kernel, so beside any other all-reduce it is a what-if.
  if (!std::ranges::all_of(question.all_reduces, &decode::Curve::is_own_kernel)) {
    std::ranges::copy_if(question.all_reduces, std::back_inserter(question.own_kernel),
                         &decode::Curve::is_own_kernel);
    std::erase_if(question.all_reduces, std::mem_fn(&decode::Curve::is_own_kernel));
  }
  if (!latencies_us.empty() && !question.all_reduces.empty())
    throw InputError("give either --latency-us or measured times, not both.");
  if (!latencies_us.empty()) question.all_reduces = given_curves(latencies_us, inputs.link);
  if (question.all_reduces.empty() && question.system == nullptr)
    throw InputError(
        "say how fast an all-reduce is, with --system NAME, --from RESULT or --latency-us TIME; or measure "
        "it with --replay.");
  if (question.degrees.empty()) question.degrees = usual_degrees(question);
  if (degrees.empty() && !inputs.paths.empty() && question.degrees.size() == 1)
    remarks.push_back(
        fmt::format("TP {} is the measured rank count. To choose a degree, name several with --tp.",
                    question.degrees.front()));
  if (!precision && !question.model.precision && question.model.architecture) {
    question.model.architecture.reset();
    question.model.why_unknown = "The config's quantization is not understood; --precision names it.";
  }
  question.weights = precision.value_or(question.model.precision.value_or(Precision::bf16));
  question.cache = kv_precision.value_or(
      decode::default_cache_precision(question.model, question.weights, question.engine, question.system));
  std::ranges::copy_if(known.runs, std::back_inserter(question.chains),
                       [](const Run& run) { return label_value(run, kChainLabel).has_value(); });
  return question;
}

}  // namespace commroof::cli
