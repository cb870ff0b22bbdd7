#pragma once

#include "result/model.hpp"
#include "tuning/tune.hpp"

namespace commroof::tuning {

struct BatchLoad {
  int batch;
  std::optional<double> observed_tok_s;
};

/// What the measured change is worth at each batch whose message is among the sizes. Nothing if no change is
/// recommended.
std::vector<TokenGain> token_gains(const TuneResult& tuned, const Model& model, int tp,
                                   const std::vector<BatchLoad>& loads);

}  // namespace commroof::tuning
