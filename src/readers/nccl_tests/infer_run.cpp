#include "readers/nccl_tests/infer_run.hpp"

#include <algorithm>
#include <ranges>
#include <set>
#include <utility>

#include "hardware/gpus.hpp"
#include "result/datatype.hpp"
#include "util/rank_list.hpp"

namespace commroof::readers {
namespace {

/// The values of busbw / algbw that every row allows, given how they were rounded.
struct BusbwRatio {
  double low = 0;
  double high = 1e9;

  [[nodiscard]] bool allows(double factor) const { return low <= factor && factor <= high; }
};

BusbwRatio ratio_of(const std::vector<Point>& points) {
  // Six characters leave fewer decimals to large figures. Hand-made tables are off by a digit more.
  const auto rounding = [](double figure) { return figure < 1000 ? 0.0101 : std::max(0.51, figure * 1e-4); };
  BusbwRatio ratio;
  for (const Point& point : points) {
    const double algbw = point.algbw_gbs;
    if (!point.busbw_gbs || algbw <= rounding(algbw) || algbw >= 1e5) continue;
    const double busbw = *point.busbw_gbs;
    ratio.low = std::max(ratio.low, (busbw - rounding(busbw)) / (algbw + rounding(algbw)));
    ratio.high = std::min(ratio.high, (busbw + rounding(busbw)) / (algbw - rounding(algbw)));
  }
  return ratio;
}

bool columns_allow(const ColumnHints& columns, Collective collective) {
  const CollectiveTraits& kind = traits(collective);
  // sendrecv prints "sum" wherever it has the column, and alltoall has printed it too.
  const bool may_name_reduction = kind.reduces || !kind.works_in_place;
  const bool must_name_reduction =
      kind.reduces || (collective == Collective::sendrecv && !columns.lacks_reduction_column);
  if (columns.has_reduction == true ? !may_name_reduction
                                    : columns.has_reduction == false && must_name_reduction)
    return false;
  if (columns.lacks_reduction_column && collective == Collective::alltoall) return false;
  return columns.has_root.value_or(kind.is_rooted()) == kind.is_rooted() &&
         columns.checked_in_place.value_or(kind.works_in_place) == kind.works_in_place;
}

struct Candidate {
  Collective collective;
  std::optional<int> ranks;  ///< Unset if several counts fit.
};

/// Returns the rank counts whose bus factor lies within the ratio. The factor grows with the rank count.
std::pair<int, int> rank_range(Collective collective, const BusbwRatio& ratio, int min_ranks, int max_ranks) {
  const auto counts = std::views::iota(min_ranks, max_ranks + 1);
  const auto factor = traits(collective).bus_factor;
  return {*std::ranges::partition_point(counts, [&](int ranks) { return factor(ranks) < ratio.low; }),
          *std::ranges::partition_point(counts, [&](int ranks) { return factor(ranks) <= ratio.high; }) - 1};
}

std::vector<Candidate> candidates_for(const RunDraft& draft, std::optional<Collective> named,
                                      std::optional<int> ranks) {
  const BusbwRatio ratio = ratio_of(draft.run.points);
  const std::optional<Bytes> shares = draft.columns.shares;
  std::vector<Candidate> candidates;
  for (std::size_t i = 0; i < kCollectives.size(); ++i) {
    const auto collective = static_cast<Collective>(i);
    if (named ? collective != named
              : collective == Collective::alltoallv || !columns_allow(draft.columns, collective))
      continue;
    int min_ranks = ranks.value_or(1);
    int max_ranks = ranks.value_or(kMaxRanks);
    if (shares && is_shared_out(collective)) {
      if (std::cmp_less(*shares, min_ranks) || std::cmp_greater(*shares, max_ranks)) continue;
      min_ranks = max_ranks = static_cast<int>(*shares);
    } else if (shares > 1U) {
      continue;
    }
    // Until 2020, all-gather and reduce-scatter printed their busbw as algbw too.
    const bool algbw_is_busbw = shares > 1U && !traits(collective).point_to_point && ratio.allows(1) &&
                                draft.run.points.front().max_error;
    if (!algbw_is_busbw) std::tie(min_ranks, max_ranks) = rank_range(collective, ratio, min_ranks, max_ranks);
    if (min_ranks <= max_ranks)
      candidates.push_back({collective, min_ranks == max_ranks ? std::optional(min_ranks) : std::nullopt});
  }
  return candidates;
}

/// Names in debug lines, in a command or in the file's name choose only among what the rows allow.
void prefer_mentioned(std::vector<Candidate>& candidates, const RunDraft& draft) {
  std::vector<std::optional<Collective>> mentions;
  mentions.reserve(draft.debug.size());
  for (const auto& debug : draft.debug) mentions.push_back(debug->only_collective());
  mentions.insert(mentions.end(), {draft.mentioned, collective_in_name(draft.run.source->file)});
  for (const std::optional<Collective> mentioned : mentions) {
    const auto found = std::ranges::find(candidates, mentioned, &Candidate::collective);
    if (found != candidates.end()) candidates = {Candidate(*found)};
  }
}

void infer_from_rows(RunDraft& draft, const RunDefaults& defaults) {
  Run& run = draft.run;
  const auto collective = run.collective ? run.collective : defaults.collective;
  const auto stated_ranks = run.ranks ? run.ranks : draft.listed_ranks;
  std::vector<Candidate> candidates =
      candidates_for(draft, collective, stated_ranks ? stated_ranks : defaults.ranks);
  run.ranks = stated_ranks ? stated_ranks : defaults.ranks;
  if (candidates.empty() && stated_ranks && ratio_of(run.points).low <= ratio_of(run.points).high) {
    // The device list was trimmed: the rows know better, if they know anything.
    candidates = candidates_for(draft, collective, defaults.ranks);
    const bool lists_fewer = std::ranges::any_of(
        candidates, [&](const Candidate& other) { return !other.ranks || other.ranks > stated_ranks; });
    if (lists_fewer) run.ranks = defaults.ranks;
    if (!lists_fewer) candidates.clear();
  }
  const bool uses_defaults = (defaults.collective && !run.collective) || (defaults.ranks && !stated_ranks);
  if (candidates.empty() && uses_defaults)
    refuse_input(*run.source,
                 "the sizes and the ratio of busbw to algbw in this run do not fit --collective or --ranks.");
  run.collective = collective;
  prefer_mentioned(candidates, draft);
  if (candidates.empty()) return;
  if (!run.collective && candidates.size() == 1) {
    run.collective = candidates.front().collective;
    run.inferred.emplace_back("collective");
  }
  const auto agrees = [&](const Candidate& other) { return other.ranks == candidates.front().ranks; };
  if (!run.ranks && candidates.front().ranks && std::ranges::all_of(candidates, agrees)) {
    run.ranks = candidates.front().ranks;
    run.inferred.emplace_back("ranks");
  }
}

bool lists_one_gpu(const Run& run) {
  const auto is_first_gpu = [&](const Device& device) {
    const Device& first = run.devices.front();
    return device.index &&
           std::tie(device.host, device.pid, device.index) == std::tie(first.host, first.pid, first.index);
  };
  return run.ranks > 1 && run.devices.size() > 1 && std::ranges::all_of(run.devices, is_first_gpu);
}

/// Containers and anonymised logs give all hosts one name, but the first GPU's bus id recurs on each host.
int hosts_with_first_name(const Run& run) {
  const Device& first = run.devices.front();
  if (run.medium || lists_one_gpu(run) || !first.index) return 1;
  return static_cast<int>(std::ranges::count_if(run.devices, [&](const Device& device) {
    return std::tie(device.host, device.index, device.bus_id) ==
           std::tie(first.host, first.index, first.bus_id);
  }));
}

/// A GB200 or GB300 job that fits one rack is assumed to be in one, unless NCCL's log says otherwise.
bool is_one_nvlink_domain(const Run& run) {
  const Setting* const allowed = find_setting(run, "NCCL_MNNVL_ENABLE");
  const auto is_network = [](const Transport& transport) { return transport.nic.has_value(); };
  return run.ranks <= hardware::gpus_per_rack(run.devices.front().name.value_or("")) &&
         (allowed == nullptr || allowed->value != "0") && std::ranges::none_of(run.transports, is_network);
}

void count_nodes(Run& run, std::int64_t ranks_per_process) {
  const Strings hosts = hosts_of(run);
  if (run.nodes || !run.ranks) return;
  if (ranks_per_process == run.ranks && hosts.size() <= 1) run.nodes = 1;
  if (run.nodes || run.devices.empty()) return;
  if (hosts.size() > 1 && is_one_nvlink_domain(run)) {
    run.nodes = 1;
    run.inferred.emplace_back("nodes");
    return;
  }
  const auto lacks_host = [](const Device& device) { return device.host.empty(); };
  if (!hosts.empty() && std::ranges::any_of(run.devices, lacks_host)) return;
  std::set<int> listed;
  for (const Device& device : run.devices) listed.insert(device.rank);
  // The first tests ran in one process and named no host; each separate copy is one process too.
  if (hosts.empty() || listed.size() < run.devices.size()) {
    run.nodes = 1;
  } else if (std::cmp_equal(run.devices.size(), *run.ranks)) {
    run.nodes = static_cast<int>(hosts.size()) * hosts_with_first_name(run);
    if (hosts_with_first_name(run) > 1) run.inferred.emplace_back("nodes");
  } else if (hosts.size() == 1 && run.devices.back().index == *run.ranks - 1) {
    run.nodes = 1;
    run.inferred.emplace_back("nodes");
  } else if (hosts.size() > 1) {
    // A trimmed list: the ranks per node are one more than the highest device index.
    const int per_node = std::ranges::max(run.devices, {}, &Device::index).index.value_or(0) + 1;
    if (per_node < 2 || per_node > *run.ranks / 2 || *run.ranks % per_node != 0) return;
    run.nodes = *run.ranks / per_node;
    run.inferred.emplace_back("nodes");
  }
}

void derive_busbw(RunDraft& draft) {
  Run& run = draft.run;
  if (!run.collective || !run.ranks) return;
  const double factor =
      traits(*run.collective).bus_factor(*run.ranks) * (draft.sizes_are_per_rank ? *run.ranks : 1);
  for (Point& point : run.points) {
    if (!point.busbw_gbs) point.busbw_gbs = point.algbw_gbs * factor;
    if (tool_of(run) != Tool::table || point.time_us > 0 || !(factor > 0)) continue;
    point.algbw_gbs = *point.busbw_gbs / factor;
    point.time_us = static_cast<double>(point.bytes) / point.algbw_gbs / 1e3;
  }
}

}  // namespace

Run infer_run(RunDraft& draft, const RunDefaults& defaults) {
  Run& run = draft.run;
  if (draft.is_from_own_result && !run.tool) return std::move(run);
  if (const auto type = find_datatype(run.datatype.value_or(""))) run.datatype = name_of(*type);
  if (!run.ranks) run.ranks = draft.listed_ranks;
  for (const auto& debug : draft.debug) debug->describe(run);
  if (!run.points.empty()) infer_from_rows(draft, defaults);
  if (!run.ranks) run.ranks = defaults.ranks;
  count_nodes(run, draft.ranks_per_process);
  if (defaults.nodes && (!run.nodes || std::erase(run.inferred, "nodes") > 0)) run.nodes = defaults.nodes;
  for (const auto& debug : draft.debug) debug->attribute(run);
  derive_busbw(draft);
  const bool on_gpus = is_from_nccl_tests(run) || tool_of(run) == Tool::mscclpp_test ||
                       tool_of(run) == Tool::tp_latency || tool_of(run) == Tool::debug_log ||
                       tool_of(run) == Tool::table;
  if (!run.medium && on_gpus) run.medium = lists_one_gpu(run) ? Medium::shared_gpu : Medium::gpus;
  return std::move(run);
}

}  // namespace commroof::readers
