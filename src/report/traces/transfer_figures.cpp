// The table of a job's collectives, and their charts on the healthy curve.

#include <algorithm>
#include <set>

#include "analysis/summary.hpp"
#include "report/healthy_band.hpp"
#include "report/traces/trace_section.hpp"
#include "report/wording.hpp"
#include "util/rank_list.hpp"

namespace commroof::report {
namespace {

using analysis::TransferHealth;

/// The same call in groups of one kind, as in the 128 tensor-parallel groups of a large job.
struct AlikeTransfers {
  std::vector<std::size_t> indices{};  ///< In the order of their transfer times.

  [[nodiscard]] std::size_t median() const { return indices[indices.size() / 2]; }
};

std::vector<AlikeTransfers> group_alike_transfers(const TracedJob& job,
                                                  const std::vector<TransferHealth>& healths) {
  const auto kind_of = [&](std::size_t index) {
    const TracedTransfer& transfer = job.transfers[index];
    return std::tuple(transfer.description, transfer.ranks, healths[index].nodes, describe_call(transfer),
                      transfer.launch, transfer.library, transfer.may_include_wait,
                      healths[index].state == TransferHealth::State::slow);
  };
  std::map<decltype(kind_of(0)), std::size_t> rows;
  std::vector<AlikeTransfers> all;
  for (std::size_t index = 0; index < job.transfers.size(); ++index) {
    const auto [row, is_new] = rows.try_emplace(kind_of(index), all.size());
    (is_new ? all.emplace_back() : all[row->second]).indices.push_back(index);
  }
  for (AlikeTransfers& alike : all)
    std::ranges::sort(alike.indices, {}, [&](std::size_t index) { return job.transfers[index].transfer_us; });
  return all;
}

auto group_of(const TracedTransfer& transfer) { return std::pair(transfer.group, transfer.members); }

std::size_t count_groups(const TracedJob& job, const AlikeTransfers& row) {
  std::set<decltype(group_of({}))> groups;
  for (const std::size_t index : row.indices) groups.insert(group_of(job.transfers[index]));
  return groups.size();
}

/// A rank is in one group of a kind, but may send and receive in several pairs. One group can have several
/// sizes that are printed alike, as DDP's buckets often are.
TracedTransfer transfer_of_row(const TracedJob& job, const AlikeTransfers& row) {
  TracedTransfer shown = job.transfers[row.median()];
  shown.calls = shown.total_us = 0;
  if (shown.collective != Collective::sendrecv || !shown.members || shown.traced_ranks != shown.ranks) {
    for (const std::size_t index : row.indices) {
      if (group_of(job.transfers[index]) != group_of(shown)) continue;
      shown.calls += job.transfers[index].calls;
      shown.total_us += job.transfers[index].total_us;
    }
    return shown;
  }
  std::vector<int> ranks;
  for (const std::size_t index : row.indices) {
    const TracedTransfer& pair = job.transfers[index];
    std::ranges::copy(unpack_ranks(pair.members.value_or("")), std::back_inserter(ranks));
    shown.calls += pair.calls * pair.traced_ranks;
    shown.total_us += pair.total_us * pair.traced_ranks;
  }
  sort_unique(ranks);
  const auto count = static_cast<double>(std::max<std::size_t>(ranks.size(), 1));
  shown.calls /= count;
  shown.total_us /= count;
  return shown;
}

std::string groups_in_cell(const TracedTransfer& transfer, std::size_t groups) {
  constexpr std::size_t kMaxNameLength = 32;
  std::string name = name_of_group(transfer);
  if (name.size() > kMaxNameLength) name = std::string(whole_characters(name, kMaxNameLength - 1)) + "…";
  if (groups == 1) return name;
  return transfer.description ? fmt::format("{} × {}", groups, name) : counted(groups, "group");
}

Strings row_of_transfers(const TracedTransfer& transfer, const TransferHealth& health, std::size_t groups) {
  const auto bound = [&](const char* sign, const std::string& text) {
    return transfer.may_include_wait ? sign + text : text;
  };
  const auto range = [](const healthy::HealthyTime& time) {
    return fmt::format("{} to {}", format_number(time.low_us), format_number(time.high_us));
  };
  return {
      groups_in_cell(transfer, groups),
      cell(transfer.ranks),
      transfer.collective ? std::string(name_of(*transfer.collective)) : kUnknown,
      cell(transfer.bytes,
           [&](Bytes bytes) { return (transfer.sizes_vary ? "~" : "") + format_size(bytes); }),
      transfer.calls < 1000 ? fmt::format("{:.4g}", transfer.calls) : fmt::format("{:.0f}", transfer.calls),
      format_number(transfer.total_us / 1000),
      bound("≤", format_number(transfer.transfer_us)),
      transfer.is_erratic() ? format_number(transfer.mean_transfer_us) : kUnknown,
      cell(
          health.busbw_gbs, [&](double gbs) { return bound("≥", format_number(gbs)); }),
      cell(health.expected, range),
      health.state == TransferHealth::State::unknown ? kUnknown : std::string(name_of(health.state)),
      cell(
          health.limit(), [](TransferHealth::Limit limit) { return name_of(limit); }),
      transfer.is_nccl ? kUnknown : transfer.library};
}

std::string explain_transfer_table(const TracedJob& job, const std::vector<TransferHealth>& healths) {
  std::string text = fmt::format(
      "The calls and the total time are those of one rank in {}, and the total includes waiting. The "
      "transfer is the median time of one call after the last rank has arrived.",
      period_of(job));
  if (std::ranges::any_of(job.transfers, &TracedTransfer::may_include_wait))
    text += " A time marked ≤ may include waiting, because some ranks were not traced.";
  if (std::ranges::any_of(job.transfers, &TracedTransfer::is_erratic))
    text += " The mean is shown, and judged, where some calls take far longer than most.";
  Strings bases;
  for (const TransferHealth& health : healths) {
    if (!health.expected) continue;
    if (health.basis == TransferHealth::Basis::model) add_unique(bases, "the model of commroof expect");
    if (health.basis == TransferHealth::Basis::other_groups) add_unique(bases, "the job's other groups");
    if (health.basis == TransferHealth::Basis::measurement)
      add_unique(bases, health.measurement->source.value_or(Source{"the measurement"}).file);
  }
  if (!bases.empty()) text += fmt::format(" The healthy times are from {}.", name_some(bases, 4));
  if (const auto unknown = std::ranges::find(healths, TransferHealth::State::unknown, &TransferHealth::state);
      unknown != healths.end()) {
    text += fmt::format(" {} transfers are not judged, because {}. {}", bases.empty() ? "The" : "Some",
                        unknown->doubt.reason, unknown->doubt.remedy.value_or(""));
  }
  return std::string(trim(text));
}

/// Draws every size of the same collective in groups of the same shape as `first`.
Chart chart_of_transfers(const TracedJob& job, const std::vector<TransferHealth>& healths,
                         const std::vector<AlikeTransfers>& rows, std::size_t first) {
  const TracedTransfer& kind = job.transfers[first];
  const TransferHealth& health = healths[first];
  Chart chart{
      .title = fmt::format("The job's {} among {} ranks", name_of(*kind.collective), *kind.ranks),
      .subtitle = "The time of the transfer alone, without the wait for other ranks. Lower is better.",
      .value_label = "time",
      .scale = Chart::Scale::log_time};
  Chart::Series own{.label = "this job", .colour = 1, .is_line = false};
  for (const AlikeTransfers& row : rows) {
    const TracedTransfer& transfer = job.transfers[row.median()];
    if (transfer.collective != kind.collective || transfer.ranks != kind.ranks ||
        healths[row.median()].nodes != health.nodes || !(transfer.bytes > 0U) || !(transfer.transfer_us > 0))
      continue;
    if (transfer.may_include_wait)
      chart.subtitle = "Ranks are missing, so these times may include the wait for them. Lower is better.";
    own.marks.push_back(
        {.x = static_cast<double>(*transfer.bytes),
         .value = transfer.transfer_us,
         .tooltip = fmt::format("{}: {}", describe_call(transfer), format_time(transfer.transfer_us))});
  }
  std::ranges::sort(own.marks, {}, &Chart::Mark::x);
  std::vector<Bytes> sizes;
  const auto largest = std::max(kGiB, 2 * static_cast<Bytes>(own.marks.back().x));
  for (Bytes size = std::min(kKiB, static_cast<Bytes>(own.marks.front().x)); size <= largest; size *= 2)
    sizes.push_back(size);
  if (health.setup) chart.band = time_band(*health.setup, sizes);
  if (health.measurement != nullptr) {
    Chart::Series& measured =
        chart.series.emplace_back(Chart::Series{.label = "measured on the idle machine"});
    for (const Point& point : analysis::curve_of(*health.measurement)) {
      if (point.time_us > 0) measured.marks.push_back({static_cast<double>(point.bytes), point.time_us});
    }
  }
  chart.series.push_back(std::move(own));
  return chart;
}

void add_calls_without_times(Document& document, const TracedJob& job, std::span<const AlikeTransfers> rows) {
  Table table{
      .caption = "The collectives that move the most bytes, with the calls of one rank in all windows",
      .columns = {{"group", "", kLeft}, {"ranks"}, {"collective", "", kLeft}, {"size"}, {"calls"}}};
  for (const AlikeTransfers& row : rows) {
    table.rows.push_back(row_of_transfers(transfer_of_row(job, row), {}, count_groups(job, row)));
    table.rows.back().resize(table.columns.size());
  }
  document.add(std::move(table));
}

}  // namespace

void add_transfers(Document& document, const TracedJob& job, const std::vector<TransferHealth>& healths,
                   const std::string& suffix, bool in_full) {
  constexpr std::size_t kMaxCharts = 4;
  const std::vector<AlikeTransfers> rows = group_alike_transfers(job, healths);
  if (rows.empty()) return;
  const std::size_t shown = std::min<std::size_t>(rows.size(), in_full ? 60 : 12);
  if (!job.has_times) {
    add_calls_without_times(document, job, std::span(rows).first(shown));
    return;
  }
  Table table{.caption = "The collectives that take the most time",
              .columns = {{"group", "", kLeft},
                          {"ranks"},
                          {"collective", "", kLeft},
                          {"size"},
                          {"calls"},
                          {"total", "ms"},
                          {"transfer", "µs"},
                          {"mean", "µs"},
                          {"busbw", "GB/s"},
                          {"healthy", "µs"},
                          {"speed", "", kLeft},
                          long_title("limited", "by", kLeft),
                          {"kernel", "", kLeft}}};
  if (shown < rows.size()) table.caption += fmt::format(" ({} of {}; --json has all)", shown, rows.size());
  for (const AlikeTransfers& row : std::span(rows).first(shown)) {
    table.rows.push_back(
        row_of_transfers(transfer_of_row(job, row), healths[row.median()], count_groups(job, row)));
    if (healths[row.median()].state == TransferHealth::State::slow) table.mark_last_row_bad();
  }
  document.add_filled(std::move(table));
  document.add_paragraph(explain_transfer_table(job, healths));

  std::vector<std::tuple<std::optional<Collective>, std::optional<int>, std::optional<int>>> drawn;
  for (const AlikeTransfers& row : rows) {
    const TracedTransfer& transfer = job.transfers[row.median()];
    const TransferHealth& health = healths[row.median()];
    const std::tuple shape(transfer.collective, transfer.ranks, health.nodes);
    if ((!health.setup && health.measurement == nullptr) || !(transfer.bytes > 0U) ||
        !(transfer.transfer_us > 0) || drawn.size() == kMaxCharts || std::ranges::count(drawn, shape) > 0)
      continue;
    drawn.push_back(shape);
    Chart chart = chart_of_transfers(job, healths, rows, row.median());
    chart.name = fmt::format("transfers{}-{}", suffix, drawn.size());
    document.add(std::move(chart));
  }
}

}  // namespace commroof::report
