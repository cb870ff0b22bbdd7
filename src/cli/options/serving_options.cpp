#include "cli/options/serving_options.hpp"

#include <filesystem>

#include "analysis/consolidate_runs.hpp"
#include "decode/engine_support.hpp"
#include "decode/from_results.hpp"
#include "decode/known_models.hpp"
#include "healthy/cluster.hpp"
#include "readers/models/files.hpp"
#include "result/parts.hpp"

namespace commroof::cli {
namespace {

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

Strings known_model_names() {
  Strings names;
  for (const Model& model : decode::known_models()) names.push_back(model.name);
  return names;
}

/// A GPU that the table lacks has the links of --link, or else those of a usual card.
hardware::GpuSpec unlisted_gpu(std::string name, const std::optional<hardware::LinkBudget>& link) {
  using Kind = hardware::LinkBudget::Kind;
  constexpr double kFastestPcieGbs = 64;
  hardware::GpuSpec gpu{.name = std::move(name), .pcie = {4, 16}};
  if (!link) return gpu;
  gpu.pcie.generation = 6;
  if (link->kind == Kind::pcie || link->line_gbs <= kFastestPcieGbs) return gpu;
  // A rate that only GPUs' own links reach counts as NVLink.
  const hardware::LinkBudget nvlinks =
      link->kind == Kind::nvlink ? *link : hardware::parse_link("nvlink3").value();
  gpu.nvlinks = nvlinks.count;
  gpu.nvlink_signalling_gbs = nvlinks.signalling_gbs.value() / nvlinks.count;
  return gpu;
}

void add_measured_times(decode::ServingSetup& setup, const Result& known) {
  setup.all_reduces = decode::curves_in(known, Collective::all_reduce);
  for (const Collective other :
       {Collective::all_gather, Collective::reduce_scatter, Collective::alltoall, Collective::sendrecv})
    std::ranges::move(decode::curves_in(known, other), std::back_inserter(setup.other_collectives));
  setup.with_norm = decode::norm_curves_in(known);
  // No engine runs our kernel, so beside any other all-reduce it is a what-if.
  if (std::ranges::all_of(setup.all_reduces, &decode::LatencyCurve::is_own_kernel)) return;
  std::ranges::copy_if(setup.all_reduces, std::back_inserter(setup.own_kernel),
                       &decode::LatencyCurve::is_own_kernel);
  std::erase_if(setup.all_reduces, std::mem_fn(&decode::LatencyCurve::is_own_kernel));
}

}  // namespace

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

double as_positive_real(const std::string& text) {
  const std::vector<double> values = as_positive_reals(text);
  if (values.size() != 1) throw InputError(fmt::format("'{}' is not one number.", text));
  return values.front();
}

std::optional<hardware::GpuSpec> GpuOptions::spec(const Result& known,
                                                  const std::optional<hardware::LinkBudget>& link) const {
  // Tensor cores are about this much faster than a data-centre GPU's vector units.
  constexpr double kTensorOverVector = 15;
  if (tflops.size() > 3) throw InputError("--gpu-tflops takes up to three rates: for 16 bits, FP8 and FP4.");
  const bool is_described = memory_gib && bandwidth_gbs && !tflops.empty();
  const hardware::GpuSpec* listed = decode::system_in(known);
  if (name)
    listed = is_described && hardware::find_gpu(*name) == nullptr ? nullptr : &hardware::system_named(*name);
  if (listed == nullptr && !is_described) {
    if (!memory_gib && !bandwidth_gbs && tflops.empty()) return std::nullopt;
    throw InputError(
        "a GPU that --gpu does not name needs all of --gpu-memory-gib, --gpu-bandwidth-gbs and "
        "--gpu-tflops.");
  }
  hardware::GpuSpec gpu = listed != nullptr ? *listed : unlisted_gpu(name.value_or("described GPU"), link);
  gpu.memory_gib = memory_gib.value_or(gpu.memory_gib);
  gpu.memory_gbs = bandwidth_gbs.value_or(gpu.memory_gbs);
  if (!tflops.empty()) gpu.bf16_tflops = tflops[0];
  if (tflops.size() > 1) gpu.fp8_tflops = tflops[1];
  if (tflops.size() > 2) gpu.fp4_tflops = tflops[2];
  if (listed == nullptr) gpu.vector_tflops = gpu.bf16_tflops / kTensorOverVector;
  return gpu;
}

void ServingOptions::add_to(std::vector<Option>& options) {
  options.insert(
      options.end(),
      {offering(known_model_names,
                value("--model", "MODEL", "A config.json, its folder, a cached hub id, or a built-in name",
                      model, as_text)),
       value("--model-type", "TYPE", "Read the config as this model_type", model_type, as_text),
       offering(
           hardware::system_names,
           value("--gpu,--system", "NAME", "Your GPUs, such as h100, a100-40gb or 4090", gpu.name, as_text)),
       value("--engine", "NAME", "vllm, sglang, trtllm or gpt-fast (the result's, or vllm)", engine,
             require_name<decode::Engine>),
       value("--precision", "TYPE", "Weights: bf16, fp16, fp8, int8, fp4 or int4 (the config's)", precision,
             as_precision),
       value("--kv-precision", "TYPE", "KV cache type (the engine's default, mostly bf16)", kv_precision,
             as_precision),
       value("--input-tokens", "N", "Tokens per prompt (1024)", input_tokens, as_integer(1, kMaxTokens)),
       value("--output-tokens", "N", "Tokens per reply (1024)", output_tokens, as_integer(1, kMaxTokens)),
       repeated("--from", "PATH", "Results or logs that were measured on your machines", inputs.paths,
                as_text),
       flag("--engine-uses-nccl", "The engine runs NCCL instead of its own all-reduce", engine_uses_nccl)});
  std::vector<Option> hints;
  inputs.add_hints_to(hints);
  for (Option& hint : hints) {
    if (hint.names == "--collective" || hint.names == "--ranks") hint.needs = {"--from"};
    if (hint.names == "--nodes") hint.help = "The number of nodes (as few as hold the GPUs)";
    if (hint.names == "--nodes" || hint.names == "--link" || hint.names == "--nics")
      hint.section = "The machines";
    if (hint.names != "--gpu") options.push_back(std::move(hint));
  }
  add_section(options, "The machines",
              {value("--gpu-memory-gib", "GIB", "The memory of a GPU that commroof does not know",
                     gpu.memory_gib, as_positive_real),
               value("--gpu-bandwidth-gbs", "GBS", "Its memory bandwidth in GB/s", gpu.bandwidth_gbs,
                     as_positive_real),
               value("--gpu-tflops", "LIST", "Its dense TFLOPS for 16 bits, then FP8 and FP4 if it has them",
                     gpu.tflops, as_positive_reals)});
}

Model ServingOptions::read_model() const {
  const std::string& name = model.value();
  if (auto found = readers::find_model(name, model_type)) {
    // An engine takes a folder or a hub id, but not a config alone.
    std::error_code ignored;
    if (name != "-" && !std::filesystem::is_regular_file(name, ignored)) found->hub_id = name;
    return std::move(*found);
  }
  if (auto known = decode::find_known_model(name)) return std::move(*known);
  const Strings names = known_model_names();
  throw InputError(fmt::format("--model: '{}' is not a file or folder, is not in {}, and is not one of {}.{}",
                               name, readers::hub_cache_folder(), join(names, ", "),
                               suggestion_for(name, names)));
}

Result ServingOptions::read_inputs() const {
  if (inputs.paths.empty()) return {};
  InputOptions with_gpu = inputs;
  if (const hardware::GpuSpec* const named = gpu.name ? hardware::find_gpu(*gpu.name) : nullptr)
    with_gpu.gpu = named->name;
  return analysis::consolidate(with_gpu.read());
}

decode::ServingSetup ServingOptions::setup(Model resolved, const Result& known) const {
  const auto link = hardware::parse_link(inputs.link.value_or(""));
  decode::ServingSetup setup{.model = std::move(resolved),
                             .gpu = gpu.spec(known, link),
                             .wiring = {.nics = hardware::parse_nics(inputs.nics.value_or("")), .link = link},
                             .engine = engine.value_or(decode::engine_in(known)),
                             .engine_uses_nccl = engine_uses_nccl,
                             .check_findings = decode::check_findings_in(known)};
  if (link && setup.gpu) healthy::require_possible_link(*link, *setup.gpu, 2);
  add_measured_times(setup, known);
  const bool has_other_times = setup.gpu && !setup.other_collectives.empty();
  if (!inputs.paths.empty() && setup.all_reduces.empty() && !has_other_times &&
      main_part(known) != ResultPart::serving) {
    throw InputError(
        "--from: there is no usable all-reduce run. It needs correct results from 2 or more ranks that did "
        "not take turns on one GPU, measured without --rmsnorm. If a log does not name its collective or "
        "ranks, pass --collective and --ranks.");
  }
  if (!precision && !setup.model.precision && setup.model.architecture) {
    setup.model.architecture.reset();
    setup.model.why_no_architecture = "the config's quantization is unknown. Name it with --precision";
  }
  setup.weights = precision.value_or(setup.model.precision.value_or(Precision::bf16));
  setup.cache = kv_precision.value_or(decode::default_cache_precision(
      setup.model, setup.weights, setup.engine, setup.gpu ? &*setup.gpu : nullptr));
  return setup;
}

void ServingOptions::place_on_nodes(decode::ServingSetup& setup, int gpus) const {
  const auto nodes = inputs.given.nodes;
  if (!nodes || !setup.gpu) return;
  if (gpus % *nodes != 0)
    throw InputError(fmt::format("--nodes: {} GPUs do not divide evenly among {} nodes.", gpus, *nodes));
  if (gpus / *nodes > setup.gpu->max_host_gpus) {
    throw InputError(fmt::format("--nodes: a node has at most {} of the {}, so {} of them need more nodes.",
                                 setup.gpu->max_host_gpus, setup.gpu->label(), gpus));
  }
  setup.wiring.gpus_per_node = gpus / *nodes;
}

}  // namespace commroof::cli
