#include "analysis/expectation.hpp"

#include "analysis/budget.hpp"
#include "analysis/summary.hpp"
#include "core/text.hpp"

namespace commroof::analysis {
namespace {

constexpr double kHintShare = 0.55;

std::optional<Expectation> ring_estimate(const Run& run) {
  const Clue* const clue = find_clue(run.clues, Clue::Kind::ring_estimate);
  if (clue == nullptr || !(clue->value > 0)) return std::nullopt;
  return Expectation{*clue->value,
                     "NCCL's own estimate for its rings, " + describe_source(clue->quote.source)};
}

Expectation over_nvlink(const Result& result, const Run& run, const LinkBudget& budget) {
  Expectation expected{
      budget.attainable_gbs,
      textf("about 80% of the line rate, as in NCCL's model; {}, {}", budget.links, budget.basis),
      run.given_link ? kNormalShare : kHintShare};
  const KnownGpu* const known = find_known_gpu(gpu_name(result, run).value_or(""));
  const bool has_all_links =
      known != nullptr &&
      budget.line_gbs == nvlink_budget(known->nvlinks, known->nvlink_signalling_gbs).line_gbs;
  if (has_all_links && known->healthy_gbs > 0) {
    expected = {known->healthy_gbs, textf("{}; {}, {}", known->healthy_source, budget.links, budget.basis)};
    const auto peak = summarize(run).peak;
    constexpr double kEightHoppersWithNvls = 480;
    const bool used_switch = peak && (peak->choice.algorithm ? peak->choice.algorithm == "NVLS"
                                                             : peak->busbw_gbs > budget.line_gbs);
    if (used_switch && run.collective == Collective::all_reduce && known->nvlinks == 18) {
      // The traffic on the links is the same at any rank count.
      const double ranks = run.ranks.value_or(8);
      expected.busbw_gbs = kEightHoppersWithNvls * (9.0 / 14) * 2 * (ranks - 1) / (ranks + 1);
      expected.source = textf("NVLS, scaled from 480 on 8 GPUs; {}", expected.source);
    }
  }
  const bool is_ring_figure = !expected.source.starts_with("NVLS");
  if (is_ring_figure && can_use_nvls(run, budget) && run.ranks > 4)
    expected.source += "; this is Ring's figure, and NVLS gives up to 30% more";
  // Sends and receives that fill the links are healthy; those that do not may be too.
  if (traits(run.collective.value()).point_to_point) expected.fault_share = 0;
  // A board with four GPUs has no switch, and gives each peer a third of the links.
  if (budget.assumed && run.ranks < 4) expected.fault_share *= (run.ranks.value_or(2) - 1) / 3.0;
  return expected;
}

/// The NICs that would give this rate, as a question back to the user.
std::string matching_nics(const Run& run) {
  const auto peak = summarize(run).peak;
  Strings matches;
  for (const int gigabits : {100, 200, 400}) {
    for (const int count : {1, 2, 4, 8}) {
      const double share =
          peak ? peak->busbw_gbs.value_or(0) / network_budget(count, gigabits).attainable_gbs : 0;
      if (share > 0.9 && share < 1.06 && count <= ranks_per_node(run).value_or(8))
        matches.push_back(textf("{}x{}", count, gigabits));
    }
  }
  return matches.empty() ? "" : textf(" The peak is what healthy NICs of {} give.", join(matches, " or "));
}

/// A peak that is high enough for a Ring, while the NICs carry far less than they should.
bool hides_slow_nics(const Run& run, const LinkBudget& nics, const Expectation& of_rings) {
  // Twice the busbw that NICs at half of their rate would give a Ring, and some margin.
  constexpr double kBeyondHalfRate = 1.1;
  const Summary summary = summarize(run);
  if (run.nodes != 2 || !summary.peak || !contains(summary.peak->choice.algorithm.value_or(""), "TREE"))
    return false;
  const double share = summary.peak->busbw_gbs.value_or(0) / of_rings.busbw_gbs;
  return share >= kNormalShare && share < kBeyondHalfRate &&
         summary.peak_link_gbs.value_or(nics.attainable_gbs) < kNormalShare * nics.attainable_gbs;
}

std::variant<Expectation, MissingFact> over_network(const Result& result, const Run& run) {
  if (const auto nics = link_budget(result, run)) {
    Expectation expected{
        nics->attainable_gbs,
        textf("NCCL's maintainers, NVIDIA/nccl-tests issues 119 and 290; {}, {}", nics->links, nics->basis)};
    // NIC rates add up only as far as the links between a node's GPUs carry them.
    const auto inside = ranks_per_node(run) > 1 ? gpu_link_budget(result, run) : std::nullopt;
    constexpr double kAsFast = 0.95;
    if (inside && inside->attainable_gbs < kAsFast * expected.busbw_gbs) {
      expected = {inside->attainable_gbs,
                  textf("the links inside a node, which are slower than the NICs; {}, {}", inside->links,
                        inside->basis),
                  kHintShare};
    } else if (hides_slow_nics(run, *nics, expected)) {
      return MissingFact{
          "a Ring's peak: on two nodes a Tree sends only half as much, and would reach this one over slower "
          "NICs too",
          "Run again with NCCL_ALGO=Ring, or use commroof run --pairs."};
    }
    return expected;
  }
  if (const auto estimate = ring_estimate(run)) return *estimate;
  return MissingFact{"the NICs of a node: across nodes they set the limit, not NVLink",
                     "Give them with --nics, as in --nics 8x400." + matching_nics(run)};
}

std::optional<MissingFact> missing_basics(const Run& run) {
  if (is_own_kernel(run.library))
    return MissingFact{"a healthy figure for commroof's kernel", "Measure NCCL to judge the hardware."};
  if (run.medium != Medium::gpus || run.library.name == kMscclppName || run.tool == "tp_latency") {
    return MissingFact{textf("a healthy figure for {}: those at hand are for NCCL's bandwidth tests",
                             run.tool.value_or("this tool"))};
  }
  if (!run.collective) return MissingFact{"which collective this is", "Name it with --collective."};
  if (!run.ranks) return MissingFact{"the number of ranks", "Give it with --ranks."};
  if (label_value(run, "algo") || label_value(run, "proto"))
    return MissingFact{"a healthy figure for a pinned algorithm or protocol"};
  if (!run.nodes)
    return MissingFact{"the number of nodes", "Give it with --nodes, or keep the device list in the log."};
  return std::nullopt;
}

}  // namespace

bool can_use_nvls(const Run& run, const LinkBudget& budget) {
  // From NVLink 4 on, whose encoding adds a sixteenth. A rate given by hand does not tell.
  const bool is_recent =
      budget.kind == LinkBudget::Kind::other ||
      (budget.kind == LinkBudget::Kind::nvlink && budget.signalling_gbs > budget.line_gbs * 1.05);
  return is_recent && run.collective == Collective::all_reduce;
}

std::variant<Expectation, MissingFact> expect(const Result& result, const Run& run) {
  if (const auto missing = missing_basics(run)) return *missing;
  const auto budget = link_budget(result, run);
  if (run.nodes == 1 && budget && budget->kind != LinkBudget::Kind::pcie)
    return over_nvlink(result, run, *budget);
  if (traits(*run.collective).point_to_point) {
    return MissingFact{"a published healthy figure for collectives made of sends and receives",
                       "Run all_reduce to judge the hardware."};
  }
  if (run.nodes > 1) return over_network(result, run);
  if (const auto estimate = ring_estimate(run)) return *estimate;
  if (budget) {
    return MissingFact{
        "a healthy figure for this PCIe machine, where the CPU and its memory set the limit",
        "Run again with NCCL_DEBUG=INFO NCCL_DEBUG_SUBSYS=INIT,ENV,GRAPH, which logs NCCL's own estimate."};
  }
  if (run.library.name == "RCCL" || contains(gpu_name(result, run).value_or(""), "AMD")) {
    return MissingFact{"the links between the GPUs",
                       "Give one GPU's line rate in GB/s, in one direction, with --link."};
  }
  if (std::ranges::any_of(result.topologies, &Topology::shows_links)) {
    return MissingFact{"the rate of the links between the GPUs, which the topology does not give",
                       "Name them with --link, as in --link pcie4 or --link nvlink3x4."};
  }
  return MissingFact{"the links between the GPUs",
                     "Add the output of nvidia-smi topo -m and nvidia-smi nvlink --status, or pass --link."};
}

}  // namespace commroof::analysis
