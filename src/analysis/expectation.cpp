#include "analysis/expectation.hpp"

#include <algorithm>
#include <utility>

#include "analysis/link_budget.hpp"
#include "analysis/summary.hpp"
#include "result/datatype.hpp"
#include "util/regex.hpp"
#include "util/text.hpp"

namespace commroof::analysis {
namespace {

/// Where a figure is only a hint, a fault begins under this share of it.
constexpr double kFaultShareOfHint = 0.55;

using ExpectationOrReason = std::variant<Expectation, MissingFact>;

double peak_busbw(const Run& run) {
  const auto peak = summarize(run).peak;
  return peak ? peak->busbw_gbs.value_or(0) : 0;
}

/// NCCL's search takes its figure from a short list of steps, and healthy machines reach from half of it to
/// three times as much. So it can show that a peak is far too low, but never that one is normal.
std::optional<Expectation> far_below_ring_search(const Run& run, double fault_share) {
  constexpr double kSlowestRealLink = 1;
  const Clue* const clue = ring_search_figure(run);
  if (clue == nullptr || clue->value < kSlowestRealLink ||
      peak_busbw(run) >= fault_share * clue->value.value())
    return std::nullopt;
  return Expectation{*clue->value,
                     "a rough figure from NCCL's search for rings, " + describe_source(clue->quote.source),
                     fault_share};
}

bool setting_allows_nvls(const Setting& setting) {
  const std::string value = uppercase(setting.value);
  if (setting.name == "NCCL_NVLS_ENABLE") return value != "0";
  if (setting.name == "NCCL_PROTO")
    return value.empty() || contains(value, "SIMPLE") != value.starts_with('^');
  return setting.name != "NCCL_ALGO" || value.empty() || contains(value, "NVLS") != value.starts_with('^');
}

/// This goes by the operation, the settings and the version, so it also holds if NCCL fell back to a Ring.
bool should_use_nvls(const Run& run) {
  static const Regex kBeforeNvls(R"(^2\.(\d|1[0-6])\.)");
  const Datatype type = find_datatype(run.datatype.value_or("")).value_or(Datatype::float32);
  const std::string reduction = run.reduction.value_or("sum");
  const bool has_min_and_max = type != Datatype::float32 && type != Datatype::float64;
  const bool switch_can_reduce =
      size_of(type) > 1 &&
      (reduction == "sum" || (has_min_and_max && (reduction == "min" || reduction == "max")));
  return run.collective == Collective::all_reduce && switch_can_reduce &&
         !kBeforeNvls.matches(run.library.version.value_or("")) &&
         std::ranges::all_of(run.settings, setting_allows_nvls);
}

/// Two or three GPUs do not fill their links. The shares are those of NVIDIA's measurements in aiconfigurator
/// on A100, H100, H200 and B200, with three GPUs put halfway.
double share_of_few_ranks(const Run& run) {
  const double of_two = run.collective == Collective::all_reduce ? 0.86 : 0.66;
  if (run.ranks == 2) return of_two;
  return run.ranks == 3 ? (1 + of_two) / 2 : 1;
}

Expectation with_nvls(const Run& run, const hardware::GpuSpec& gpu, const Expectation& with_rings) {
  // Without NVLS these GPUs reach 83% of the figure, which users measured and no maintainer has confirmed.
  constexpr double kFaultShareOfUsersFigure = 0.7;
  // The traffic on the links is the same at any rank count.
  const auto busbw_per_link = [](double ranks) { return (ranks - 1) / (ranks + 1); };
  const int ranks = std::min(run.ranks.value_or(8), 8);
  return {gpu.nvls_busbw.gbs * busbw_per_link(ranks) / busbw_per_link(8),
          fmt::format("with NVLS{}; {}",
                      ranks == 8 ? "" : fmt::format(", scaled from {:g} on 8 GPUs", gpu.nvls_busbw.gbs),
                      gpu.nvls_busbw.source),
          gpu.ring_busbw.gbs > 0 ? kNormalShare : kFaultShareOfUsersFigure, with_rings.busbw_gbs};
}

Expectation over_nvlink(const Result& result, const Run& run, const hardware::LinkBudget& budget) {
  Expectation expected{budget.attainable_gbs, "about 80% of the line rate, as in NCCL's model",
                       run.given_link ? kNormalShare : kFaultShareOfHint};
  const hardware::GpuSpec* const spec = gpu_spec(result, run);
  const bool has_all_links =
      spec != nullptr && spec->nvlinks > 0 && budget.line_gbs == spec->link()->line_gbs;
  if (has_all_links && spec->ring_busbw.gbs > 0) expected = {spec->ring_busbw.gbs, spec->ring_busbw.source};
  // NVLS is no faster than a Ring on up to four GPUs, and NCCL uses it there only when it is told to.
  const Setting* const algo = find_setting(run, "NCCL_ALGO");
  const auto peak = summarize(run).peak;
  const bool is_forced = (algo != nullptr && uppercase(algo->value) == "NVLS") ||
                         (peak && algorithm_of(peak->choice) == AlgorithmKind::nvls);
  if (has_all_links && spec->nvls_busbw.gbs > 0 && should_use_nvls(run) && (run.ranks > 4 || is_forced)) {
    expected = with_nvls(run, *spec, expected);
  } else if (const double share = share_of_few_ranks(run); share < 1) {
    expected.busbw_gbs *= share;
    expected.source +=
        fmt::format(", of which {} GPUs reach {}", run.ranks.value_or(2), format_percent(share));
  }
  expected.source += fmt::format("; {}, {}", budget.links, budget.basis);
  // Sends and receives that fill the links are healthy; those that do not may be too.
  if (traits(run.collective.value()).point_to_point) expected.fault_share = 0;
  // A board with four GPUs has no switch, and gives each peer a third of the links.
  if (budget.assumed && run.ranks < 4) expected.fault_share *= (run.ranks.value_or(2) - 1) / 3.0;
  return expected;
}

/// Names the NICs that would give this peak, so that the user may recognise theirs.
std::string matching_nics(const Run& run) {
  const auto peak = summarize(run).peak;
  Strings matches;
  for (const int gigabits : {100, 200, 400}) {
    for (const int count : {1, 2, 4, 8}) {
      const double share =
          peak ? peak->busbw_gbs.value_or(0) / hardware::network_budget(count, gigabits).attainable_gbs : 0;
      if (share > 0.9 && share < 1.06 && count <= ranks_per_node(run).value_or(8))
        matches.push_back(fmt::format("{}x{}", count, gigabits));
    }
  }
  return matches.empty() ? ""
                         : fmt::format(" Healthy NICs of {} would give this peak.", join(matches, " or "));
}

/// A Tree's peak can be high enough for a Ring while the NICs carry far less than they should.
bool hides_slow_nics(const Run& run, const hardware::LinkBudget& nics, const Expectation& with_rings) {
  // Over NICs at half of their rate, a Tree reaches the healthy figure of a Ring. This adds some margin.
  constexpr double kBeyondHalfRate = 1.1;
  const Summary summary = summarize(run);
  const AlgorithmKind algorithm = summary.peak ? algorithm_of(summary.peak->choice) : AlgorithmKind::unknown;
  if (run.nodes != 2 || (algorithm != AlgorithmKind::tree && algorithm != AlgorithmKind::nvls_tree))
    return false;
  const double share = summary.peak->busbw_gbs.value_or(0) / with_rings.busbw_gbs;
  return share >= kNormalShare && share < kBeyondHalfRate &&
         summary.peak_link_gbs.value_or(nics.attainable_gbs) < kNormalShare * nics.attainable_gbs;
}

/// NCCL knows the PCIe paths and the ports' real rates, so where its figure is far from ours, ours is in
/// doubt.
std::optional<MissingFact> doubt_about_nics(const Result& result, const Run& run,
                                            const Expectation& expected) {
  constexpr double kFar = 0.7;
  const Clue* const clue = ring_search_figure(run);
  const double of_nccl = clue != nullptr ? clue->value.value_or(0) : 0;
  const double peak = peak_busbw(run);
  const auto nics = fabric_nics(result, run);
  const bool found_all_nics =
      run.nics.empty() || !nics || std::cmp_greater_equal(run.nics.size(), nics->count);
  const bool path_is_slower = of_nccl > 0 && of_nccl < kFar * expected.busbw_gbs && found_all_nics &&
                              peak >= kNormalShare * of_nccl && peak < kNormalShare * expected.busbw_gbs;
  const bool ports_are_faster = expected.busbw_gbs < kFar * of_nccl && peak < kNormalShare * of_nccl &&
                                peak >= kNormalShare * expected.busbw_gbs;
  if (!path_is_slower && !ports_are_faster) return std::nullopt;
  return MissingFact{fmt::format("the NICs' rates allow {}, but NCCL estimates {} for its path to them ({})",
                                 format_bandwidth(expected.busbw_gbs), format_bandwidth(of_nccl),
                                 describe_source(clue->quote.source)),
                     "Check each port's rate with ibstat, and the PCIe links of the GPUs and NICs with "
                     "lspci. A bond counts with all of its ports in --nics."};
}

ExpectationOrReason against_nics(const Result& result, const Run& run, const hardware::LinkBudget& nics) {
  constexpr double kNearlyAsFastAsNics = 0.95;
  Expectation expected{nics.attainable_gbs,
                       fmt::format("NCCL's maintainers, NVIDIA/nccl-tests issues 119 and 290; {}, {}",
                                   nics.links, nics.basis)};
  const int gpus = ranks_per_node(run).value_or(1);
  if (const auto pcie = gpu_pcie_budget(result, run);
      pcie && gpus * pcie->attainable_gbs < kNearlyAsFastAsNics * expected.busbw_gbs) {
    expected = {gpus * pcie->attainable_gbs,
                fmt::format("each GPU's {} link, which is slower than {}", pcie->links, nics.links)};
  }
  // NIC rates add up only as far as the links between a node's GPUs carry them.
  const auto inside = gpus > 1 ? gpu_link_budget(result, run) : std::nullopt;
  if (inside && inside->attainable_gbs < kNearlyAsFastAsNics * expected.busbw_gbs) {
    return Expectation{inside->attainable_gbs,
                       fmt::format("the links inside a node, which are slower than the NICs; {}, {}",
                                   inside->links, inside->basis),
                       kFaultShareOfHint};
  }
  if (hides_slow_nics(run, nics, expected)) {
    return MissingFact{
        "on two nodes a Tree sends only half as much as a Ring, and would reach this peak over slower NICs "
        "too",
        "Run again with NCCL_ALGO=Ring, or use commroof run --pairs."};
  }
  if (auto doubt = doubt_about_nics(result, run, expected)) return *doubt;
  return expected;
}

ExpectationOrReason over_network(const Result& result, const Run& run) {
  if (spans_racks(result, run)) {
    return MissingFact{"there is no healthy figure for a job that spans several NVLink domains",
                       "Test each rack alone, or compare this run with one on racks that you trust."};
  }
  if (const auto nics = link_budget(result, run)) return against_nics(result, run, *nics);
  if (const auto figure = far_below_ring_search(run, kNormalShare)) return *figure;
  return MissingFact{"the NIC speed is unknown, and it sets the limit between nodes",
                     "Pass the NICs of one node, for example as --nics 8x400." + matching_nics(run)};
}

/// Trays that were only assumed to share a rack may not, if their NICs would give the same peak.
bool may_have_used_nics(const Run& run) {
  const auto nics = hardware::parse_nics(run.given_nics.value_or(""));
  return nics && hosts_of(run).size() > 1 && std::ranges::count(run.inferred, "nodes") > 0 &&
         peak_busbw(run) <= 2 * hardware::network_budget(nics->count, nics->gigabits).line_gbs;
}

ExpectationOrReason within_one_node(const Result& result, const Run& run,
                                    const std::optional<hardware::LinkBudget>& budget) {
  constexpr double kFarBelowOverPcie = 0.5;
  const bool has_nvlink = find_clue(run.clues, Clue::Kind::nvlink_seen) != nullptr;
  if (const auto figure = far_below_ring_search(run, has_nvlink ? kNormalShare : kFarBelowOverPcie))
    return *figure;
  if (budget && peak_busbw(run) > budget->line_gbs) {
    return MissingFact{"the peak is more than PCIe can carry, so other links join these GPUs",
                       "Name them with --link, as in --link nvlink4x12 for a bridge of 12 links."};
  }
  if (budget) {
    return MissingFact{"over PCIe the CPU and its memory set the limit, and healthy machines differ widely",
                       "Compare this run with one on a machine of the same kind, using commroof compare."};
  }
  if (uses_amd_gpus(result, run)) {
    return MissingFact{"the links between the GPUs are unknown",
                       "Give one GPU's line rate in GB/s, in one direction, with --link."};
  }
  if (std::ranges::any_of(result.topologies, &Topology::shows_links)) {
    return MissingFact{"the topology does not give the rate of the links between the GPUs",
                       "Name them with --link, as in --link pcie4 or --link nvlink3x4."};
  }
  return MissingFact{"the links between the GPUs are unknown",
                     "Add the output of nvidia-smi topo -m and nvidia-smi nvlink --status, or pass --link."};
}

std::optional<MissingFact> missing_basics(const Run& run) {
  if (family_of(run.library) == LibraryFamily::own_kernel)
    return MissingFact{"there is no healthy figure for commroof's kernel",
                       "Measure NCCL to judge the hardware."};
  if (run.medium != Medium::gpus || family_of(run.library) == LibraryFamily::mscclpp ||
      tool_of(run) == Tool::tp_latency) {
    return MissingFact{fmt::format("the healthy figures are for NCCL's bandwidth tests, not for {}",
                                   run.tool.value_or("this tool"))};
  }
  if (!run.collective) return MissingFact{"the collective is unknown", "Name it with --collective."};
  if (!run.ranks) return MissingFact{"the number of ranks is unknown", "Give it with --ranks."};
  if (label_value(run, "algo") || label_value(run, "proto"))
    return MissingFact{"there is no healthy figure for a pinned algorithm or protocol"};
  if (!run.nodes)
    return MissingFact{"the number of nodes is unknown",
                       "Give it with --nodes, or keep the device list in the log."};
  if (run.nodes == 1 && may_have_used_nics(run)) {
    return MissingFact{
        "the peak is what the NICs would give, although NVLink should join the hosts of one rack",
        "If the hosts are in different racks, give their number with --nodes. If not, check that NCCL's log "
        "says MNNVL 1, which needs the IMEX service."};
  }
  return std::nullopt;
}

}  // namespace

const Clue* ring_search_figure(const Run& run) {
  constexpr double kPlaceholder = 0.1;
  const Clue* const clue = find_clue(run.clues, Clue::Kind::ring_estimate);
  return clue != nullptr && clue->value > kPlaceholder ? clue : nullptr;
}

bool can_use_nvls(const Result& result, const Run& run, const hardware::LinkBudget& budget) {
  // From NVLink 4 on, whose encoding adds a sixteenth. A rate given by hand does not tell.
  const bool is_recent =
      budget.kind == hardware::LinkBudget::Kind::other ||
      (budget.kind == hardware::LinkBudget::Kind::nvlink && budget.signalling_gbs > budget.line_gbs * 1.05);
  return is_recent && run.collective == Collective::all_reduce && !uses_amd_gpus(result, run);
}

std::variant<Expectation, MissingFact> expect(const Result& result, const Run& run) {
  if (const auto missing = missing_basics(run)) return *missing;
  const auto budget = link_budget(result, run);
  if (run.nodes == 1 && budget && budget->kind != hardware::LinkBudget::Kind::pcie)
    return over_nvlink(result, run, *budget);
  if (traits(*run.collective).point_to_point) {
    return MissingFact{"no healthy figure is published for collectives made of sends and receives",
                       "Run all_reduce to judge the hardware."};
  }
  return run.nodes > 1 ? over_network(result, run) : within_one_node(result, run, budget);
}

}  // namespace commroof::analysis
