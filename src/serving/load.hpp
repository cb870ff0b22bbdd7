#pragma once

#include <functional>

#include "result/result.hpp"
#include "serving/endpoint.hpp"
#include "util/clock.hpp"

namespace commroof::serving {

struct LoadPlan {
  Endpoint endpoint{};
  std::optional<std::string> model{};  ///< The server's first, if unset.
  std::optional<std::string> api_key{};
  std::vector<int> levels{1, 2, 4, 8, 16, 32};
  int repeats = 5;
  int requests_per_stream = 2;
  int input_tokens = 256;
  int output_tokens = 128;
  bool ignores_eos = true;
  double timeout_s = 120;  ///< For the next token; 0 for none.
};

struct LoadHooks {
  std::function<void()> on_ready;  ///< The server has answered.
  std::function<void(const std::string& stage, int concurrency, double fraction_done)> on_progress;
  std::function<void()> on_point;
  std::function<bool()> is_interrupted;
};

/// Adds a serving run to the result, with notes and failures. Throws MeasurementError if the server does not
/// complete a first request.
void run_load(const LoadPlan& plan, const LoadHooks& hooks, Result& result);

}  // namespace commroof::serving
