#include <algorithm>
#include <memory>

#include "cli/options/bar_options.hpp"
#include "cli/options/input_options.hpp"
#include "cli/options/job_options.hpp"
#include "cli/options/placement_options.hpp"
#include "cli/output/conclusion.hpp"
#include "study/run/default_sweep.hpp"
#include "study/run/job_sweep.hpp"
#include "study/run/pairs.hpp"
#include "util/signals.hpp"

namespace commroof::cli {
namespace {

struct RunOptions {
  PlacementOptions placement;
  ConclusionOptions conclusion;
  BarOptions bar;
  JobOptions job;
  std::optional<Bytes> max_bytes;
  std::optional<std::string> link;
  std::optional<std::string> nics;
  bool pairs = false;
  std::optional<int> pair_rounds;
  bool quick = false;
};

void add_given_hardware(const RunOptions& options, Result& result) {
  for (Run& run : result.runs) {
    run.given_link = options.link;
    run.given_nics = options.nics;
  }
  for (TracedJob& job : result.jobs) {
    if (options.link) job.given_link = options.link;
    if (options.nics) job.given_nics = options.nics;
  }
}

/// The folder is created after planning, so that a plan that cannot work leaves none behind.
void measure(const RunOptions& options, const supervisor::Layout& layout, ResultFolder& folder,
             Result& result) {
  ProgressLine progress;
  supervisor::JobContext context = options.placement.job_context(layout, folder, progress);
  context.on_checkpoint = [&](Result so_far) {
    add_given_hardware(options, so_far);
    folder.checkpoint(std::move(so_far));
  };
  if (options.job.is_given()) {
    const study::JobSweepPlan plan = study::plan_job_sweep(analysis::calls_of_job(result.jobs.front()),
                                                           layout, options.quick, options.max_bytes);
    const auto ranks_of = [](const study::JobSweepPart& part) { return part.layout.ranks; };
    options.placement.announce(std::ranges::max_element(plan.parts, {}, ranks_of)->layout,
                               describe_library(layout.library));
    folder.create();
    study::run_job_sweep(context, plan, result);
    return;
  }
  options.placement.announce(layout, describe_library(layout.library));
  if (options.pairs) {
    const study::PairPlan plan = study::plan_pairs(layout, options.max_bytes, options.pair_rounds);
    folder.create();
    study::run_pairs(context, plan, result);
    return;
  }
  const auto plan = study::plan_default_sweep(layout, result.hosts.front(), options.quick, options.max_bytes);
  folder.create();
  study::run_default_sweep(context, plan, result);
}

ExitCode run(const RunOptions& options, const Strings& command_line) {
  if (const Bytes min_bytes = options.pairs ? kKiB : 64 * kKiB; options.max_bytes.value_or(kGiB) < min_bytes)
    throw InputError(fmt::format("--max-bytes must be at least {}.", format_size(min_bytes)));
  if (options.job.is_given() && options.pairs)
    throw InputError("--pairs cannot be used with --from, whose job determines the groups.");
  if (options.job.is_given() && options.placement.hardware.backend == backends::BackendKind::kernel)
    throw InputError("--from repeats a job's calls of NCCL, so it cannot be used with --backend kernel.");
  const diagnosis::Bar bar = options.bar.read({});
  options.bar.protect_reference_in(options.conclusion.output);
  Result result = result_of_command(command_line);
  if (options.job.is_given()) {
    Result inputs = options.job.read(options.conclusion.output);
    result.jobs = std::move(inputs.jobs);
    result.notes = std::move(inputs.notes);
  }
  const Stopwatch wall_clock;
  catch_interrupts();
  ResultFolder folder(options.conclusion.output, options.conclusion.overwrite);
  const supervisor::Layout layout = options.placement.lay_out(folder.path(), result);
  measure(options, layout, folder, result);
  options.placement.add_final_snapshots(layout, result);
  add_given_hardware(options, result);
  result.wall_time_s = wall_clock.elapsed().count();

  return options.conclusion.conclude(result, diagnosis::diagnose(result, bar), folder);
}

}  // namespace

Command run_command() {
  auto o = std::make_shared<RunOptions>();
  Command command{
      .name = "run",
      .summary = "Measure this machine or a cluster, print a summary and write a report",
      .examples =
          "  commroof run\n"
          "  commroof run --quick --devices 0,1 -o two-gpus\n"
          "  commroof run --from profile/\n"
          "  commroof run --hosts node[01-04]\n"
          "  commroof run --launcher srun --pairs --strict\n",
      .options =
          {flag("--quick", "Measure fewer sizes, up to 512 MiB, less precisely", o->quick),
           value("--max-bytes", "SIZE", "The largest message (default: 8G on GPUs)", o->max_bytes, as_size),
           flag("--pairs", "Measure pairs of hosts or GPUs, to find a slow one", o->pairs),
           needing({"--pairs"}, value("--pair-rounds", "N", "Number of partners for each host (up to 7)",
                                      o->pair_rounds, as_integer(1))),
           value("--link", "LINK", "GPU link, if NVML cannot tell: nvlink4, pcie5x8", o->link, as_link),
           value("--nics", "NxGBIT", "NICs of a node, such as 8x400 (detected)", o->nics, as_nics)},
      .run = [o](const Strings& command_line) { return run(*o, command_line); }};
  o->job.add_to(command.options, "Measure the calls of this profile or these traces");
  o->bar.add_to(command.options);
  o->conclusion.add_to(command.options);
  o->placement.add_to(command.options);
  return command;
}

}  // namespace commroof::cli
