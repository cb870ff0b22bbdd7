#include "analysis/expectation.hpp"

#include <algorithm>
#include <utility>

#include "analysis/link_budget.hpp"
#include "analysis/summary.hpp"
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
  if (clue == nullptr || clue->value < kSlowestRealLink || traits(run.collective.value()).point_to_point ||
      peak_busbw(run) >= fault_share * clue->value.value())
    return std::nullopt;
  return Expectation{*clue->value,
                     "a rough figure from NCCL's search for rings, " + describe_source(clue->quote.source),
                     fault_share};
}

Bytes largest_size(const Run& run) {
  const std::vector<Point> curve = curve_of(run);
  return curve.empty() ? healthy::kPeakSize : curve.back().bytes;
}

double healthy_busbw(const healthy::Setup& setup, Bytes bytes) {
  return busbw_gbs(setup, bytes, healthy_time(setup, bytes).time_us);
}

/// Between nodes this is never more than a Ring gives, since a Tree's figure depends on how NCCL is tuned.
Expectation by_the_model(const Run& run, const healthy::Setup& setup, const std::string& hardware) {
  constexpr Bytes kEndless = kGiB * kGiB;
  healthy::Setup ring = setup;
  ring.uses_ring_only = true;
  const auto figure_at = [&](Bytes bytes) {
    const double gbs = healthy_busbw(setup, bytes);
    return setup.nodes > 1 ? std::min(gbs, healthy_busbw(ring, kEndless)) : gbs;
  };
  const Bytes largest = largest_size(run);
  Expectation expected{figure_at(largest), fmt::format("at {} over {}", format_size(largest), hardware)};
  expected.share_of_peak = std::min(expected.busbw_gbs / figure_at(healthy::kPeakSize), 1.0);
  if (expected.share_of_peak < kLevelledOff) {
    // Healthy machines differ more at such sizes.
    expected.fault_share = std::min(kNormalShare, 1 / healthy_time(setup, largest).fault_factor());
  }
  if (expected.busbw_gbs < healthy_busbw(setup, largest))
    expected.source = "for NCCL's Ring " + expected.source;
  if (setup.nodes == 1 && setup.has_nvls && healthy_busbw(ring, largest) < expected.busbw_gbs) {
    expected.without_nvls_gbs = healthy_busbw(ring, largest);
    expected.source = "with NVLS " + expected.source;
  }
  return expected;
}

void add_doubt(Expectation& expected, double fault_share, MissingFact doubt) {
  if (fault_share >= expected.fault_share) return;
  expected.fault_share = fault_share;
  expected.doubt = std::move(doubt);
}

std::string describe_links(const hardware::LinkBudget& budget) {
  return fmt::format("{}; {}", budget.links, budget.basis);
}

bool fits_half_of_pcie(const Run& run, const hardware::LinkBudget& links) {
  return links.kind == hardware::LinkBudget::Kind::pcie && peak_busbw(run) <= links.line_gbs / 2;
}

/// The links of a board with four GPUs and no switch, if the run may be from one and its peak is that of one.
std::optional<hardware::LinkBudget> matching_small_board(const Run& run, const hardware::GpuSpec& gpu,
                                                         healthy::Setup setup) {
  const auto is_beyond_board = [&](const Device& device) { return device.index >= gpu.small_board_gpus; };
  if (setup.ranks >= gpu.small_board_gpus || std::ranges::any_of(run.devices, is_beyond_board))
    return std::nullopt;
  const hardware::LinkBudget links = gpu.link_in_mesh(setup.ranks, gpu.small_board_gpus);
  setup.link_gbs = links.line_gbs;
  const double share = peak_busbw(run) / healthy_busbw(setup, largest_size(run));
  return share > 0.85 && share < 1.1 ? std::optional(links) : std::nullopt;
}

Expectation over_gpu_links(const Result& result, const Run& run, const healthy::Setup& setup,
                           const hardware::LinkBudget& budget) {
  constexpr double kFaultShareOfAlltoall = 0.65;
  Expectation expected = by_the_model(run, setup, describe_links(budget));
  const hardware::GpuSpec* const gpu = gpu_spec(result, run);
  const char* const show_topology = "Add the output of nvidia-smi topo -m, or give the links with --link.";
  if (budget.assumed && (gpu == nullptr || gpu->has_optional_nvlinks)) {
    add_doubt(expected, kFaultShareOfHint * std::min((setup.ranks - 1) / 3.0, 1.0),
              {"the peak is below a figure that assumes how these GPUs are connected", show_topology});
  }
  if (const auto board =
          budget.assumed && gpu != nullptr ? matching_small_board(run, *gpu, setup) : std::nullopt) {
    add_doubt(
        expected, 0,
        {fmt::format("this peak is too low for GPUs with NVSwitch, but healthy on a board of {} GPUs, which "
                     "has no switch and joins these ranks with {}",
                     gpu->small_board_gpus, board->links),
         show_topology});
  }
  if (setup.collective == Collective::alltoall) {
    add_doubt(expected, kFaultShareOfAlltoall,
              {"the speed of an all-to-all depends much on the version of NCCL",
               "Run all_reduce to judge the hardware."});
  }
  return expected;
}

/// Names the NICs that would give this peak, so that the user may recognise theirs.
std::string matching_nics(const Run& run) {
  if (traits(run.collective.value()).point_to_point) return "";
  const double peak = peak_busbw(run);
  Strings matches;
  for (const int gigabits : {100, 200, 400}) {
    for (const int count : {1, 2, 4, 8}) {
      const double share = peak / hardware::network_budget(count, gigabits).attainable_gbs;
      if (share > 0.9 && share < 1.06 && count <= ranks_per_node(run).value_or(8))
        matches.push_back(fmt::format("{}x{}", count, gigabits));
    }
  }
  if (matches.empty()) return "";
  const bool may_be_tree = run.nodes == 2 && run.collective == Collective::all_reduce;
  return fmt::format(" Healthy NICs of {} would give this peak{}.", join(matches, " or "),
                     may_be_tree ? " with Ring. With Tree, NICs half as fast would" : "");
}

/// A Tree's peak can be high enough for a Ring while the NICs carry far less than they should.
bool hides_slow_nics(const Run& run, const healthy::Setup& setup, const hardware::LinkBudget& nics,
                     const Expectation& with_rings) {
  // Over NICs at half of their rate, a Tree reaches the healthy figure of a Ring. This adds some margin.
  constexpr double kBeyondHalfRate = 1.1;
  constexpr double kClearlyFaster = 1.25;
  const Summary summary = summarize(run);
  if (run.nodes != 2 || !summary.peak) return false;
  const AlgorithmKind algorithm = algorithm_of(summary.peak->choice);
  // Where no log names the algorithm, NCCL is taken to have chosen a Tree over NVLS if that is far faster.
  const bool is_tree =
      algorithm == AlgorithmKind::unknown
          ? setup.has_nvls && healthy_busbw(setup, largest_size(run)) > kClearlyFaster * with_rings.busbw_gbs
          : algorithm == AlgorithmKind::tree || algorithm == AlgorithmKind::nvls_tree;
  const double share = summary.peak->busbw_gbs.value_or(0) / with_rings.busbw_gbs;
  return is_tree && share >= kNormalShare && share < kBeyondHalfRate &&
         summary.peak_link_gbs.value_or(0) < kNormalShare * nics.attainable_gbs;
}

/// NCCL knows the PCIe paths and the ports' real rates, so where its figure is far from ours, ours is in
/// doubt.
std::optional<MissingFact> doubt_about_nics(const Result& result, const Run& run,
                                            const Expectation& expected) {
  constexpr double kFar = 0.7;
  // That figure is a Ring's peak, so it says nothing about sends or about a short sweep.
  const bool is_comparable = expected.share_of_peak > kFar && !traits(run.collective.value()).point_to_point;
  const Clue* const clue = is_comparable ? ring_search_figure(run) : nullptr;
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

ExpectationOrReason against_nics(const Result& result, const Run& run, const healthy::Setup& setup,
                                 const hardware::LinkBudget& nics) {
  constexpr double kNearlyAsFastAsNics = 0.95;
  // NIC rates add up only as far as the links between a node's GPUs carry them.
  const auto inside = setup.ranks > setup.nodes ? gpu_link_budget(result, run) : std::nullopt;
  if (inside && inside->attainable_gbs < kNearlyAsFastAsNics * setup.nic_gbs) {
    Expectation expected = by_the_model(
        run, setup, "the links inside a node, which are slower than the NICs: " + describe_links(*inside));
    add_doubt(expected, kFaultShareOfHint,
              {"the links inside a node set the limit, and healthy machines differ in how well they use them",
               "Measure one node alone, and compare the two."});
    expected.may_hide_a_fault = fits_half_of_pcie(run, *inside);
    return expected;
  }
  const auto pcie = gpu_pcie_budget(result, run);
  Expectation expected =
      by_the_model(run, setup,
                   pcie && setup.nic_gbs < kNearlyAsFastAsNics * nics.attainable_gbs
                       ? fmt::format("each GPU's {} link, which is slower than {}", pcie->links, nics.links)
                       : describe_links(nics));
  if (hides_slow_nics(run, setup, nics, expected)) {
    return MissingFact{
        "on two nodes a Tree sends only half as much as a Ring, and would reach this peak over slower NICs "
        "too",
        "Run again with NCCL_ALGO=Ring and keep the command above the table, or use commroof run --pairs."};
  }
  if (auto doubt = doubt_about_nics(result, run, expected)) return *doubt;
  return expected;
}

ExpectationOrReason over_network(const Result& result, const Run& run, const healthy::Setup& setup) {
  if (spans_racks(result, run)) {
    return MissingFact{"there is no healthy figure for a job that spans several NVLink domains",
                       "Test each rack alone, or compare this run with one on racks that you trust."};
  }
  if (const auto nics = link_budget(result, run)) return against_nics(result, run, setup, *nics);
  if (const auto figure = far_below_ring_search(run, kNormalShare)) return *figure;
  return MissingFact{
      "the NIC speed is unknown, and it sets the limit between nodes",
      "Pass the NICs of one node, for example as --nics 8x400." +
          (run.ranks <= hardware::gpus_per_rack(gpu_name(result, run).value_or("")) && run.transports.empty()
               ? " If NVLink joins these hosts, they are one node to NCCL: pass --nodes 1."
               : matching_nics(run))};
}

/// Trays that were only assumed to share a rack may not, if their NICs would give the same peak.
bool may_have_used_nics(const Run& run) {
  const auto nics = hardware::parse_nics(run.given_nics.value_or(""));
  return nics && hosts_of(run).size() > 1 && std::ranges::count(run.inferred, "nodes") > 0 &&
         peak_busbw(run) <= 2 * hardware::network_budget(nics->count, nics->gigabits).line_gbs;
}

ExpectationOrReason within_one_node(const Result& result, const Run& run, const healthy::Setup& setup) {
  constexpr double kFarBelowOverPcie = 0.5;
  const auto budget = link_budget(result, run);
  if (budget && budget->kind != hardware::LinkBudget::Kind::pcie)
    return over_gpu_links(result, run, setup, *budget);
  const bool has_nvlink = find_clue(run.clues, Clue::Kind::nvlink_seen) != nullptr;
  if (const auto figure = far_below_ring_search(run, has_nvlink ? kNormalShare : kFarBelowOverPcie))
    return *figure;
  if (budget && peak_busbw(run) > budget->line_gbs) {
    return MissingFact{"the peak is more than PCIe can carry, so other links join these GPUs",
                       "Name them with --link, as in --link nvlink4x12 for a bridge of 12 links."};
  }
  if (budget) {
    Expectation expected = by_the_model(run, setup, describe_links(*budget));
    add_doubt(
        expected, 0,
        {"it is below that of most PCIe machines, but over PCIe the CPU and its memory set the limit, and "
         "healthy machines differ by ten times",
         "Compare this run with one on a machine of the same kind, using commroof compare. "
         "p2pBandwidthLatencyTest shows whether the links themselves are slow."});
    expected.may_hide_a_fault = fits_half_of_pcie(run, *budget);
    return expected;
  }
  if (uses_amd_gpus(result, run)) {
    return MissingFact{
        "the links between the GPUs are unknown",
        "Name the GPU with --gpu, or give its line rate in GB/s, in one direction, with --link."};
  }
  if (std::ranges::any_of(result.topologies, &Topology::shows_links)) {
    return MissingFact{"the topology does not give the rate of the links between the GPUs",
                       "Name them with --link, as in --link pcie4 or --link nvlink3x4."};
  }
  return MissingFact{"the links between the GPUs are unknown",
                     "Name the GPU with --gpu, add the output of nvidia-smi topo -m and nvidia-smi nvlink "
                     "--status, or pass --link."};
}

}  // namespace

const Clue* ring_search_figure(const Run& run) {
  constexpr double kPlaceholder = 0.1;
  const Clue* const clue = find_clue(run.clues, Clue::Kind::ring_estimate);
  return clue != nullptr && clue->value > kPlaceholder ? clue : nullptr;
}

bool can_use_nvls(const Result& result, const Run& run, const hardware::LinkBudget& budget) {
  // A rate given by hand does not tell the generation.
  const bool is_recent = budget.kind == hardware::LinkBudget::Kind::other || budget.nvlink_generation >= 4;
  return is_recent && run.collective == Collective::all_reduce && !uses_amd_gpus(result, run);
}

std::variant<Expectation, MissingFact> expect(const Result& result, const Run& run,
                                              const std::optional<RunModel>& model) {
  if (!model) return why_no_model(run).value_or(MissingFact{"the run does not cross any link that is known"});
  const healthy::Setup& setup = model->setup;
  if (setup.nodes == 1 && may_have_used_nics(run)) {
    return MissingFact{
        "the peak is what the NICs would give, although NVLink should join the hosts of one rack",
        "If the hosts are in different racks, give their number with --nodes. If not, check that NCCL's log "
        "says MNNVL 1, which needs the IMEX service."};
  }
  ExpectationOrReason found =
      setup.nodes > 1 ? over_network(result, run, setup) : within_one_node(result, run, setup);
  const bool fills_all_links = !traits(setup.collective).point_to_point ||
                               (setup.collective == Collective::alltoall && setup.nodes == 1);
  if (auto* const expected = std::get_if<Expectation>(&found); expected != nullptr && !fills_all_links) {
    add_doubt(*expected, 0,
              {"sends and receives may use only some of the links, so their low peak is no sign of a fault",
               "Run all_reduce to judge the hardware."});
  }
  return found;
}

}  // namespace commroof::analysis
