#pragma once

// Compares the transfers of a traced job with a measurement, the job's other groups, or the healthy curve.

#include "analysis/run_model.hpp"

namespace commroof::analysis {

struct TransferHealth {
  enum class State : std::uint8_t { unknown, healthy, somewhat_slow, slow };
  enum class Basis : std::uint8_t { model, measurement, other_groups };
  enum class Limit : std::uint8_t { latency, bandwidth };

  State state = State::unknown;
  std::optional<double> busbw_gbs{};
  std::optional<int> nodes{};
  std::optional<healthy::HealthyTime> expected{};
  Basis basis = Basis::model;
  std::optional<healthy::Setup> setup{};  ///< It is set if the model can describe the transfer.
  const Run* measurement = nullptr;
  std::optional<double> latency_share{};  ///< The part of a healthy time that even an empty message takes.
  MissingFact doubt{};                    ///< Why the state is unknown.

  [[nodiscard]] std::optional<Limit> limit() const {
    if (!latency_share) return std::nullopt;
    return *latency_share >= 0.5 ? Limit::latency : Limit::bandwidth;
  }
};
constexpr std::array<std::string_view, 4> names_of(TransferHealth::State /*tag*/) {
  return {"unknown", "healthy", "somewhat slow", "slow"};
}
constexpr std::array<std::string_view, 3> names_of(TransferHealth::Basis /*tag*/) {
  return {"model", "measurement", "other groups"};
}
constexpr std::array<std::string_view, 2> names_of(TransferHealth::Limit /*tag*/) {
  return {"latency", "bandwidth"};
}

/// Gives one entry for each of the job's transfers. The Result's runs serve as measurements.
std::vector<TransferHealth> judge_transfers(const Result& result, const TracedJob& job);

}  // namespace commroof::analysis
