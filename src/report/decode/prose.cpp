#include <algorithm>
#include <map>

#include "report/decode/ceiling_section.hpp"
#include "report/decode/decode_report.hpp"

namespace commroof::report {
namespace {

using decode::Answer;
using decode::Row;

std::string describe_source_of(const decode::Curve& curve) {
  return curve.kernel.empty() ? curve.origin : fmt::format("{}, from {}", curve.kernel, curve.origin);
}

const Row& row_for(const Answer& answer, const decode::Advice& advice, int tp) {
  const auto place = std::ranges::find(answer.question.degrees, tp) - answer.question.degrees.begin();
  return answer.rows.at((static_cast<std::size_t>(place) * answer.question.cases.size()) + advice.case_index);
}

std::string describe_advice(const Answer& answer, const decode::Advice& advice) {
  const Row& fastest = row_for(answer, advice, advice.fastest_tp);
  const Row& thriftiest = row_for(answer, advice, advice.thriftiest_tp);
  return fmt::format(
      "At batch {}, TP {} is the fastest, with {} ms a token{}. {} makes the most of each GPU, {} tokens/s.",
      fastest.asked.load.batch, fastest.tp, format_number(fastest.prediction->tpot_ms),
      advice.nearly_as_fast ? fmt::format("; TP {} is within 5% of it", *advice.nearly_as_fast) : "",
      thriftiest.tp == fastest.tp ? "It also" : fmt::format("TP {}", thriftiest.tp),
      format_number(thriftiest.total_tok_s() / thriftiest.tp));
}

std::string describe_cost(const Row& row) {
  const decode::Cost& cost = row.cost.value();
  std::string text =
      fmt::format("At TP {} and batch {}, a token takes {} all-reduces of {}{}.", row.tp,
                  row.asked.load.batch, row.collectives, format_size(cost.message_bytes),
                  cost.link_utilization ? fmt::format(", which use {} of the link over the whole token",
                                                      format_percent(*cost.link_utilization))
                                        : "");
  if (cost.limit) text += fmt::format(" While they run they are limited by {}.", name_of(*cost.limit));
  if (cost.whole == decode::Whole::ceiling)
    return text + fmt::format(" Alone they allow {} tokens/s.", format_number(cost.ceiling.tok_s()));
  if (!cost.share) {
    return text + fmt::format(
                      " By this curve they take longer than the whole observed token of {} ms, so the engine "
                      "runs a faster all-reduce or another setup.",
                      format_number(cost.token_ms));
  }
  const auto wider =
      std::ranges::find(cost.what_ifs, decode::WhatIf::Kind::twice_bandwidth, &decode::WhatIf::kind);
  return text +
         fmt::format(" Communication is {} of the {} {} ms, so no tuning of it can gain more than {}{}.",
                     format_percent(*cost.share), name_of(cost.whole), format_number(cost.token_ms),
                     format_percent(cost.max_gain.value()),
                     wider == cost.what_ifs.end()
                         ? ""
                         : "; twice the bandwidth gains " + format_percent(wider->gain));
}

/// The recommended rows, or else all, cut down to the first and the last.
std::vector<const Row*> telling_rows(const Answer& answer) {
  std::vector<const Row*> rows;
  rows.reserve(answer.rows.size());
  for (const decode::Advice& advice : answer.advice)
    rows.push_back(&row_for(answer, advice, advice.fastest_tp));
  for (const Row& row : answer.rows) {
    if (answer.advice.empty() && (row.can_run() || row.asked.observed_ms)) rows.push_back(&row);
  }
  std::erase_if(rows, [](const Row* row) { return !row->cost; });
  if (rows.size() > 2) rows.erase(rows.begin() + 1, rows.end() - 1);
  return rows;
}

std::string describe_queue(const Row& row) {
  const decode::Case& asked = row.asked;
  const char* const waited =
      asked.may_be_prefill
          ? "for a first token, in the server's queue or in a long prefill. A measurement at concurrency 1 "
            "would tell which."
          : "in the server's queue. That is the scheduler or the KV cache, not the interconnect: look at the "
            "cache's size and at the limits on a batch, such as vLLM's --max-num-seqs.";
  return fmt::format(
      "At a concurrency of {}, only about {} {} at once, going by tokens/s times TPOT, so that is the batch. "
      "The other {} waited {}",
      asked.load.batch + asked.queued, counted(static_cast<std::uint64_t>(asked.load.batch), "request"),
      asked.may_be_prefill ? "decoded" : "ran", asked.queued, waited);
}

std::string describe_refusal(const Row& row) {
  const decode::Refusal& refusal = row.refusal.value();
  if (refusal.cause == decode::Refusal::Cause::precision)
    return fmt::format("{}. Choose another --precision or --engine.", refusal.reason);
  if (refusal.cause != decode::Refusal::Cause::expert_blocks || !row.has_room())
    return fmt::format("Engines refuse TP {}: {}.", row.tp, refusal.reason);
  return fmt::format(
      "Engines refuse TP {0} without expert parallelism: {1}. With --enable-expert-parallel in vLLM or "
      "--ep-size {0} in SGLang the experts stay whole, but commroof does not predict that TPOT.",
      row.tp, refusal.reason);
}

std::string why_no_prediction(const decode::Question& question, const Row& row) {
  if (!row.lacks_prompt_times)
    return fmt::format("TP {} has no prediction, because there are no all-reduce times for it.", row.tp);
  return fmt::format(
      "TP {} has no prediction for batches over 1. There the other requests' prefill takes all-reduces of "
      "{}, and the given times do not reach that size. Measure it with commroof run, and name the result "
      "with --from.",
      row.tp, format_size(decode::message_bytes(question.model, row.asked.load.input_tokens)));
}

void add_fit_remarks(Strings& remarks, const decode::Question& question, const Row& row) {
  const auto gib = [](double bytes) { return format_number(bytes / static_cast<double>(kGiB)); };
  if (row.refusal) {
    add_unique(remarks, describe_refusal(row));
  } else if (row.memory && row.memory->most_requests == 0) {
    add_unique(remarks,
               fmt::format("The model does not fit at TP {}: {} GiB of weights on each GPU leave no room "
                           "for a request in the {} GiB that an engine uses.",
                           row.tp, gib(row.memory->weight_bytes), gib(row.memory->usable_bytes)));
  } else if (row.memory && !row.prediction) {
    add_unique(remarks, why_no_prediction(question, row));
  } else if (row.memory && row.memory->most_requests < row.asked.load.batch) {
    add_unique(
        remarks,
        fmt::format("At TP {} the cache holds only {}. Of a larger batch the others wait, and the "
                    "prediction is for those that run.",
                    row.tp, counted(static_cast<std::uint64_t>(row.memory->most_requests), "request")));
  }
}

std::string how_to_make_it_fit(const Answer& answer) {
  const decode::Question& question = answer.question;
  const bool leaves_the_node = question.system != nullptr && question.all_reduces.empty() &&
                               std::ranges::max(question.degrees) >= question.system->most_gpus;
  return fmt::format("Try fewer bits with --precision, or a larger --tp.{}",
                     leaves_the_node
                         ? fmt::format(" More than {} of these GPUs are joined by a network, so that also "
                                       "needs its all-reduce times, with --from or --latency-us.",
                                       question.system->most_gpus)
                         : "");
}

/// Each source with the degrees that it serves, if there are several.
Strings describe_sources(const Answer& answer) {
  Strings sources;
  std::map<std::string, Strings> degrees;
  for (const Row& row : answer.rows) {
    for (const auto& ceiling : {row.eager, row.graph}) {
      if (!ceiling) continue;
      const decode::Curve& curve = *ceiling->timing.curve;
      const std::string source(trim(fmt::format("{}{}. {}", curve.kernel.empty() ? "from " : "those of ",
                                                describe_source_of(curve), caveat_on(curve))));
      add_unique(sources, source);
      add_unique(degrees[source], fmt::format("{}", row.tp));
    }
  }
  for (std::string& source : sources)
    source = fmt::format("The all-reduce times{} are {}",
                         degrees.size() > 1 ? " at TP " + join_in_prose(degrees[source]) : "", source);
  return sources;
}

std::string why_no_curve(const decode::Question& question, const Row& row) {
  const auto own = std::ranges::find(question.all_reduces, row.tp, &decode::Curve::ranks);
  const std::string reason =
      own == question.all_reduces.end()
          ? fmt::format("no {} curve has {} ranks or is near enough to scale from",
                        question.all_reduces.empty() ? "published" : "measured", row.tp)
          : fmt::format("the curve of {} ranks covers {} to {}, too far from some messages", row.tp,
                        format_size(own->samples.front().bytes), format_size(own->samples.back().bytes));
  if (row.prediction)
    return fmt::format("TP {} is predicted from published times, and has no ceiling of your machine: {}.",
                       row.tp, reason);
  return fmt::format(
      "TP {} has no ceiling, because {}. Measure it with commroof run, and name the result with --from.",
      row.tp, reason);
}

void add_source_remarks(Strings& remarks, const decode::Question& question, const Row& row) {
  for (const auto& ceiling : {row.eager, row.graph}) {
    if (ceiling && ceiling->timing.basis != decode::Basis::given && ceiling->timing.curve->ranks != row.tp)
      add_unique(remarks, fmt::format("TP {} is scaled from times of {} ranks.", row.tp,
                                      ceiling->timing.curve->ranks));
  }
  if (row.eager) {
    const decode::Curve& eager = *row.eager->timing.curve;
    if (eager.launch_bound_up_to && row.message_bytes <= *eager.launch_bound_up_to) {
      add_unique(remarks,
                 fmt::format("The eager times of {} ranks are launch-bound up to {}: they show the host "
                             "starting operations, and vary with its CPU.",
                             eager.ranks, format_size(*eager.launch_bound_up_to)));
    }
  }
  if (row.ceiling && row.ceiling->timing.basis == decode::Basis::given && row.message_bytes > 128 * kKiB) {
    add_unique(remarks,
               "--latency-us is taken for every size, though messages over 128 KiB usually take longer than "
               "the floor.");
  }
  if (row.tp > 1 && !row.ceiling && !row.refusal) add_unique(remarks, why_no_curve(question, row));
  if (!row.cost || !row.can_run()) return;
  const decode::Curve& used = *row.cost->ceiling.timing.curve;
  if (!row.ceiling || used.origin != row.ceiling->timing.curve->origin) {
    const bool is_bypassed = row.ceiling && row.ceiling->timing.curve->crosses_links();
    add_unique(remarks, fmt::format("{}he prediction and the cost take the all-reduce of {}.{}",
                                    is_bypassed ? "On NVLink an engine runs its own kernel, so t" : "T",
                                    describe_source_of(used),
                                    is_bypassed ? " --engine-uses-nccl takes the measured one." : ""));
  }
  if (used.launch == Launch::eager)
    add_unique(remarks,
               "These times are of eager launches. Engines decode under CUDA graphs, which are often faster; "
               "commroof run measures both.");
}

std::string why_no_system(const decode::Question& question) {
  const auto stranger = std::ranges::find_if(question.all_reduces, [](const decode::Curve& curve) {
    return curve.crosses_links() && !curve.gpu.empty() && decode::system_with_gpu(curve.gpu) == nullptr;
  });
  Strings names;
  for (const decode::System& system : decode::all_systems()) names.emplace_back(system.name);
  std::string reason =
      stranger == question.all_reduces.end()
          ? fmt::format(
                "For a prediction of the whole token, name the GPUs with --system, if they are one of {}.",
                join(names, ", "))
          : fmt::format(
                "There is no prediction of the whole token, because commroof does not know the memory and "
                "the arithmetic rates of the {}.",
                stranger->gpu);
  if (question.cases.front().observed_ms) return reason;
  return reason +
         " On any GPU, your server's speed gives the share of communication: name its TP size with --tp, and "
         "pass --observed-tok-s or add a result of commroof load with --from.";
}

void add_cache_remark(Strings& remarks, const Answer& answer) {
  const decode::Question& question = answer.question;
  const std::string_view option = decode::fp8_cache_option(question.engine);
  if (option.empty()) return;
  const Precision usual =
      decode::default_cache_precision(question.model, question.weights, question.engine, question.system);
  const std::string_view engine = in_prose(kernel_of(question.engine));
  const bool is_short_of_cache = std::ranges::any_of(answer.rows, [](const Row& row) {
    return row.can_run() && row.memory && row.memory->most_requests < row.asked.load.batch;
  });
  const bool has_float_weights = question.weights == Precision::fp8 || question.weights == Precision::fp4;
  if (question.cache == Precision::fp8) {
    remarks.push_back(
        usual == Precision::fp8
            ? fmt::format("The KV cache is FP8, which is {}'s default for this model.", engine)
            : fmt::format("For this FP8 KV cache, {} must be started with {}.", engine, option));
  } else if (question.cache == usual && (has_float_weights || is_short_of_cache)) {
    remarks.push_back(fmt::format(
        "The KV cache has 16 bits, which is {0}'s default unless the checkpoint asks for FP8. An FP8 "
        "cache is half as large: start {0} with {1}, and pass --kv-precision fp8 here.",
        engine, option));
  }
}

/// The blocks are assumed where the config is not that of the FP8 checkpoint.
void add_block_remark(Strings& remarks, const Answer& answer) {
  const decode::Question& question = answer.question;
  const bool is_refused = std::ranges::any_of(answer.rows, [](const Row& row) {
    return row.refusal && (row.refusal->cause == decode::Refusal::Cause::scale_blocks ||
                           row.refusal->cause == decode::Refusal::Cause::expert_blocks);
  });
  if (is_refused && question.model.precision != question.weights) {
    remarks.emplace_back(
        "The FP8 block size is that of the maker's own FP8 checkpoints. For a checkpoint with other scales, "
        "name its config with --model.");
  }
}

void add_prediction_remarks(Strings& remarks, const Answer& answer) {
  const decode::Question& question = answer.question;
  if (!question.model.architecture) {
    remarks.push_back(fmt::format(
        "{} So there is no prediction, and the ceiling assumes {} in each layer.", question.model.why_unknown,
        counted(static_cast<std::uint64_t>(question.model.all_reduces_per_layer), "all-reduce")));
  } else if (question.system == nullptr) {
    remarks.push_back(why_no_system(question));
  } else {
    add_cache_remark(remarks, answer);
    add_block_remark(remarks, answer);
  }
  Strings beyond;
  for (const Row& row : answer.rows) {
    if (!row.prediction || question.system == nullptr) continue;
    if (!question.system->is_calibrated) add_unique(beyond, question.system->name);
    if (row.prediction->running_batch > 64) add_unique(beyond, "batches over 64");
    if (row.tp > 8) add_unique(beyond, "TP over 8");
    if (row.asked.load.input_tokens + row.asked.load.output_tokens > 16'000)
      add_unique(beyond, "requests over 16,000 tokens");
  }
  if (!beyond.empty())
    remarks.push_back(fmt::format("The fit has no data of {}, so the error there may be wider than the band.",
                                  join_in_prose(beyond)));
}

}  // namespace

Strings conclusions_of(const decode::Answer& answer) {
  Strings conclusions;
  for (const Row& row : answer.rows) {
    if (row.asked.queued > 0) add_unique(conclusions, describe_queue(row));
  }
  for (const decode::Advice& advice : answer.advice) conclusions.push_back(describe_advice(answer, advice));
  for (const Row* row : telling_rows(answer)) conclusions.push_back(describe_cost(*row));
  for (const Row& row : answer.rows) add_fit_remarks(conclusions, answer.question, row);
  if (std::ranges::none_of(answer.rows, [](const Row& row) { return row.can_run() || row.refusal; }))
    conclusions.push_back(how_to_make_it_fit(answer));
  return conclusions;
}

Strings limits_of(const decode::Answer& answer, const Strings& remarks) {
  Strings limits = describe_sources(answer);
  for (const Row& row : answer.rows) add_source_remarks(limits, answer.question, row);
  add_prediction_remarks(limits, answer);
  limits.insert(limits.end(), remarks.begin(), remarks.end());
  return limits;
}

}  // namespace commroof::report
