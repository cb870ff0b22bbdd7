#include <memory>

#include "cli/options/worker_options.hpp"
#include "cli/output/worker_output.hpp"

namespace commroof::cli {
namespace {

constexpr int kMaxOperations = 10'000'000;

template <class Enum>
std::vector<Enum> as_names_or_all(const std::string& text) {
  if (text != "all") return as_names<Enum>(text);
  std::vector<Enum> all(names_of(Enum{}).size());
  for (std::size_t i = 0; i < all.size(); ++i) all[i] = static_cast<Enum>(i);
  return all;
}

/// Parses a flag of nccl-tests whose value is a number from 0 to `last`.
template <class Enum>
auto as_numbered(Enum last) {
  return [last](const std::string& text) {
    return static_cast<Enum>(as_integer(0, static_cast<int>(last))(text));
  };
}

bool as_switch(const std::string& text) { return as_integer(0)(text) != 0; }

std::string as_json_name(const std::string& text) {
  if (text.ends_with(".json")) return text;
  throw InputError(fmt::format("'{}' does not end in .json.", text));
}

SizeRange as_size_list(const std::string& text) { return list_of_sizes(as_size_ranges(text)); }

kernel::Crossovers as_crossovers(const std::string& text) {
  const auto sizes = split(text, ',');
  if (sizes.size() != 2) throw InputError(fmt::format("'{}' is not two sizes, such as 64K,1M.", text));
  return {as_size(std::string(sizes[0])), as_size(std::string(sizes[1]))};
}

/// A flag of nccl-tests that is accepted only with the value that turns it off.
Option unsupported(const std::string& names, std::string harmless, std::string reason) {
  return hidden(
      {.names = names,
       .set = [harmless = std::move(harmless), reason = std::move(reason)](const std::string& text) {
         if (text != harmless) throw InputError("this flag of nccl-tests is not supported: " + reason);
       }});
}

std::vector<Option> nccl_tests_options(worker::BenchOptions& o) {
  bench::FixedCounts& counts = o.counts;
  const auto as_factor = [](const std::string& text) { return static_cast<Bytes>(as_integer(0)(text)); };
  return {
      value("-b,--minbytes", "SIZE", "Smallest size (32M)", o.sizes.min, as_size),
      value("-e,--maxbytes", "SIZE", "Largest size (32M)", o.sizes.max, as_size),
      value("-i,--stepbytes", "SIZE", "Step between sizes (1M)", o.sizes.step, as_size),
      value("-f,--stepfactor", "N", "Factor between sizes, in place of the step", o.sizes.factor, as_factor),
      value("-t,--nthreads", "N", "Threads in each process (1)", o.threads, as_integer(1, 256)),
      value("-g,--ngpus", "N", "GPUs for each thread (1)", o.gpus, as_integer(1, 256)),
      value("-n,--iters", "N", "Timed iterations (20)", counts.loop.iterations,
            as_integer(1, kMaxOperations)),
      value("-m,--agg_iters", "N", "Operations grouped in one iteration (1)", counts.loop.grouped,
            as_integer(1, 100'000)),
      value("-w,--warmup_iters", "N", "Warm-up operations (1)", counts.warmups,
            as_integer(0, kMaxOperations)),
      value("-N,--run_cycles", "N", "Times to run the sweep; 0 means forever (1)", o.cycles, as_integer(0)),
      value("-c,--check", "N", "Verified operations per point (1)", o.checks, as_integer(0)),
      value("-d,--datatype", "LIST", "Such as float or bfloat16, or all (float)", o.datatypes,
            as_names_or_all<Datatype>),
      value("-o,--op", "LIST", "sum, prod, max, min, avg, mulsum or all (sum)", o.reductions,
            as_names_or_all<Reduction>),
      value("-r,--root", "RANK", "Root rank; -1 means each rank in turn (0)", o.root,
            as_integer(worker::kEveryRoot)),
      value("-p,--parallel_init", "0|1", "Each thread connects its own ranks (0)", o.parallel_init,
            as_switch),
      value("-z,--blocking", "0-3",
            "After each iteration: 1 sync and barrier, 2 sync, 3 sync and untimed barrier (0)",
            counts.loop.blocking, as_numbered(bench::Blocking::wait_and_untimed_barrier)),
      value("-G,--cudagraph", "N", "Capture a graph and launch it N times (0)", counts.graph_launches,
            as_integer(0)),
      value("-a,--average", "0-3", "Time to report: 0 rank 0, 1 mean, 2 min, 3 max (1)", counts.average,
            as_numbered(bench::Average::slowest)),
      value("-R,--local_register", "0-2", "Register buffers: 1 local, 2 symmetric (0)", o.registration,
            as_numbered(Registration::symmetric)),
      value("-u,--unalign", "N", "Shift both buffers by N elements (0)", o.skipped_elements,
            as_integer(0, 1 << 20)),
      value("-C,--report_cputime", "0|1", "Print the enqueue time as the time (0)", o.enqueue_as_time,
            as_switch),
      value("-S,--report_timestamps", "0|1", "End each row with the time of day (0)", o.timestamps,
            as_switch),
      value("-I,--per_iter_timing", "0|1", "Time each iteration, under graphs too (0)",
            counts.times_iterations, as_switch),
      value("-K,--per_iter_skip", "N", "Iterations that -I leaves out (0)", o.skipped_iterations,
            as_integer(0)),
      value("-J,--output_file", "FILE", "Write nccl-tests' JSON", o.json_file, as_json_name),
      unsupported("-y,--stream_null", "0", "every rank has a stream of its own."),
      unsupported("-x,--cta_policy", "-1", "use --env NCCL_CTA_POLICY=N."),
      unsupported("-D,--device_implementation", "0", "it runs nccl-tests' own kernels."),
      unsupported("-V,--device_cta_count", "16", "it belongs to -D."),
      unsupported("-M,--memory", "0", "commroof does not report memory use.")};
}

std::vector<Option> own_options(worker::BenchOptions& o) {
  return {
      flag("--adaptive", "Sample until the median's 95% CI is narrow", o.adaptive),
      needing({"--adaptive", "--chain"},
              value("--interval", "PERCENT", "Target width of that confidence interval (1)", o.rule.precision,
                    as_percentage)),
      needing({"--adaptive", "--chain", "--tails"},
              value("--point-time", "SECONDS", "Time limit per point, also for --tails (0.5)",
                    o.rule.budget_s, as_real)),
      value("--launch", "LIST", "eager, graph, or both with a comma", o.launches, as_names<Launch>),
      value("--chain", "N", "Sample chains of N dependent all-reduces", o.chain, as_integer(1, 8192)),
      flag("--tails", "Add p50, p99 and maximum of single operations", o.tails),
      needing({"--tails"}, value("--tail-samples", "N", "Operations to time for --tails (1000)",
                                 o.tail_samples, as_integer(1, kMaxOperations))),
      needing({"--tails"}, value("--tail-max-bytes", "SIZE", "Largest size to time for --tails",
                                 o.tail_max_bytes, as_size)),
      flag("--enqueue-time", "Add the host's time to start an operation", o.enqueue_column),
      flag("--per-rank", "Time each rank, and name a straggler", o.per_rank),
      needing({"--per-rank"},
              value("--per-rank-max-bytes", "SIZE", "Largest size to time for --per-rank (64M)",
                    o.per_rank_max_bytes, as_size)),
      value("--sizes", "LIST", "Sizes and ranges, such as 14K,1M-1G/4", o.listed_sizes, as_size_ranges),
      flag("--count-traffic", "From 16M up, read the GPUs' link counters (--json)", o.count_traffic),
      flag("--exact-sizes", "Do not round a rank's share to 16 bytes", o.sizes.exact),
      value("--split", "RULE", "Like NCCL_TESTS_SPLIT; NODE groups by node", o.split, bootstrap::parse_split),
      flag("--share-gpu", "Put all ranks of this host on one GPU", o.share_gpu),
      value("--rmsnorm", "HIDDEN", "Add a residual and RMSNorm, at this hidden size", o.hidden_size,
            parse_hidden_size),
      value("--kernel-blocks", "N", "Maximum thread blocks of --backend kernel (32)", o.kernel.blocks,
            as_integer(1, kernel::kMaxBlocks)),
      value("--kernel-crossovers", "A,B", "Two-shot from size A, direct from B (measured)",
            o.kernel.crossovers, as_crossovers),
      flag("--json", "Print the result as JSON", o.json),
      hidden(
          value("--placement", "LIST", "Measure only these placements", o.placements, as_names<Placement>)),
      hidden(value("--chain-sizes", "LIST", "Sizes to chain after the sweep", o.chain_sizes, as_size_list)),
      hidden(value("--trials", "LIST", "Sizes with forced algorithms", o.trials, parse_trials)),
      hidden(value("--longest-operation", "SECONDS", "End the sweep before a slower size", o.max_operation_s,
                   as_real)),
      hidden(flag("--ignore-mps", "Pose as separate nodes even under MPS", o.ignores_mps)),
      hidden(flag("--count-nodes", "Report the nodes that NCCL counts", o.counts_nodes)),
      hidden(flag("--attribute", "Run each point once and log NCCL's choice", o.attribute))};
}

}  // namespace

Command bench_command() {
  auto o = std::make_shared<worker::BenchOptions>();
  Command command{.name = "bench",
                  .summary = "Measure one configuration, with nccl-tests' flags and table",
                  .examples =
                      "  mpirun -np 8 commroof bench all_reduce -b 8 -e 8G -f 2\n"
                      "  srun -N 2 --ntasks-per-node 8 --mpi=pmix commroof bench alltoall -e 1G -T 60\n"
                      "  commroof bench all_reduce -g 8 -d bfloat16 -b 1K -e 1M -f 2 -G 10 --tails\n"
                      "  commroof bench all_reduce -t 4 --share-gpu\n"
                      "  commroof bench all_reduce -t 8 --backend kernel --sizes 1K-1M -G 10\n",
                  .options = {value("collective", "COLLECTIVE", "Such as all_reduce; several with commas",
                                    o->collectives, as_names<Collective>)},
                  .run = [o](const Strings& command_line) {
                    o->command_line = command_line;
                    WorkerOutput output(*o, worker::resolve_options(*o));
                    return worker::run_worker(*o, output);
                  }};
  add_section(command.options, "As in nccl-tests", nccl_tests_options(*o));
  add_section(command.options, "Further options", own_options(*o));
  add_options(command.options, o->process);
  add_options(command.options, o->hardware);
  return command;
}

}  // namespace commroof::cli
