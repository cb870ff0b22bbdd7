#include "diagnosis/traces/trace_findings.hpp"
#include "util/rank_list.hpp"

namespace commroof::diagnosis {
namespace {

using analysis::TransferHealth;

std::string describe_expected_time(const TransferHealth& health) {
  const std::string time = format_time(health.expected.value().time_us);
  if (health.basis == TransferHealth::Basis::other_groups)
    return fmt::format("the job's other groups take {}", time);
  if (health.basis == TransferHealth::Basis::measurement)
    return fmt::format("{} has {}",
                       describe_source(health.measurement->source.value_or(Source{"the measurement"})), time);
  return fmt::format("healthy hardware takes about {} on {}", time, counted(health.nodes.value(), "host"));
}

std::string describe_time_of(const TracedTransfer& transfer, const TransferHealth& health) {
  if (transfer.is_erratic())
    return fmt::format("{} on average, although most calls take {}", format_time(transfer.mean_transfer_us),
                       format_time(transfer.transfer_us));
  return format_time(transfer.transfer_us) +
         (health.busbw_gbs ? fmt::format(" (busbw {})", format_bandwidth(*health.busbw_gbs)) : "");
}

std::string remedy_for_slow_transfer(const TracedTransfer& transfer, const TransferHealth& health) {
  if (transfer.is_erratic())
    return "Only some calls are slow. Look for a link that flaps or retransmits, in dmesg and in the ports' "
           "error counters, and for other traffic on the same links.";
  if (health.basis == TransferHealth::Basis::other_groups)
    return "Test the links and NICs of those ranks' hosts on the idle machine, with commroof run --pairs.";
  if (health.basis == TransferHealth::Basis::measurement) {
    return "The idle machine is faster, so compare the NCCL settings of the job with those of the "
           "measurement, and look for other traffic on the same links.";
  }
  return "Measure the same calls on the idle machine, with commroof run --from and this folder. That shows "
         "whether the machine or the job makes them slow.";
}

}  // namespace

Findings find_slow_transfers(const TracedJob& job, const TransferHealths& healths) {
  constexpr std::size_t kMaxEvidence = 4;
  const auto is_costly = [&](TransferHealth::State state) {
    return cost_of_slow_transfers(job, healths, state) > kMinShareOfStep * job.step_us;
  };
  if (!is_costly(TransferHealth::State::somewhat_slow)) return {};
  const bool is_fault = is_costly(TransferHealth::State::slow);
  const auto state = is_fault ? TransferHealth::State::slow : TransferHealth::State::somewhat_slow;
  const std::string cost =
      fmt::format("It costs up to {} of {}.",
                  with_share_of_step(cost_of_slow_transfers(job, healths, state), job), period_of(job));
  Finding finding{.id = is_fault ? FindingId::slow_transfer : FindingId::cannot_tell,
                  .level = is_fault ? Level::warning : Level::info};
  for (std::size_t index = 0; index < healths.size(); ++index) {
    const TracedTransfer& transfer = job.transfers[index];
    const TransferHealth& health = healths[index];
    if (health.state < state) continue;
    if (health.basis == TransferHealth::Basis::other_groups)
      std::ranges::copy(unpack_ranks(transfer.members.value_or("")), std::back_inserter(finding.ranks));
    if (finding.evidence.size() == kMaxEvidence) continue;
    const std::string members = describe_members(transfer);
    finding.evidence.push_back(
        {{job.name},
         fmt::format("{} among {} takes {}, and {}", describe_call(transfer),
                     members.empty() ? counted(transfer.ranks.value_or(0), "rank") : members,
                     describe_time_of(transfer, health), describe_expected_time(health))});
    if (!finding.remedy) finding.remedy = remedy_for_slow_transfer(transfer, health);
  }
  sort_unique(finding.ranks);
  if (!is_fault) {
    finding.message =
        "The transfers take longer than in a healthy benchmark, but compute beside them could explain "
        "that. " +
        cost;
    return {finding};
  }
  finding.headline = finding.ranks.empty() ? "The transfers are slow."
                                           : fmt::format("The transfers of {} are slow.",
                                                         describe_numbers("rank", finding.ranks));
  finding.message =
      fmt::format("{} Waiting for other ranks is not counted in that. {}", *finding.headline, cost);
  return {finding};
}

}  // namespace commroof::diagnosis
