#pragma once

// What communication costs a model: one row for each degree and load.

#include "decode/loading.hpp"
#include "decode/prediction.hpp"
#include "util/text.hpp"

namespace commroof::decode {

struct Case {
  Load load{};
  std::optional<double> observed_ms{};  ///< A token's time, for one user.
  bool is_from_throughput = false;      ///< That time is the batch over the tokens/s of all requests.
  std::optional<std::string> origin{};  ///< These two for a serving result.
  std::optional<std::string> served_model{};
  int queued = 0;               ///< Requests beyond the batch, which were sent but waited in the server.
  bool may_be_prefill = false;  ///< No lighter load shows how much of that wait is the prompt's own.
};

struct Question {
  Model model{};
  std::vector<int> degrees{};
  std::vector<Case> cases{};
  const System* system = nullptr;
  Engine engine = Engine::vllm;
  bool engine_uses_nccl = false;
  Precision weights = Precision::bf16;
  Precision cache = Precision::bf16;
  Curves all_reduces{};  ///< The user's own. Without any, the system's published ones.
  Curves all_to_alls{};
  Curves own_kernel{};        ///< Of commroof's all-reduce, where it was measured beside another.
  std::vector<Run> chains{};  ///< Replays of tokens.
  Strings doubts{};           ///< What `check` finds wrong with the measured machine.
};

/// A token's all-reduces alone.
struct Ceiling {
  Timing timing;
  double comm_ms;

  /// For one user.
  [[nodiscard]] double tok_s() const { return 1e3 / comm_ms; }
};
std::optional<Ceiling> ceiling_of(const std::optional<Timing>& timing, int collectives);

struct Prediction {
  Parts parts;
  double tpot_ms;
  double low_ms;
  double high_ms;
  int running_batch;
};

enum class Limit : std::uint8_t { latency, bandwidth };
constexpr std::array<std::string_view, 2> names_of(Limit /*tag*/) { return {"latency", "bandwidth"}; }

/// What communication is set against.
enum class Whole : std::uint8_t { observed, predicted, ceiling };
constexpr std::array<std::string_view, 3> names_of(Whole /*tag*/) {
  return {"observed", "predicted", "ceiling"};
}

struct WhatIf {
  enum class Kind : std::uint8_t { eager, fastest_known, own_kernel, half_latency, twice_bandwidth, free };
  Kind kind;
  double gain;  ///< In tokens per second; 0.1 is 10% more.
  const Curve* curve = nullptr;
};
constexpr std::array<std::string_view, 6> names_of(WhatIf::Kind /*tag*/) {
  return {"eager", "fastest_known", "own_kernel", "half_latency", "twice_bandwidth", "free"};
}

/// The cost of the all-reduce that the engine runs.
struct Cost {
  Ceiling ceiling;
  Bytes message_bytes;  ///< Of the batch that runs.
  Whole whole;
  double token_ms;
  std::optional<Limit> limit{};  ///< One given time does not show it.
  std::optional<double> link_utilization{};
  std::optional<double> share{};     ///< Unless the whole is the ceiling, or was observed to be shorter.
  std::optional<double> max_gain{};  ///< With communication free.
  std::vector<WhatIf> what_ifs{};
};

/// One way to spread a model with experts, as its busiest GPU sees a step.
struct Traffic {
  int collectives;
  double sent_bytes;
  double comm_ms;
  Basis basis;
};

struct Replay {
  Launch launch;
  double token_ms;
  std::optional<double> low_ms;
  std::optional<double> high_ms;
  std::optional<double> ceiling_ms;
};

struct Row {
  int tp = 1;
  Case asked{};
  Bytes message_bytes = 0;
  int collectives = 0;
  std::optional<Ceiling> ceiling{};  ///< Under graphs, if that is known.
  std::optional<Ceiling> eager{};
  std::optional<Ceiling> graph{};
  std::optional<Ceiling> own_kernel{};  ///< Only from the same kind of place, and as many ranks.
  std::optional<Refusal> refusal{};
  std::optional<Memory> memory{};
  std::optional<Prediction> prediction{};
  /// There is no prediction because only a step's all-reduces have times, and a prompt's do not.
  bool lacks_prompt_times = false;
  std::optional<Cost> cost{};
  std::optional<Traffic> tensor_parallel{};  ///< These two only for a model with experts.
  std::optional<Traffic> expert_parallel{};
  std::vector<Replay> replays{};

  [[nodiscard]] bool has_room() const { return !memory || memory->most_requests > 0; }
  [[nodiscard]] bool can_run() const { return !refusal && has_room(); }
  /// Of all requests together. There must be a prediction.
  [[nodiscard]] double total_tok_s() const { return 1e3 * prediction->running_batch / prediction->tpot_ms; }
};

/// The best degrees for one load, among those whose whole batch fits.
struct Advice {
  std::size_t case_index;
  int batch;
  int fastest_tp;
  int thriftiest_tp;                    ///< With the most tokens per second and GPU.
  std::optional<int> nearly_as_fast{};  ///< A smaller degree within 5% of the fastest.
};

/// It points into itself and the question, so it stays where it is made.
struct Answer {
  /// The question must outlive it.
  explicit Answer(const Question& asked);
  Answer(const Answer&) = delete;
  Answer& operator=(const Answer&) = delete;

  const Question& question;
  Curves published;      ///< Of the all-reduce that the engine runs.
  Curves all_published;  ///< Of every kernel.
  std::vector<Row> rows;
  std::vector<Advice> advice;
};

}  // namespace commroof::decode
