#include "comparison/job_comparison.hpp"

#include <cmath>

#include "stats/quantiles.hpp"

namespace commroof::comparison {
namespace {

Direction direction_of_steps(const std::vector<double>& a, const std::vector<double>& b, double change) {
  if (a.size() < 2 || b.size() < 2) return Direction::unknown_noise;
  // In a long trace a few steps always stray, so the outer tenth on each side does not count.
  const auto low = [](const std::vector<double>& steps) {
    return stats::quantile(steps, steps.size() < 10 ? 0 : 0.1);
  };
  const auto high = [](const std::vector<double>& steps) {
    return stats::quantile(steps, steps.size() < 10 ? 1 : 0.9);
  };
  if (change >= kMinChange && low(b) > high(a)) return Direction::slower;
  if (change <= -kMinChange && high(b) < low(a)) return Direction::faster;
  constexpr double kLargeChange = 0.1;
  return std::abs(change) > kLargeChange ? Direction::unknown_noise : Direction::no_difference;
}

std::vector<CallComparison> compare_calls(const TracedJob& a, const TracedJob& b) {
  std::vector<CallComparison> calls;
  std::map<std::pair<std::string, std::optional<int>>, std::size_t> rows;
  for (const TracedJob* job : {&a, &b}) {
    std::map<std::size_t, std::vector<double>> times;
    for (const TracedTransfer& transfer : job->transfers) {
      const auto [row, is_new] = rows.try_emplace({describe_call(transfer), transfer.ranks}, calls.size());
      CallComparison& call =
          is_new ? calls.emplace_back(CallComparison{row->first.first, transfer.ranks}) : calls[row->second];
      (job == &a ? call.a_calls : call.b_calls) +=
          transfer.calls * transfer.traced_ranks / static_cast<double>(job->ranks.size());
      times[row->second].push_back(transfer.transfer_us);
    }
    if (!job->has_times) continue;
    for (const auto& [row, of_groups] : times)
      (job == &a ? calls[row].a_transfer_us : calls[row].b_transfer_us) = stats::median(of_groups);
  }
  return calls;
}

}  // namespace

JobComparison compare_jobs(const TracedJob& a, const TracedJob& b) {
  JobComparison comparison{.a = a, .b = b, .calls = compare_calls(a, b)};
  if (!a.steps_us.empty() && !b.steps_us.empty() && a.step_us > 0) {
    comparison.change = (b.step_us / a.step_us) - 1;
    comparison.verdict = direction_of_steps(a.steps_us, b.steps_us, *comparison.change);
  }
  comparison.remarks.emplace_back(
      "Each side is one run, and runs differ by more than their steps do. Repeat both before you trust a "
      "small change.");
  if (a.steps_us.empty() != b.steps_us.empty())
    comparison.remarks.emplace_back("One side counts its calls in a step, and the other in its whole trace.");
  if (a.world_size != b.world_size || a.gpu != b.gpu)
    comparison.remarks.emplace_back(
        "The jobs differ in their GPUs or in the number of ranks, so a step may not do the same work.");
  for (const auto& [side, job] : {std::pair{"A", &a}, {"B", &b}}) {
    if (share_of_pauses(*job) > kLongPauses) {
      comparison.verdict = Direction::unknown_noise;
      comparison.remarks.push_back(fmt::format(
          "The GPUs of {} also stand idle in pauses for {} of the time, which its steps leave out.", side,
          format_percent(share_of_pauses(*job))));
    }
    if (std::ranges::any_of(job->transfers, &TracedTransfer::may_include_wait))
      comparison.remarks.push_back(fmt::format(
          "Some calls of {} were not seen on all ranks, so their transfer times may include waiting.", side));
  }
  return comparison;
}

}  // namespace commroof::comparison
