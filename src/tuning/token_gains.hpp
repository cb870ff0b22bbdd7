#pragma once

#include "result/model_shape.hpp"
#include "tuning/tune.hpp"

namespace commroof::tuning {

struct BatchLoad {
  int batch;
  std::optional<double> observed_tok_s;
};

/// Converts the speedup into tokens/s for each batch whose message size was tuned.
std::vector<TokenGain> token_gains(const TuneResult& tuned, const Model& model, int tp,
                                   const std::vector<BatchLoad>& loads);

}  // namespace commroof::tuning
