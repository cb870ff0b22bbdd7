#include "decode/answer.hpp"

#include <algorithm>

#include "decode/cost.hpp"
#include "decode/published.hpp"

namespace commroof::decode {
namespace {

/// On NVLink an engine runs its own all-reduce, whatever the user measured of NCCL's.
const Curves& curves_in_engine(const Answer& answer, const Row& row) {
  const Question& question = answer.question;
  if (question.all_reduces.empty()) return answer.published;
  if (question.system == nullptr) return question.all_reduces;
  if (!row.ceiling || !row.ceiling->timing.curve->crosses_links()) return answer.published;
  const Curve& own = *row.ceiling->timing.curve;
  const bool on_nvlink = own.nodes == 1 && question.system->has_nvlink() &&
                         (!own.link || own.link->kind == hardware::LinkBudget::Kind::nvlink);
  const bool brings_its_own = !question.engine_uses_nccl && kernel_of(question.engine) != Kernel::nccl;
  return on_nvlink && brings_its_own && row.ceiling->timing.basis != Basis::given ? answer.published
                                                                                  : question.all_reduces;
}

void add_prediction(const Answer& answer, const Curves& curves, Row& row) {
  const Question& question = answer.question;
  Load load = row.asked.load;
  const Work work =
      work_of(question.model, {question.system, row.tp, question.weights, question.cache}, load);
  row.memory = memory_of(work, *question.system, load);
  load.batch = running_batch(*row.memory, load);
  if (row.asked.is_from_throughput)
    row.asked.observed_ms = row.asked.observed_ms.value() * load.batch / row.asked.load.batch;
  const auto communication = communication_of(question.model, row.tp, load, curves, answer.published);
  if (!communication) {
    row.lacks_prompt_times =
        read_curves(curves, row.tp, message_bytes(question.model, load.batch)).has_value();
    return;
  }
  const auto& [constants, band] = calibration();
  const Parts parts = predict(work, *question.system, question.engine, load, *communication, constants);
  const double tpot_ms = parts.total_ms();
  row.prediction = {parts, tpot_ms, tpot_ms * band.low, tpot_ms * band.high, load.batch};
}

void add_replays(const Question& question, Row& row) {
  for (const Run& run : question.chains) {
    if (run.ranks != row.tp || label_value(run, kChainLabel) != fmt::format("{}", row.collectives)) continue;
    const auto point = std::ranges::find(run.points, row.message_bytes, &Point::bytes);
    if (point == run.points.end() || point->wrong > 0U) continue;
    const auto token_ms = [&](std::optional<double> us) {
      return us ? std::optional(*us * row.collectives / 1e3) : std::nullopt;
    };
    const auto& ceiling = run.launch == Launch::graph ? row.graph : row.eager;
    row.replays.push_back({run.launch, token_ms(point->time_us).value(), token_ms(point->time_low_us),
                           token_ms(point->time_high_us),
                           ceiling ? std::optional(ceiling->comm_ms) : std::nullopt});
  }
}

std::optional<Ceiling> own_kernel_ceiling(const Question& question, const Row& row) {
  const auto timing = read_curves(question.own_kernel, row.tp, row.message_bytes);
  if (!timing || !row.ceiling) return std::nullopt;
  const Curve& own = *timing->curve;
  const Curve& other = *row.ceiling->timing.curve;
  const bool is_like = own.ranks == row.tp && own.medium == other.medium && own.launch == other.launch;
  return is_like ? ceiling_of(timing, row.collectives) : std::nullopt;
}

Row row_of(const Answer& answer, int tp, const Case& asked) {
  const Question& question = answer.question;
  const Model& model = question.model;
  Row row{tp, asked, message_bytes(model, asked.load.batch), collectives_per_token(model, tp)};
  if (tp > 1) {
    const Curves& curves = question.all_reduces.empty() ? answer.published : question.all_reduces;
    row.ceiling = ceiling_of(read_curves(curves, tp, row.message_bytes), row.collectives);
    row.eager = ceiling_of(read_curves(curves, tp, row.message_bytes, Launch::eager), row.collectives);
    row.graph = ceiling_of(read_curves(curves, tp, row.message_bytes, Launch::graph), row.collectives);
    row.own_kernel = own_kernel_ceiling(question, row);
  }
  const Curves& in_engine = curves_in_engine(answer, row);
  if (model.architecture)
    row.refusal = why_it_does_not_load(model, {question.system, tp, question.weights}, question.engine);
  if (model.architecture && question.system != nullptr) add_prediction(answer, in_engine, row);
  if (tp == 1) return row;
  row.cost = cost_of(answer, row, in_engine);
  if (row.cost && model.architecture && model.architecture->experts)
    compare_with_expert_parallelism(question, in_engine, row);
  add_replays(question, row);
  return row;
}

std::optional<Advice> advice_among(std::size_t case_index, std::vector<const Row*> rows) {
  constexpr double kNearly = 1.05;
  std::erase_if(rows, [](const Row* row) {
    return !row->can_run() || !row->prediction || row->prediction->running_batch < row->asked.load.batch;
  });
  if (rows.empty()) return std::nullopt;
  const Row& fastest = *std::ranges::min(rows, {}, [](const Row* row) { return row->prediction->tpot_ms; });
  const Row& thriftiest =
      *std::ranges::max(rows, {}, [](const Row* row) { return row->total_tok_s() / row->tp; });
  Advice advice{case_index, fastest.asked.load.batch, fastest.tp, thriftiest.tp};
  for (const Row* row : rows) {
    if (row->tp < advice.nearly_as_fast.value_or(fastest.tp) &&
        row->prediction->tpot_ms <= kNearly * fastest.prediction->tpot_ms)
      advice.nearly_as_fast = row->tp;
  }
  return advice;
}

}  // namespace

std::optional<Ceiling> ceiling_of(const std::optional<Timing>& timing, int collectives) {
  return timing ? std::optional(Ceiling{*timing, collectives * timing->time_us / 1e3}) : std::nullopt;
}

Answer::Answer(const Question& asked) : question(asked) {
  if (question.system != nullptr) {
    published = published_curves(*question.system,
                                 question.engine_uses_nccl ? Kernel::nccl : kernel_of(question.engine));
    all_published = published_curves(*question.system, std::nullopt);
  }
  for (const int tp : question.degrees) {
    for (const Case& one : question.cases) rows.push_back(row_of(*this, tp, one));
  }
  for (std::size_t i = 0; i < question.cases.size() && question.degrees.size() > 1; ++i) {
    std::vector<const Row*> rivals;
    for (std::size_t at = i; at < rows.size(); at += question.cases.size()) rivals.push_back(&rows[at]);
    if (const auto best = advice_among(i, rivals)) advice.push_back(*best);
  }
}

}  // namespace commroof::decode
