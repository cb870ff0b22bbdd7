#include "report/plan/plan_report.hpp"

#include "plan/launch.hpp"
#include "report/decode/forecast_wording.hpp"

namespace commroof::report {
namespace {

using decode::Forecast;
using plan::PlanAdvice;

std::string describe_goal(const PlanAdvice& advice) {
  const plan::Goal& goal = advice.query.goal;
  std::string text = fmt::format("{}, {} input and {} output tokens", describe_engine(advice.query.setup),
                                 goal.input_tokens, goal.output_tokens);
  if (goal.tpot_ms) text += fmt::format(", TPOT up to {:g} ms", *goal.tpot_ms);
  if (goal.ttft_ms) text += fmt::format(", TTFT up to {:g} ms", *goal.ttft_ms);
  return text;
}

/// Idle GPUs count too if the user has them, since they are paid for.
double tok_s_per_gpu(const PlanAdvice& advice, const Forecast& plan) {
  return plan.prediction.value().tok_s / advice.query.gpus.value_or(plan.split.gpus());
}

std::string remark_on(const PlanAdvice& advice, const Forecast& plan) {
  if (plan.has_queue()) return fmt::format("only {} run at once", plan.running_batch);
  if (!advice.query.goal.is_met_by(plan)) return "too slow";
  return advice.is_close(plan) ? "close" : "";
}

void add_plan_table(Document& document, const PlanAdvice& advice) {
  Table table{.caption = "Predicted for " + describe_goal(advice),
              .columns = {{"plan", "", kLeft}, {"requests"}}};
  table.columns.insert(table.columns.end(), {{"TPOT", "ms"},
                                             {format_percent(decode::kBandCoverage) + " band", "ms"},
                                             {"TTFT"},
                                             long_title("tokens/s", "per GPU"),
                                             long_title("comm.", "share"),
                                             {"", "", kLeft}});
  for (const Forecast* plan : advice.shortlist) {
    const decode::Prediction& prediction = plan->prediction.value();
    table.rows.push_back({describe_split(plan->split),
                          advice.query.goal.concurrency ? "" : std::to_string(plan->batch()),
                          format_number(prediction.tpot.ms), format_band(prediction.tpot),
                          format_time(1e3 * prediction.ttft.ms), format_number(tok_s_per_gpu(advice, *plan)),
                          format_percent(prediction.comm_share()), remark_on(advice, *plan)});
  }
  document.add_filled(std::move(table));
  if (advice.shortlist.empty()) return;
  const bool has_idle = std::ranges::any_of(
      advice.shortlist, [&](const Forecast* plan) { return plan->split.gpus() < advice.ranking.gpus; });
  document.add_paragraph(fmt::format(
      "TPOT is the time per output token, and TTFT is the time to the first token. Nine real servers in ten "
      "should lie within the band. Plans are ranked by their tokens/s at its slow end.{}",
      has_idle && advice.query.gpus ? " Tokens/s per GPU count idle GPUs too." : ""));
}

void add_load_chart(Document& document, const PlanAdvice& advice) {
  Chart chart{
      .name = "plan-throughput",
      .title = "Throughput per GPU against latency",
      .subtitle = "Each line is a plan under a rising number of concurrent requests. Up and left is better.",
      .value_label = "tokens/s per GPU",
      .x_axis = Chart::XAxis::tpot_us};
  for (const plan::LoadCurve& curve : advice.curves) {
    Chart::Series series{describe_split(curve.plan->split), chart.series.size()};
    for (const Forecast& point : curve.points) {
      const decode::Prediction& prediction = point.prediction.value();
      const double per_gpu = tok_s_per_gpu(advice, point);
      series.marks.push_back(
          {.x = 1e3 * prediction.tpot.ms,
           .value = per_gpu,
           .tooltip = fmt::format("{}: {}, TPOT {} ms, {} tokens/s per GPU", series.label,
                                  counted(point.batch(), "request"), format_number(prediction.tpot.ms),
                                  format_number(per_gpu))});
    }
    chart.series.push_back(std::move(series));
  }
  if (const auto target_ms = advice.query.goal.tpot_ms)
    chart.shade = Chart::Span{"meets the target", 0, 1e3 * *target_ms};
  if (!chart.series.empty()) document.add(std::move(chart));
}

std::string how_to_start(const decode::ServingSetup& setup, const Forecast& best,
                         const plan::LaunchCommands& commands) {
  const char* own = commands.nodes_per_server > 1 ? "nodes" : "node";
  if (best.split.replica_gpus() < setup.gpus_per_node()) own = "GPUs (CUDA_VISIBLE_DEVICES) and --port";
  std::string text =
      commands.servers == 1
          ? fmt::format("Start {} as follows.", describe_split(best.split))
          : fmt::format(
                "Start {} such servers, each on its own {}, and put a load balancer in front of them.",
                commands.servers, own);
  if (!commands.names_model) {
    text += fmt::format(" {} stands for a checkpoint of {} with {} weights.", plan::kModelPlaceholder,
                        setup.model.name, name_of(setup.weights));
  }
  if (commands.nodes_per_server > 2 && commands.second_node)
    text += fmt::format(" Node N, up to {}, takes {} {}.", commands.nodes_per_server - 1, commands.rank_flag,
                        commands.rank_step == 1 ? "N" : fmt::format("{} × N", commands.rank_step));
  if (commands.max_model_len)
    text += fmt::format(
        " It limits requests to {} tokens, since the KV cache may not hold one of the model's full length.",
        *commands.max_model_len);
  if (setup.engine == decode::Engine::vllm && setup.model.max_position_embeddings == 0)
    text +=
        " The model's context length is unknown. If vLLM says that its KV cache is too small for it, add "
        "--max-model-len.";
  if (setup.model.model_type == "kimi_k2")
    text += " The model has code of its own, so add --trust-remote-code if you trust it.";
  if (best.split.uses_deepep) text += " DeepEP must be installed.";
  return text;
}

void add_launch(Document& document, const PlanAdvice& advice) {
  if (!advice.meets_goal()) return;
  const Forecast& best = *advice.shortlist.front();
  const plan::LaunchCommands commands = plan::launch_commands(advice.query.setup, best);
  Callout callout{.id = "launch", .message = how_to_start(advice.query.setup, best, commands)};
  callout.details.push_back({commands.second_node ? "Node 0" : "Command", commands.first_node, true});
  if (commands.second_node) callout.details.push_back({"Node 1", *commands.second_node, true});
  document.add(std::move(callout));
}

/// People expect plain TP over a node or over all GPUs, so its absence needs a reason.
void say_why_not_plain_tp(MergedSentences& text, const PlanAdvice& advice) {
  const decode::ServingSetup& setup = advice.query.setup;
  const int on_node = std::min(advice.ranking.gpus, setup.gpus_per_node());
  for (const Forecast& one : advice.ranking.rejected) {
    if (one.split.replica_gpus() != one.split.tp || one.split.ep > 1 ||
        (one.split.tp != on_node && one.split.tp != advice.ranking.gpus))
      continue;
    if (one.refusal) {
      text.add(fmt::format("{} refuses plain TP {}, because {}.", display_name(setup.engine), one.split.tp,
                           one.refusal->reason));
    } else {
      text.add("The model does not fit with ", fmt::format("TP {}", one.split.tp), ".");
    }
  }
}

}  // namespace

Strings plan_limits(const PlanAdvice& advice, const Strings& remarks) {
  const decode::ServingSetup& setup = advice.query.setup;
  MergedSentences text;
  if (const int gpus = advice.ranking.gpus, node = setup.gpus_per_node();
      advice.query.gpus && gpus > node && gpus % node != 0) {
    text.add(
        fmt::format("The last node is assumed to have {} of the GPUs and every other {}, and a replica "
                    "cannot span unequal nodes. For equal ones, pass their number to --nodes.",
                    gpus % node, node));
  }
  if (advice.shortlist.empty()) return text.sentences(remarks);
  say_why_not_plain_tp(text, advice);
  say_what_is_unchecked(text, setup, advice.shortlist, 1);
  if (advice.query.goal.ttft_ms) text.add("No measurement has checked the prediction of TTFT.");
  if (advice.shortlist.front()->split.pp > 1 && setup.engine != decode::Engine::sglang)
    text.add("The prediction for a pipeline assumes even micro-batches, which the engine does not enforce.");
  const auto uses_measured = [&](const decode::PricedCollective& one) {
    return one.what.group != decode::CommGroup::tp ||
           std::ranges::any_of(setup.all_reduces,
                               [&](const decode::LatencyCurve& curve) { return &curve == one.timing.curve; });
  };
  if (!setup.all_reduces.empty() &&
      !std::ranges::all_of(advice.shortlist.front()->prediction.value().step_collectives, uses_measured))
    text.add(
        "The best plan's all-reduce times are not your measured ones, which are of another kernel or rank "
        "count. --details names their source.");
  return text.sentences(remarks);
}

Document build_plan_report(const PlanAdvice& advice, const Strings& remarks, bool with_details) {
  const decode::ServingSetup& setup = advice.query.setup;
  const int nodes = decode::divide_rounding_up(advice.ranking.gpus, setup.gpus_per_node());
  Document document{.title = fmt::format("{} on {} × {}{}", setup.model.name, advice.ranking.gpus,
                                         setup.gpu.value().label(),
                                         nodes > 1 ? fmt::format(" in {} nodes", nodes) : "")};
  if (!advice.query.gpus && !advice.meets_goal())
    document.title = fmt::format("{} on {}", setup.model.name, setup.gpu->label());
  document.add(plan_answer(advice));
  add_bullets(document, "Warnings", setup_warnings(setup, advice.shortlist));
  add_plan_table(document, advice);
  add_load_chart(document, advice);
  add_launch(document, advice);
  if (with_details) {
    Strings labels;
    for (const Forecast* plan : advice.shortlist) labels.push_back(describe_split(plan->split));
    add_step_details(document, advice.shortlist, labels, describe_engine(setup));
  }
  add_bullets(document, "Limits", plan_limits(advice, remarks));
  return document;
}

}  // namespace commroof::report
