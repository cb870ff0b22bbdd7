#include "worker/bench_options.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace commroof::worker {
namespace {

bool uses_graphs(const BenchOptions& options) {
  return std::ranges::find(options.launches, Launch::graph) != options.launches.end();
}

void refuse_contradictions(const BenchOptions& options) {
  requested_sizes(options.sizes);
  if (std::ranges::find(options.collectives, Collective::alltoallv) != options.collectives.end())
    throw InputError("alltoallv is not supported: commroof reads its logs, but does not measure it.");
  if (options.chain > 0 && options.collectives != std::vector{Collective::all_reduce})
    throw InputError("--chain needs all_reduce, whose output is as large as its input.");
  if ((options.kernel.blocks || options.kernel.crossovers) && options.hardware.backend != BackendKind::kernel)
    throw InputError("--kernel-blocks and --kernel-crossovers need --backend kernel.");
  if (options.placements.size() < kPlacements.size() && !options.json && !options.job.records)
    throw InputError("--placement needs --json, since the table has columns for both.");
  if (options.count_traffic && !options.json && !options.job.records)
    throw InputError("--count-traffic needs --json, since the table has no column for it.");
  const bench::FixedCounts& counts = options.counts;
  const bool shapes_the_loop =
      counts.loop.grouped > 1 || counts.loop.blocking != bench::Blocking::none || counts.times_iterations;
  if (options.adaptive && shapes_the_loop)
    throw InputError(
        "-m, -z and -I belong to nccl-tests' fixed counts, and have no meaning with --adaptive.");
  if (counts.times_iterations && uses_graphs(options) && counts.loop.iterations >= bench::kMaxGraphMarks)
    throw InputError(
        fmt::format("under a graph, -I times at most {} iterations: lower -n.", bench::kMaxGraphMarks - 1));
  if (options.json_file && (options.collectives.size() > 1 || options.launches.size() > 1))
    throw InputError("the file of -J holds one collective in one launch mode. --json holds any number.");
}

void settle_for_kernel(BenchOptions& options, Strings& ignored) {
  if (std::exchange(options.registration, Registration::none) != Registration::none)
    ignored.emplace_back("-R is ignored: the kernel backend always registers its buffers.");
  if (options.hardware.nccl_lib)
    ignored.emplace_back("--nccl-lib is ignored: the kernel backend loads no NCCL.");
  // Just before the watchdog, since the kernel can name the rank that it waits for.
  if (options.job.timeout_s > 0) options.kernel.deadline = Seconds(0.9 * options.job.timeout_s);
}

std::vector<Call> every_call(const BenchOptions& options, Collective collective, int ranks) {
  const CollectiveTraits& kind = traits(collective);
  if (kind.is_rooted() && options.root >= ranks)
    throw InputError(fmt::format("--root: {} is not among the {}, numbered from 0.", options.root,
                                 counted(static_cast<std::uint64_t>(ranks), "rank")));
  std::vector<int> roots{kind.is_rooted() ? options.root : 0};
  if (roots.front() == kEveryRoot) {
    roots.resize(static_cast<std::size_t>(ranks));
    std::iota(roots.begin(), roots.end(), 0);
  }
  std::vector<Call> calls;
  for (const Datatype datatype : options.datatypes) {
    for (const Reduction reduction : kind.reduces ? options.reductions : std::vector{Reduction::sum}) {
      for (const int root : roots) calls.push_back({collective, datatype, reduction, root});
    }
  }
  return calls;
}

}  // namespace

Strings settle(BenchOptions& options) {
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
  if (!options.split) options.split = bootstrap::split_from_environment();
  if (const auto least = environment_value("NCCL_TESTS_MIN_BW")) {
    options.least_busbw_gbs = parse_real(*least);
    if (!options.least_busbw_gbs)
      throw InputError(fmt::format("NCCL_TESTS_MIN_BW: '{}' is not a number.", *least));
  }
  Strings ignored;
  if (uses_graphs(options) && counts.loop.blocking != bench::Blocking::none) {
    counts.loop.blocking = bench::Blocking::none;
    ignored.emplace_back("-z is ignored: a graph cannot wait between its operations.");
  }
  if (options.skipped_iterations > 0 &&
      (!counts.times_iterations || options.skipped_iterations >= counts.loop.iterations)) {
    options.skipped_iterations = 0;
    ignored.emplace_back("-K is ignored: it needs -I 1, and must be below -n.");
  }
  if (options.hardware.backend == BackendKind::kernel) settle_for_kernel(options, ignored);
  refuse_contradictions(options);
  return ignored;
}

std::vector<Call> calls_of(const BenchOptions& options, int ranks,
                           const std::function<std::optional<std::string>(const Call&)>& why_not,
                           Strings& left_out) {
  std::vector<Call> calls;
  for (const Collective collective : options.collectives) {
    const std::size_t before = calls.size();
    Strings reasons;
    for (const Call& call : every_call(options, collective, ranks)) {
      if (const auto reason = why_not(call)) {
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
  for (const auto& [is_given, flag] :
       {std::pair{options.adaptive, " --adaptive"},
        {options.tails, " --tails"},
        {options.per_rank, " --per-rank"},
        {sizes.exact, " --exact-sizes"},
        {options.count_traffic, " --count-traffic"},
        {options.split.has_value(), " --split"},
        {options.hardware.backend == BackendKind::kernel, " --backend kernel"}}) {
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
