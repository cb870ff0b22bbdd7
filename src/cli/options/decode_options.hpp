#pragma once

#include "cli/options/input_options.hpp"
#include "decode/analysis.hpp"

namespace commroof::cli {

/// The options that say which model runs on what, under which load.
struct DecodeOptions {
  std::optional<std::string> model{};
  std::optional<std::string> model_type{};
  std::optional<int> layers{};
  std::optional<int> hidden{};
  std::vector<int> tp_sizes{};
  std::vector<int> batches{};
  std::optional<int> input_tokens{};
  std::optional<int> output_tokens{};
  InputOptions inputs{};
  std::vector<double> latencies_us{};
  std::optional<std::string> system{};
  std::optional<decode::Engine> engine{};
  bool engine_uses_nccl = false;
  std::optional<Precision> precision{};
  std::optional<Precision> kv_precision{};
  std::vector<double> observed_tok_s{};

  void add_to(std::vector<Option>& options);

  [[nodiscard]] Model read_model() const;
  /// The cases come from the serving results if there are any, and else from --batch.
  [[nodiscard]] std::vector<decode::ServingCase> cases(const Result& known, Strings& remarks) const;
  /// `known` is what --from or a replay gave. Throws InputError if nothing says how fast an all-reduce is.
  [[nodiscard]] decode::DecodeQuery query(Model resolved, const Result& known, Strings& remarks) const;
};

}  // namespace commroof::cli
