#include "worker/bench_options.hpp"

#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

#include "util/enum_names.hpp"

namespace commroof::worker {
namespace {

bool uses_graphs(const BenchOptions& options) {
  return std::ranges::find(options.launches, Launch::graph) != options.launches.end();
}

void refuse_what_rmsnorm_lacks(const BenchOptions& options) {
  if (options.collectives != std::vector{Collective::all_reduce} ||
      options.reductions != std::vector{Reduction::sum})
    throw InputError("--rmsnorm needs all_reduce with the operator sum.");
  if (!std::ranges::all_of(options.datatypes, has_rmsnorm_kernels))
    throw InputError("--rmsnorm needs -d bfloat16 or -d half.");
  if (options.skipped_elements > 0)
    throw InputError("--rmsnorm needs aligned buffers, so it cannot be used with -u.");
  if (const Bytes smallest = kHiddenMultiple * size_of(Datatype::float16); options.sizes.max < smallest)
    throw InputError(fmt::format("--rmsnorm needs a size of at least {}.", format_size(smallest)));
}

void refuse_contradictions(const BenchOptions& options) {
  if (options.hidden_size > 0) refuse_what_rmsnorm_lacks(options);
  requested_sizes(options.sizes);
  if (std::ranges::find(options.collectives, Collective::alltoallv) != options.collectives.end())
    throw InputError("alltoallv is not supported: commroof reads its logs, but does not measure it.");
  if (options.chain > 0 && options.collectives != std::vector{Collective::all_reduce})
    throw InputError("--chain needs all_reduce, whose output is as large as its input.");
  if ((options.kernel.blocks || options.kernel.crossovers) &&
      options.hardware.backend != backends::BackendKind::kernel)
    throw InputError("--kernel-blocks and --kernel-crossovers need --backend kernel.");
  if (options.placements.size() < kPlacements.size() && !options.json && !options.process.records)
    throw InputError("--placement needs --json, since the table has columns for both.");
  if (options.count_traffic && !options.json && !options.process.records)
    throw InputError("--count-traffic needs --json, since the table has no column for it.");
  const bench::FixedCounts& counts = options.counts;
  const bool shapes_the_loop =
      counts.loop.grouped > 1 || counts.loop.blocking != bench::Blocking::none || counts.times_iterations;
  if (options.adaptive && shapes_the_loop)
    throw InputError("-m, -z and -I need fixed iteration counts, so they cannot be used with --adaptive.");
  if (counts.times_iterations && uses_graphs(options) && counts.loop.iterations >= bench::kMaxGraphEvents)
    throw InputError(fmt::format("-I can time at most {} iterations under a graph. Lower -n.",
                                 bench::kMaxGraphEvents - 1));
  if (options.json_file && (options.collectives.size() > 1 || options.launches.size() > 1))
    throw InputError("-J can hold only one collective in one launch mode. Use --json for more.");
}

std::vector<Call> every_call(const BenchOptions& options, Collective collective, int ranks) {
  const CollectiveTraits& kind = traits(collective);
  if (kind.is_rooted() && options.root >= ranks)
    throw InputError(fmt::format("--root: {} is not among the {}, numbered from 0.", options.root,
                                 counted(ranks, "rank")));
  std::vector<int> roots{kind.is_rooted() ? options.root : 0};
  if (roots.front() == kEveryRoot) {
    roots.resize(static_cast<std::size_t>(ranks));
    std::iota(roots.begin(), roots.end(), 0);
  }
  std::vector<Call> calls;
  for (const Datatype datatype : options.datatypes) {
    for (const Reduction reduction : kind.reduces ? options.reductions : std::vector{Reduction::sum}) {
      for (const int root : roots)
        calls.push_back({collective, datatype, reduction, root, options.hidden_size});
    }
  }
  return calls;
}

}  // namespace

Strings resolve_options(BenchOptions& options) {
  bench::FixedCounts& counts = options.counts;
  if (options.launches.empty())
    options.launches = {counts.graph_launches > 0 ? Launch::graph : Launch::eager};
  counts.graph_launches = std::max(counts.graph_launches, 1);
  for (const Trial& trial : options.trials) options.listed_sizes.push_back({trial.bytes, trial.bytes});
  if (!options.listed_sizes.empty()) {
    const bool exact = options.sizes.exact;
    options.sizes = list_of_sizes(options.listed_sizes);
    options.sizes.exact = exact;
  }
  options.adaptive = options.adaptive || options.chain > 0;
  if (options.chain == 0) options.chain_sizes.reset();
  if (options.chain_sizes) options.chain_sizes->exact = true;
  if (!options.split) options.split = bootstrap::split_from_environment();
  if (const auto minimum = environment_value("NCCL_TESTS_MIN_BW")) {
    options.min_busbw_gbs = parse_real(*minimum);
    if (!options.min_busbw_gbs)
      throw InputError(fmt::format("NCCL_TESTS_MIN_BW: '{}' is not a number.", *minimum));
  }
  Strings ignored;
  if (uses_graphs(options) && counts.loop.blocking != bench::Blocking::none) {
    counts.loop.blocking = bench::Blocking::none;
    ignored.emplace_back("-z is ignored, because a graph cannot wait between its operations.");
  }
  if (options.skipped_iterations > 0 &&
      (!counts.times_iterations || options.skipped_iterations >= counts.loop.iterations)) {
    options.skipped_iterations = 0;
    ignored.emplace_back("-K is ignored, because it needs -I 1 and must be below -n.");
  }
  const backends::BackendKind backend = options.hardware.backend.value_or(backends::BackendKind::nccl);
  if (has_flag(backend, backends::kUsesGpus) && !has_flag(backend, backends::kLoadsNccl)) {
    const std::string why = fmt::format(" is ignored, because --backend {} uses no NCCL.", name_of(backend));
    if (std::exchange(options.registration, {}) != Registration::none) ignored.push_back("-R" + why);
    if (options.hardware.nccl_lib) ignored.push_back("--nccl-lib" + why);
  }
  refuse_contradictions(options);
  return ignored;
}

std::vector<Call> calls_of(const BenchOptions& options, const backends::BackendFactory& factory,
                           const backends::RankLayout& layout, Strings& left_out) {
  int min_ranks = layout.ranks_in(layout.groups.front());
  for (const int group : std::set(layout.groups.begin(), layout.groups.end()))
    min_ranks = std::min(min_ranks, layout.ranks_in(group));
  std::vector<Call> calls;
  for (const Collective collective : options.collectives) {
    const std::size_t before = calls.size();
    Strings reasons;
    for (const Call& call : every_call(options, collective, min_ranks)) {
      if (const auto reason = factory.why_not(call, layout)) {
        add_unique(reasons, *reason);
      } else {
        calls.push_back(call);
      }
    }
    if (calls.size() == before) throw Unsupported(reasons.front() + ".");
    for (const std::string& reason : reasons) add_unique(left_out, reason);
  }
  return calls;
}

std::string describe_request(const BenchOptions& options) {
  const SizeRange& sizes = options.sizes;
  const bench::FixedCounts& counts = options.counts;
  std::string further = sizes.listed.empty() ? "" : " --sizes " + comma_list(sizes.listed);
  if (options.hidden_size > 0) further += fmt::format(" --rmsnorm {}", options.hidden_size);
  for (const auto& [is_given, flag] : {std::pair{options.adaptive, " --adaptive"},
                                       {options.tails, " --tails"},
                                       {options.per_rank, " --per-rank"},
                                       {sizes.exact, " --exact-sizes"},
                                       {options.count_traffic, " --count-traffic"},
                                       {options.split.has_value(), " --split"}}) {
    if (is_given) further += flag;
  }
  return fmt::format(
      "{} -d {} -o {} -r {} -b {} -e {} -i {} -f {} -t {} -g {} -n {} -m {} -w {} -c {} -N {} -G {} --launch "
      "{} --chain {} -z {} -I {:d} -R {}{}",
      comma_list(options.collectives), comma_list(options.datatypes), comma_list(options.reductions),
      options.root, sizes.min, sizes.max, sizes.step, sizes.factor, options.threads, options.gpus,
      counts.loop.iterations, counts.loop.grouped, counts.warmups, options.checks, options.cycles,
      counts.graph_launches, comma_list(options.launches), options.chain,
      static_cast<int>(counts.loop.blocking), counts.times_iterations, static_cast<int>(options.registration),
      further);
}

}  // namespace commroof::worker
