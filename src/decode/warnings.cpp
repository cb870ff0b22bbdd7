#include "decode/warnings.hpp"

#include <algorithm>

#include "decode/published.hpp"

namespace commroof::decode {
namespace {

bool is_measured_here(const Question& question, const Row& row) {
  return row.ceiling && !question.all_reduces.empty() && row.ceiling->timing.basis != Basis::given;
}

void warn_of_rivals(Strings& warnings, const Question& question, const Row& row) {
  const Curve& used = *row.ceiling->timing.curve;
  const auto rivals = std::ranges::count_if(question.all_reduces, [&](const Curve& curve) {
    return curve.ranks == used.ranks && curve.launch == used.launch &&
           read_curve(curve, row.tp, row.message_bytes);
  });
  if (rivals > 1)
    add_unique(warnings,
               fmt::format("{} runs have {} ranks, and only {} is used. Name one with --from to choose.",
                           rivals, used.ranks, used.origin));
}

/// The published times stand in for the engine's kernel only on a machine like theirs.
void warn_of_slow_links(Strings& warnings, const Question& question, const Row& row) {
  constexpr double kMostHealthy = 3;
  const Timing& own = row.ceiling->timing;
  if (!row.cost || !own.curve->crosses_links() || row.cost->ceiling.timing.curve == own.curve ||
      question.system == nullptr)
    return;
  const Curves of_nccl = published_curves(*question.system, Kernel::nccl);
  const auto usual = read_curves(of_nccl, row.tp, row.message_bytes);
  if (usual && own.time_us > kMostHealthy * usual->time_us) {
    add_unique(
        warnings,
        fmt::format("At TP {} the measured all-reduce takes over {} times as long as NCCL's published one. "
                    "If the links are at fault, the engine's own kernel is slow too, and the prediction is "
                    "too good: run commroof check, or pass --engine-uses-nccl.",
                    row.tp, kMostHealthy));
  }
}

void warn_of_machines(Strings& warnings, const Answer& answer) {
  const Question& question = answer.question;
  Strings gpus;
  for (const Row& row : answer.rows) {
    if (!is_measured_here(question, row)) continue;
    warn_of_rivals(warnings, question, row);
    warn_of_slow_links(warnings, question, row);
    const Curve& curve = *row.ceiling->timing.curve;
    if (curve.gpu.empty() || !curve.crosses_links()) continue;
    add_unique(gpus, curve.gpu);
    if (question.system != nullptr && system_with_gpu(curve.gpu) != question.system)
      add_unique(warnings,
                 fmt::format("The times are of the {}, but memory and rates are those of {}, with {:g} GiB.",
                             curve.gpu, question.system->name, question.system->memory_gib));
  }
  if (gpus.size() > 1)
    warnings.push_back(fmt::format("The degrees come from different machines: {}.", join_in_prose(gpus)));
}

void warn_of_served_model(Strings& warnings, const Question& question, const std::string& served) {
  if (!question.model.architecture) return;
  const std::string theirs = letters_and_digits(split(served, '/').back());
  const std::string ours = letters_and_digits(split(question.model.name, '/').back());
  if (!contains(theirs, ours) && !contains(ours, theirs))
    add_unique(warnings, fmt::format("The serving result names the model {}. Is that {}?", served,
                                     question.model.name));
  for (const Precision precision : {Precision::fp8, Precision::fp4, Precision::int8, Precision::int4}) {
    if (contains(theirs, name_of(precision)) && question.weights == Precision::bf16 &&
        question.system != nullptr)
      add_unique(warnings, fmt::format("{} is predicted with bf16 weights; its name suggests --precision {}.",
                                       served, name_of(precision)));
  }
}

void warn_of_observations(Strings& warnings, const Answer& answer) {
  // One honest measurement in ten lies a little outside.
  constexpr double kMargin = 1.1;
  std::vector<const Row*> outside;
  for (const Row& row : answer.rows) {
    if (row.asked.served_model) warn_of_served_model(warnings, answer.question, *row.asked.served_model);
    if (row.prediction && row.asked.observed_ms &&
        (row.asked.observed_ms < row.prediction->low_ms / kMargin ||
         row.asked.observed_ms > row.prediction->high_ms * kMargin))
      outside.push_back(&row);
  }
  if (outside.empty()) return;
  const Row& first = *outside.front();
  const char* hint = " With speculative decoding a step gives several tokens, and the share is too high.";
  if (first.asked.observed_ms > first.prediction->high_ms)
    hint = first.asked.is_from_throughput && first.asked.load.batch > 1
               ? " The tokens/s must be those of all requests together, and none of them may have waited in "
                 "a queue."
               : "";
  warnings.push_back(fmt::format(
      "At batch {} the observed {} ms lie outside the prediction's band of {} to {}{}. Check the GPUs, "
      "the degree, the precision and the lengths.{}",
      first.asked.load.batch, format_number(first.asked.observed_ms.value()),
      format_number(first.prediction->low_ms), format_number(first.prediction->high_ms),
      outside.size() > 1 ? fmt::format(", as in {}", counted(outside.size() - 1, "other row")) : "", hint));
}

void warn_of_missing_units(Strings& warnings, const Answer& answer) {
  const Question& question = answer.question;
  const auto is_shown = [](const Row& row) { return row.prediction && row.can_run(); };
  if (question.system == nullptr || std::ranges::none_of(answer.rows, is_shown)) return;
  const bool is_blackwell = !question.system->lacks_units_for(Precision::fp4);
  if (is_blackwell && question.weights == Precision::int8) {
    warnings.emplace_back(
        "vLLM has no kernels for INT8 activations (W8A8) on Blackwell GPUs. Use an FP8 checkpoint, or one in "
        "which only the weights are INT8.");
  }
  if (!question.system->lacks_units_for(question.weights)) return;
  warnings.push_back(fmt::format(
      "The {} has no {} units. The prediction takes a weight-only kernel, such as vLLM's Marlin: the weights "
      "stay small, but the arithmetic runs in 16 bits. Not every engine has one for every model.",
      question.system->name, uppercase(name_of(question.weights))));
}

}  // namespace

Strings warnings_on(const Answer& answer) {
  Strings warnings = answer.question.doubts;
  warn_of_missing_units(warnings, answer);
  warn_of_machines(warnings, answer);
  warn_of_observations(warnings, answer);
  return warnings;
}

}  // namespace commroof::decode
