#include <memory>

#include "cli/options/serving_options.hpp"
#include "cli/output/document_folder.hpp"
#include "plan/candidates.hpp"
#include "report/plan/plan_report.hpp"
#include "result/parts.hpp"
#include "util/console.hpp"
#include "util/regex.hpp"

namespace commroof::cli {
namespace {

struct PlanOptions {
  ServingOptions serving{};
  std::optional<int> gpus{};
  plan::Goal goal{};
  bool details = false;
  DocumentFolder folder{"plan"};
};

plan::PlanQuery plan_query_of(const PlanOptions& options, Model model, const Result& known) {
  const ServingOptions& serving = options.serving;
  plan::PlanQuery query{serving.setup(std::move(model), known), options.gpus, options.goal};
  const decode::ServingSetup& setup = query.setup;
  if (!setup.gpu) throw InputError("name your GPUs with --gpu, such as h100, a100-40gb or 4090.");
  if (!setup.model.architecture)
    throw InputError(fmt::format("there is no plan for {}, because {}.", setup.model.name,
                                 setup.model.why_no_architecture));
  if (setup.engine == decode::Engine::gpt_fast)
    throw InputError("--engine: gpt-fast is not a server. Choose vllm, sglang or trtllm.");
  if (setup.cache == Precision::int8 || setup.cache == Precision::int4 || setup.cache == Precision::fp4)
    throw InputError(
        "--kv-precision: plan knows the engines' flags only for bf16, fp16 and fp8. decode takes the others "
        "too.");
  if (serving.output_tokens == 1)
    throw InputError("--output-tokens: a reply of one token has no TPOT, which plan is built on.");
  // People say 8xH100.
  static const Regex kCount(R"(^\s*(\d+)\s*(?:x|X|×))");
  const std::string name = serving.gpu.name.value_or("");
  if (const auto count = query.gpus || serving.inputs.given.nodes ? std::nullopt : kCount.search(name))
    query.gpus = as_integer(1, plan::kMaxGpus)(std::string((*count)[1]));
  if (const auto nodes = serving.inputs.given.nodes) {
    if (!query.gpus && *nodes > plan::kMaxGpus / setup.gpu->host_gpus)
      throw InputError(fmt::format("--nodes: a plan may have at most {} GPUs.", plan::kMaxGpus));
    query.gpus = query.gpus.value_or(*nodes * setup.gpu->host_gpus);
    serving.place_on_nodes(query.setup, *query.gpus);
  }
  plan::Goal& goal = query.goal;
  goal.input_tokens = serving.input_tokens.value_or(goal.input_tokens);
  goal.output_tokens = serving.output_tokens.value_or(goal.output_tokens);
  // The most throughput under a target is a question only about a given number of GPUs.
  query.assumes_concurrency = !goal.concurrency && !(goal.has_target() && query.gpus);
  if (query.assumes_concurrency) goal.concurrency = plan::default_concurrency(query);
  return query;
}

ExitCode print_plan(const PlanOptions& options) {
  const ServingOptions& serving = options.serving;
  if (!serving.model)
    throw InputError("name the model with --model, such as llama-3.1-70b or a config.json.");
  Model model = serving.read_model();
  const Result known = serving.read_inputs();
  Strings remarks = unread_inputs(known);
  const plan::PlanQuery query = plan_query_of(options, std::move(model), known);
  if (!known.serving.empty())
    remarks.emplace_back(
        "A plan takes no figures from serving results. commroof decode sets them against a prediction.");
  const plan::PlanAdvice advice(query);
  if (options.folder.path)
    options.folder.write(report::build_plan_report(advice, remarks, true), serving.inputs, {&known});
  render::Document shown = report::build_plan_report(advice, remarks, options.details);
  options.folder.say_where(shown);
  print_result(serving.inputs.json ? report::render_plan_json(advice, remarks)
                                   : render::render_terminal(shown, render::style_of(STDOUT_FILENO)));
  return advice.meets_goal() ? ExitCode::fine : ExitCode::problem_found;
}

}  // namespace

Command plan_command() {
  auto o = std::make_shared<PlanOptions>();
  Command command{
      .name = "plan",
      .summary = "Say how to split an LLM over your GPUs, and how to start it",
      .examples =
          "  commroof plan --model deepseek-v3 --gpu h200 --gpus 16 --concurrency 64\n"
          "  commroof plan --model llama-3.3-70b --gpu l40s --gpus 4 --tpot-ms 60\n"
          "  commroof plan --model config.json --gpu a100-40gb --engine sglang\n",
      .options = {value("--gpus", "N", "The GPUs of all nodes together (the fewest that meet the goal)",
                        o->gpus, as_integer(1, plan::kMaxGpus)),
                  value("--concurrency", "N",
                        "Requests in flight (the most that meet the targets, or 64 for 8 GPUs)",
                        o->goal.concurrency, as_integer(1, plan::kMaxConcurrency)),
                  value("--tpot-ms", "MS", "The target for the time per output token", o->goal.tpot_ms,
                        as_positive_real),
                  value("--ttft-ms", "MS", "The target for the time to the first token", o->goal.ttft_ms,
                        as_positive_real)},
      .run = [o](const Strings& /*command_line*/) { return print_plan(*o); }};
  o->serving.add_to(command.options);
  command.options.push_back(
      flag("--details", "Also show the parts of each plan's TPOT, and its collectives", o->details));
  o->folder.add_to(command.options);
  return command;
}

}  // namespace commroof::cli
