#include "study/run/job_sweep.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <span>

#include "protocol/call.hpp"
#include "study/rank_shapes.hpp"
#include "study/run/default_sweep.hpp"

namespace commroof::study {
namespace {

using analysis::JobCall;

constexpr std::size_t kMaxKindsOfCall = 32;

/// Another type keeps the size in bytes, which matters far more for the time.
Datatype datatype_to_measure(const JobCall& call, const supervisor::Layout& layout) {
  if (call.datatype && (layout.medium != Medium::host_memory || has_mpi_type(*call.datatype)))
    return *call.datatype;
  const bool holds_floats =
      analysis::in_whole_elements(call.bytes, call.collective, call.ranks, sizeof(float)) == call.bytes;
  return holds_floats ? Datatype::float32 : Datatype::uint8;
}

/// Groups that share their hosts in the job contend for the links, so as many as fit run side by side here
/// too.
std::optional<JobSweepPart> place_call(const JobCall& call, const supervisor::Layout& whole) {
  const std::optional<supervisor::Layout> alone = layout_for_group(whole, call.ranks, call.nodes);
  if (!alone) return std::nullopt;
  const Datatype datatype = datatype_to_measure(call, whole);
  // A split divides processes, not threads.
  const int room =
      whole.ranks_are_threads() ? 1 : (whole.ranks / whole.nodes) / (alone->ranks / alone->nodes);
  const int groups = std::min(call.groups, room);
  const auto together =
      groups > 1 ? layout_for_group(whole, groups * call.ranks, alone->nodes) : std::nullopt;
  if (!together) return JobSweepPart{.layout = *alone, .datatype = datatype};
  const bool is_interleaved = call.is_strided || alone->nodes > 1;
  return JobSweepPart{*together,
                      is_interleaved ? fmt::format("MOD {}", groups) : fmt::format("DIV {}", call.ranks),
                      datatype};
}

void add_to_plan(JobSweepPlan& plan, JobSweepPart placed, const JobCall& call) {
  const auto shape = [](const JobSweepPart& part) {
    return std::tuple(part.layout.ranks, part.layout.nodes, part.split, part.datatype);
  };
  auto part = std::ranges::find(plan.parts, shape(placed), shape);
  if (part == plan.parts.end()) part = plan.parts.insert(part, std::move(placed));
  part->calls.push_back(call);
}

Note note_on_left_out(const std::string& what) {
  return {NoteId::left_out, fmt::format("These calls were not measured: {}.", what)};
}

supervisor::BenchRequest request_for_part(const JobSweepPart& part) {
  // A job's transfer time is a kernel's own, and only a graph leaves the launch out.
  supervisor::BenchRequest request{
      .collectives = {},
      .datatype = part.datatype,
      .launches = {part.layout.can_capture_graphs ? Launch::graph : Launch::eager},
      .placement = Placement::out_of_place};
  std::map<Collective, std::set<Bytes>> sizes;
  for (const JobCall& call : part.calls) sizes[call.collective].insert(call.bytes);
  for (const auto& [collective, of_collective] : sizes) {
    request.collectives.push_back(collective);
    for (const Bytes bytes : of_collective) request.trials.push_back({collective, bytes});
  }
  if (part.split) request.more_flags = {"--split", *part.split};
  // Graph mixing puts microseconds between the kernels of a graph, which no kernel's own time has.
  constexpr const char* kMixing = "NCCL_GRAPH_MIXING_SUPPORT";
  if (part.layout.can_capture_graphs && !environment_value(kMixing))
    request.environment.push_back({kMixing, "0"});
  return request;
}

class JobSweep {
 public:
  JobSweep(const supervisor::JobContext& context, const JobSweepPart& part, std::size_t number,
           Result& result)
      : context_(context), part_(part), name_(fmt::format("calls-{}", number)), result_(result) {}

  supervisor::JobResult run(supervisor::BenchRequest::Sampling sampling) {
    const std::size_t first_run = result_.runs.size();
    supervisor::JobResult job = part_.layout.logs_algorithms() ? trace() : supervisor::JobResult{};
    if (!job.failure) job = time(sampling, job.logged);
    const auto own_runs = std::span(result_.runs).subspan(first_run);
    std::vector<JobCall> missing = part_.calls;
    std::erase_if(missing, [&](const JobCall& call) {
      return find_point(own_runs, call.collective, call.bytes) != nullptr;
    });
    std::erase_if(result_.runs, [](const Run& run) { return run.points.empty(); });
    const bool is_refused = job.failure && job.failure->kind() == Failure::Kind::unsupported;
    if (job.failure && !is_refused) add_failure(result_, job.failure->failure());
    std::string reason = job.failure ? "the workers failed" : "they do not fit in memory";
    if (is_refused) reason = job.failure->what();
    if (reason.ends_with('.')) reason.pop_back();
    if (!missing.empty()) add_note(result_, note_on_left_out(describe_left_out(missing, reason)));
    return job;
  }

 private:
  static const Point* find_point(std::span<const Run> runs, Collective collective, Bytes bytes) {
    const auto run = std::ranges::find(runs, collective, &Run::collective);
    if (run == runs.end()) return nullptr;
    const auto point = std::ranges::find(run->points, bytes, &Point::bytes);
    return point == run->points.end() ? nullptr : &*point;
  }

  /// NCCL's log names the transports, which often explain a slow machine.
  supervisor::JobResult trace() {
    context_.on_progress({.stage = "tracing NCCL's algorithms"});
    supervisor::BenchRequest request = request_for_part(part_);
    request.is_trace = true;
    return supervisor::run_bench(context_, name_ + "-attribution", request,
                                 [&](const Record& record) { apply_record(record, choices_); });
  }

  supervisor::JobResult time(supervisor::BenchRequest::Sampling sampling, const Run& logged) {
    supervisor::BenchRequest request = request_for_part(part_);
    request.adaptive = sampling;
    if (part_.layout.medium != Medium::host_memory) request.silence_nccl();
    const auto on_record = [&](const Record& record) {
      apply_record(record, result_);
      if (std::holds_alternative<Run>(record)) {
        set_label(result_.runs.back(), {std::string(kSizesLabel), std::string(kSizesOfJob)});
        add_logged_facts(logged, result_.runs.back());
      }
      if (!std::holds_alternative<Point>(record)) return;
      const Collective collective = result_.runs.back().collective.value();
      Point& point = result_.runs.back().points.back();
      if (const Point* const traced = find_point(choices_.runs, collective, point.bytes))
        point.choice = traced->choice;
      context_.on_progress({fmt::format("timing {}", name_of(collective)), format_size(point.bytes)});
    };
    return supervisor::run_bench(context_, name_, request, on_record, &result_);
  }

  const supervisor::JobContext& context_;
  const JobSweepPart& part_;
  std::string name_;
  Result& result_;
  Result choices_;
};

}  // namespace

JobSweepPlan plan_job_sweep(const analysis::JobCalls& job, const supervisor::Layout& whole, bool quick,
                            std::optional<Bytes> max_bytes) {
  JobSweepPlan plan{.sampling = sampling_for(whole.medium, quick)};
  std::map<std::string, std::vector<JobCall>> unmeasured;
  std::size_t kinds = 0;
  for (const JobCall& call : job.calls) {
    std::optional<JobSweepPart> placed = place_call(call, whole);
    if (!placed) {
      unmeasured[describe_misfit(whole)].push_back(call);
    } else if (call.bytes > max_bytes.value_or(call.bytes)) {
      unmeasured["--max-bytes rules them out"].push_back(call);
    } else if (++kinds > kMaxKindsOfCall) {
      unmeasured[fmt::format("only the {} kinds that take the most time are measured", kMaxKindsOfCall)]
          .push_back(call);
    } else {
      if (call.datatype != placed->datatype)
        plan.notes = {{NoteId::other_datatype,
                       "Calls whose datatype is unknown, or which the library lacks, were measured with as "
                       "many bytes of another one."}};
      add_to_plan(plan, std::move(*placed), call);
    }
  }
  Strings left_out = job.left_out;
  for (const auto& [reason, calls] : unmeasured) left_out.push_back(describe_left_out(calls, reason));
  if (plan.parts.empty())
    throw InputError(
        fmt::format("--from: none of the job's calls can be measured here. These are left out: {}.",
                    join(left_out, "; ")));
  std::ranges::transform(left_out, std::back_inserter(plan.notes), note_on_left_out);
  return plan;
}

void run_job_sweep(supervisor::JobContext context, const JobSweepPlan& plan, Result& result) {
  for (const Note& note : plan.notes) add_note(result, note);
  const auto show = context.on_progress;
  std::size_t done = 0;
  context.on_progress = [&](supervisor::Progress progress) {
    progress.fraction_done = static_cast<double>(done) / static_cast<double>(plan.parts.size());
    show(progress);
  };
  supervisor::JobResult last;
  for (; done < plan.parts.size() && !last.is_fatal(); ++done) {
    context.layout = plan.parts[done].layout;
    last = JobSweep(context, plan.parts[done], done + 1, result).run(plan.sampling);
  }
  // A refusal is only a note as long as something else was measured.
  if (result.runs.empty() && last.failure) add_failure(result, last.failure->failure());
}

}  // namespace commroof::study
