#include "decode/calibration.hpp"

#include <cmath>

#include "decode/fitted/calibration.hpp"

namespace commroof::decode {

const Calibration& calibration() { return kCalibration; }

ErrorBand ErrorBands::at(bool has_experts, const DecodeWorkload& workload,
                         const std::vector<Gap>& gaps) const {
  // A gap adds this share of the error's variance. These are judgements, since no measurement can show them.
  // New kernels add theirs only to the slow edge: those that nobody benchmarks are seldom better tuned.
  constexpr double kVarianceOfNewKernels = 0.3;
  constexpr double kVarianceOfOtherGap = 0.5;
  const auto new_kernels = static_cast<double>(std::ranges::count(gaps, Gap::kernels));
  const double variance = 1 + (kVarianceOfOtherGap * (static_cast<double>(gaps.size()) - new_kernels));
  ErrorBand band = has_experts ? with_experts : dense;
  if (has_long_prompts(workload))
    band = {std::min(band.low, long_prompts.low), std::max(band.high, long_prompts.high)};
  return {std::pow(band.low, std::sqrt(variance)),
          std::pow(band.high, std::sqrt(variance + (kVarianceOfNewKernels * new_kernels)))};
}

ErrorBand ErrorBands::of_tpot(bool has_experts, const DecodeWorkload& workload, const std::vector<Gap>& gaps,
                              double share_alone) const {
  DecodeWorkload alone = workload;
  alone.batch = 1;
  ErrorBand band = at(has_experts, workload, gaps);
  band.low = std::max(band.low, std::min(share_alone, 1.0) * at(has_experts, alone, gaps).low);
  return band;
}

std::vector<Gap> gaps_of(const ServingSetup& setup, const Split& split, const DecodeWorkload& workload,
                         std::span<const MeasuredKind> kinds) {
  constexpr int kMaxMeasuredGpus = 8;
  constexpr int kMaxMeasuredTokens = 16'000;
  constexpr int kMaxMeasuredBatch = 512;
  const hardware::GpuSpec& gpu = setup.gpu.value();
  const auto has_gpu = [&](const MeasuredKind& kind) { return kind.system == gpu.system; };
  // The GPUs of one architecture run the same kernels.
  const auto has_kernels = [&](const MeasuredKind& kind) {
    return kind.engine == setup.engine && kind.weights == setup.weights &&
           kind.has_experts == has_experts(setup.model) &&
           hardware::system_named(kind.system).compute_capability / 10 == gpu.compute_capability / 10;
  };
  const auto has_dp_attention = [&](const MeasuredKind& kind) {
    return kind.has_dp_attention && kind.engine == setup.engine;
  };
  std::vector<Gap> gaps;
  if (std::ranges::none_of(kinds, has_gpu)) gaps.push_back(Gap::gpu);
  if (gaps.empty() && std::ranges::none_of(kinds, has_kernels)) gaps.push_back(Gap::kernels);
  if (split.has_dp_attention() && std::ranges::none_of(kinds, has_dp_attention))
    gaps.push_back(Gap::dp_attention);
  if (split.pp > 1) gaps.push_back(Gap::pipeline);
  if (split.replica_gpus() > std::min(kMaxMeasuredGpus, setup.linked_gpus())) gaps.push_back(Gap::many_gpus);
  if (workload.input_tokens + workload.output_tokens > kMaxMeasuredTokens) gaps.push_back(Gap::long_requests);
  if (workload.batch > kMaxMeasuredBatch) gaps.push_back(Gap::large_batch);
  return gaps;
}

}  // namespace commroof::decode
