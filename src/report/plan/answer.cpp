#include "report/decode/forecast_wording.hpp"
#include "report/plan/plan_report.hpp"

namespace commroof::report {
namespace {

using decode::Forecast;
using plan::Alternative;
using plan::PlanAdvice;

std::string count_of(int count, std::string_view noun) { return counted(count, noun); }

std::string explain_replica(const decode::Split& split) {
  if (split.replica_gpus() == 1) return "Each GPU holds the whole model.";
  if (split.has_dp_attention()) {
    return fmt::format("Each {} attends to its own requests, and the experts are spread over {} GPUs.",
                       split.tp == 1 ? "GPU" : fmt::format("group of {} GPUs", split.tp), split.ep);
  }
  Strings clauses;
  if (split.pp > 1) clauses.push_back(fmt::format("the layers form a pipeline of {} stages", split.pp));
  if (split.tp > 1) {
    clauses.push_back(fmt::format("each layer is split over {} GPUs{}", split.tp,
                                  split.ep > 1 ? ", which each hold whole experts" : ""));
  }
  std::string sentence = join(clauses, ", and ") + ".";
  return uppercase(sentence.substr(0, 1)) + sentence.substr(1);
}

std::string describe_plan(const PlanAdvice& advice, const Forecast& plan) {
  const decode::Split& split = plan.split;
  const decode::Prediction& prediction = plan.prediction.value();
  std::string text =
      split.replicas() == 1 ? "" : fmt::format("That is {} independent replicas. ", split.replicas());
  text += explain_replica(split);
  if (const int idle = advice.ranking.gpus - split.gpus(); idle > 0)
    text += fmt::format(" It leaves {} idle.", count_of(idle, "GPU"));
  return text +
         fmt::format(" With {}, expect a TPOT of {} ms ({}), a TTFT of about {}, and {} tokens/s in all.",
                     count_of(plan.batch(), "concurrent request"), format_number(prediction.tpot.ms),
                     format_band(prediction.tpot), format_time(1e3 * prediction.ttft.ms),
                     format_number(prediction.tok_s));
}

/// The part of TPOT in which the better plan saves the most.
const char* main_saving(const decode::TpotParts& better, const decode::TpotParts& worse) {
  const auto parts_of = [](const decode::TpotParts& ms) {
    return std::array{ms.comm_ms(),     ms.weights_ms, ms.kv_ms, ms.prefill_ms - ms.prefill_comm_ms,
                      ms.arithmetic_ms, ms.overhead_ms};
  };
  constexpr std::array kSavings{
      "it spends less time on communication", "its GPUs read their weights in less time",
      "each GPU reads less of the KV cache",  "prefill holds up decoding for less time",
      "each GPU computes less in a step",     "its steps have less overhead"};
  std::array saved = parts_of(worse);
  std::ranges::transform(saved, parts_of(better), saved.begin(), std::minus{});
  return kSavings.at(static_cast<std::size_t>(std::ranges::max_element(saved) - saved.begin()));
}

/// Completes a sentence whose subject is the plan. It must not meet the goal.
std::string shortfall_of(const Forecast& plan, const plan::Goal& goal) {
  const decode::Prediction& prediction = plan.prediction.value();
  if (plan.waits_for_prefill())
    return fmt::format("prefills fast enough for only {} of the requests", plan.running_batch);
  if (!plan.batch_fits())
    return fmt::format("has room in its KV cache for only {} of the requests", plan.running_batch);
  Strings misses;
  if (goal.tpot_ms && prediction.tpot.ms > *goal.tpot_ms)
    misses.push_back(fmt::format("a TPOT of {} ms", format_number(prediction.tpot.ms)));
  if (goal.ttft_ms && prediction.ttft.ms > *goal.ttft_ms)
    misses.push_back(fmt::format("a TTFT of {} ms", format_number(prediction.ttft.ms)));
  return fmt::format("has {}{}", join_in_prose(misses), goal.concurrency ? "" : " even with one request");
}

std::string why_it_is_best(const PlanAdvice& advice) {
  constexpr double kNoticeable = 0.02;
  if (advice.shortlist.size() == 1) return "It is the only split that fits and that the engine accepts.";
  const Forecast& best = *advice.shortlist[0];
  const Forecast& next = *advice.shortlist[1];
  const std::string other = describe_split(next.split);
  if (!advice.query.goal.is_met_by(next))
    return fmt::format("No other split meets the goal. The next best, {}, {}.", other,
                       shortfall_of(next, advice.query.goal));
  const double lead = (best.prediction.value().tok_s / next.prediction.value().tok_s) - 1;
  if (lead < -kNoticeable) {
    return fmt::format(
        "It is the safer choice. {} is predicted to give {} more tokens/s, but is less like anything that "
        "was measured.",
        other, format_percent(-lead / (1 + lead)));
  }
  if (lead < kNoticeable)
    return fmt::format("No split is clearly faster, and {} is predicted to give about the same.", other);
  const std::string cause =
      advice.query.goal.concurrency
          ? fmt::format("mostly because {}", main_saving(best.prediction->parts, next.prediction->parts))
          : fmt::format("which meets the target with up to {}", count_of(next.batch(), "request"));
  return fmt::format("It gives {} more tokens/s than the next best, {}, {}.", format_percent(lead), other,
                     cause);
}

std::string describe_margin(const PlanAdvice& advice) {
  const plan::Goal& goal = advice.query.goal;
  const Forecast& best = advice.ranking.plans.front();
  const decode::Prediction& prediction = best.prediction.value();
  const bool may_miss = (goal.tpot_ms && prediction.tpot.high_ms > *goal.tpot_ms) ||
                        (goal.ttft_ms && prediction.ttft.high_ms > *goal.ttft_ms);
  if (!goal.concurrency) {
    return may_miss ? "With so many requests, a real server misses the target about half the time. Run fewer "
                      "for a margin."
                    : "More requests would meet the target, but the server would not run them at once.";
  }
  return fmt::format("It {} up to about {}.",
                     may_miss ? "may miss the target, which lies within the band, but is predicted to meet it"
                              : "should meet the target",
                     count_of(std::max(advice.max_concurrency, best.batch()), "concurrent request"));
}

std::string describe_alternative(const Alternative& other, const plan::PlanQuery& query) {
  const decode::ServingSetup& setup = query.setup;
  std::string plan = describe_split(other.split);
  if (!query.gpus) plan += " on " + count_of(other.gpus, "GPU");
  plan += fmt::format(", with a TPOT of {} ms", format_number(other.tpot_ms));
  if (query.goal.ttft_ms) plan += fmt::format(" and a TTFT of {} ms", format_number(other.ttft_ms));
  if (other.change != Alternative::Change::fewer_requests &&
      (other.concurrency != query.goal.concurrency || query.assumes_concurrency))
    plan += " for " + count_of(other.concurrency, "concurrent request");
  switch (other.change) {
    case Alternative::Change::fewer_gpus:
      return fmt::format("{} would be enough: {}.", count_of(other.gpus, "GPU"), plan);
    case Alternative::Change::more_gpus:
      return fmt::format("It would work on {} GPUs: {}.", other.gpus, plan);
    case Alternative::Change::cache:
      return fmt::format("It would work with --kv-precision {}: {}.", name_of(other.cache), plan);
    case Alternative::Change::weights:
      return fmt::format(
          "It would work with a quantized checkpoint (--precision {}{}): {}.", name_of(other.weights),
          other.cache == setup.cache ? "" : fmt::format(" --kv-precision {}", name_of(other.cache)), plan);
    case Alternative::Change::fewer_requests: break;
  }
  return fmt::format("It would work with up to {}: {}.", count_of(other.concurrency, "concurrent request"),
                     plan);
}

Banner recommendation(const PlanAdvice& advice) {
  const Forecast& best = advice.ranking.plans.front();
  Banner banner{Banner::Tone::good,
                fmt::format("Run {}", describe_split(best.split)),
                describe_plan(advice, best),
                {why_it_is_best(advice)}};
  if (!advice.query.gpus)
    banner.headline +=
        fmt::format(" on {}, the fewest that meet the goal", count_of(advice.ranking.gpus, "GPU"));
  if (advice.query.goal.has_target()) banner.reasons.push_back(describe_margin(advice));
  return banner;
}

Banner why_nothing_starts(const PlanAdvice& advice) {
  const decode::ServingSetup& setup = advice.query.setup;
  const std::vector<Forecast>& rejected = advice.ranking.rejected;
  const std::string gpus = count_of(advice.ranking.gpus, "GPU");
  const auto is_accepted = [](const Forecast& one) { return !one.refusal; };
  if (std::ranges::none_of(rejected, is_accepted))
    return {Banner::Tone::bad, "The engine cannot run this", describe_refusal(setup, rejected.at(0))};
  const Forecast& nearest = *std::ranges::min_element(rejected, {}, [](const Forecast& one) {
    return std::pair(one.refusal.has_value(), one.memory.value().weight_bytes);
  });
  const decode::MemoryUse& memory = nearest.memory.value();
  return {Banner::Tone::bad, "The model does not fit on " + gpus,
          fmt::format(
              "With {} a GPU holds {} GiB of weights, the least of any split. An engine has {} GiB for the "
              "weights and the KV cache{}.",
              describe_split(nearest.split), format_gib(memory.weight_bytes), format_gib(memory.usable_bytes),
              memory.weight_bytes < memory.usable_bytes ? ", which leaves no room for one request" : "")};
}

Banner why_nothing_will_do(const PlanAdvice& advice) {
  if (advice.ranking.plans.empty()) return why_nothing_starts(advice);
  const Forecast& nearest = advice.ranking.plans.front();
  const std::string gpus = advice.query.gpus ? count_of(advice.ranking.gpus, "GPU") : "any number of GPUs";
  return {Banner::Tone::bad,
          nearest.has_queue() ? fmt::format("No split of {} runs {} requests at once", gpus, nearest.batch())
                              : fmt::format("No split of {} meets the target", gpus),
          fmt::format("The nearest is {}, which {}.{}", describe_split(nearest.split),
                      shortfall_of(nearest, advice.query.goal),
                      nearest.has_queue() ? " The others would wait in a queue." : "")};
}

}  // namespace

Banner plan_answer(const PlanAdvice& advice) {
  Banner banner = advice.meets_goal() ? recommendation(advice) : why_nothing_will_do(advice);
  for (const Alternative& other : advice.alternatives)
    banner.reasons.push_back(describe_alternative(other, advice.query));
  if (!advice.meets_goal() && advice.alternatives.empty() && !advice.ranking.plans.empty())
    banner.reasons.emplace_back(
        "Neither more GPUs, nor smaller weights, nor fewer requests would be enough. Relax the target, or "
        "choose a smaller model or a faster GPU.");
  if (const auto requests = advice.query.goal.concurrency;
      advice.query.assumes_concurrency && !advice.ranking.plans.empty()) {
    banner.reasons.push_back(fmt::format("This assumes {}{}. Pass yours with --concurrency.",
                                         count_of(requests.value(), "concurrent request"),
                                         advice.max_concurrency == requests && !advice.query.goal.has_target()
                                             ? ", which is all that these GPUs can run"
                                             : ""));
  }
  Strings close;
  for (const Forecast* plan : advice.shortlist) {
    if (advice.meets_goal() && advice.is_close(*plan)) close.push_back(describe_split(plan->split));
  }
  if (!close.empty()) {
    banner.reasons.push_back(fmt::format(
        "{} close: the bands overlap, so only a benchmark can settle the order. commroof load measures a "
        "running server.",
        close.size() == 1 ? close.front() + " is" : fmt::format("{} other plans are", close.size())));
  }
  return banner;
}

}  // namespace commroof::report
