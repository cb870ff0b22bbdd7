#include "tuning/token_gains.hpp"

#include <algorithm>

#include "decode/deployment.hpp"

namespace commroof::tuning {

std::vector<TokenGain> token_gains(const TuneResult& tuned, const Model& model, int tp,
                                   const std::vector<BatchLoad>& loads) {
  const Run& defaults = tuned.runs.at(0);
  std::vector<TokenGain> gains;
  for (const BatchLoad& load : loads) {
    const Bytes message = decode::message_bytes(model, load.batch);
    const auto change = std::ranges::find(tuned.record.by_size, message, &SizeSpeedup::bytes);
    const auto point = std::ranges::find(defaults.points, message, &Point::bytes);
    if (change == tuned.record.by_size.end() || point == defaults.points.end()) continue;
    const double before_s = decode::collectives_per_token(model, tp) * point->time_us / 1e6;
    const double after_s = before_s / change->speedup.factor;
    TokenGain& gain =
        gains.emplace_back(TokenGain{load.batch, message, 1 / before_s, 1 / after_s, load.observed_tok_s});
    // No estimate holds for ranks on one GPU, or for an engine that is too fast to be calling NCCL.
    const double token_s = load.batch / load.observed_tok_s.value_or(1);
    if (load.observed_tok_s && token_s > before_s && defaults.medium == Medium::gpus)
      gain.expected_tok_s = load.batch / (token_s - before_s + after_s);
  }
  return gains;
}

}  // namespace commroof::tuning
