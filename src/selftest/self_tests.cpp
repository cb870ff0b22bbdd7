#include "selftest/self_tests.hpp"

#include <algorithm>
#include <span>

#include "commroof/communicator/plan.hpp"
#include "plugins/recorder/interface.hpp"
#include "readers/inputs.hpp"
#include "study/run/default_sweep.hpp"
#include "study/run/pairs.hpp"
#include "util/enum_names.hpp"
#include "util/files.hpp"
#include "util/regex.hpp"
#include "util/signals.hpp"

// A test passes by returning. It throws Unsupported to be skipped, and any other Error to fail.

namespace commroof::selftest {
namespace {

using supervisor::BenchRequest;
using supervisor::JobContext;

struct Attempt {
  JobContext context;  ///< A test may change its own copy.
  std::string name;
  bool quick;
  Result& result;
};

void refuse_wrong_results(std::span<const Run> runs) {
  for (const Run& run : runs) {
    for (const Point& point : run.points) {
      if (point.first_wrong) throw MeasurementError(describe_mismatch(run, point) + ".");
    }
  }
}

void require_points(std::span<const Run> runs) {
  if (std::ranges::all_of(runs, [](const Run& run) { return run.points.empty(); }))
    throw MeasurementError("nothing was measured.");
}

/// For the measurements of `run`, which add their failures to the result.
void measure_into_result(Attempt& attempt, const std::function<void()>& measure) {
  const Result& result = attempt.result;
  const std::size_t runs = result.runs.size();
  const std::size_t failures = result.failures.size();
  measure();
  const auto added = std::span(result.runs).subspan(runs);
  refuse_wrong_results(added);
  if (result.failures.size() > failures) throw MeasurementError(result.failures[failures].message);
  require_points(added);
}

std::vector<Run> verify(const Attempt& attempt, const BenchRequest& request) {
  Result measured;
  const supervisor::JobResult job = supervisor::run_bench(
      attempt.context, attempt.name, request, [&](const Record& record) { apply_record(record, measured); });
  refuse_wrong_results(measured.runs);
  if (job.failure) throw Error(*job.failure);
  require_points(measured.runs);
  return std::move(measured.runs);
}

void run_commroof(const Attempt& attempt, Strings arguments, std::vector<Variable> environment = {}) {
  arguments.insert(arguments.begin(), executable_path());
  const supervisor::JobResult job =
      supervisor::run_external(attempt.context, attempt.name, {std::move(arguments), std::move(environment)});
  if (job.failure) throw Error(*job.failure);
}

void require_gpus(const Attempt& attempt) {
  if (attempt.context.layout.medium == Medium::host_memory) throw Unsupported("this needs a GPU.");
}

void require_gpus_of_their_own(const Attempt& attempt, int count) {
  require_gpus(attempt);
  if (std::cmp_less(attempt.context.layout.gpus.size(), count))
    throw Unsupported(fmt::format("this needs {} GPUs or more.", count));
}

/// The sizes cross NCCL's protocols and algorithms.
BenchRequest short_request(const Attempt& attempt) {
  const bool has_graphs = attempt.context.layout.can_capture_graphs;
  return {.sizes = {.listed = {kKiB, 128 * kKiB, attempt.quick ? kMiB : 16 * kMiB}},
          .launches = has_graphs ? std::vector{Launch::eager, Launch::graph} : std::vector{Launch::eager},
          .more_flags = {"-n", "2"}};
}

void test_sweep(Attempt& attempt) {
  const auto plan =
      study::plan_default_sweep(attempt.context.layout, attempt.result.hosts.front(), attempt.quick, {});
  measure_into_result(attempt, [&] { study::run_default_sweep(attempt.context, plan, attempt.result); });
}

void test_collectives(Attempt& attempt) {
  BenchRequest request = short_request(attempt);
  // The hypercube is left out, since it needs a number of ranks that is a power of two.
  request.collectives = {Collective::all_reduce, Collective::all_gather, Collective::reduce_scatter,
                         Collective::broadcast,  Collective::reduce,     Collective::alltoall,
                         Collective::gather,     Collective::scatter,    Collective::sendrecv};
  verify(attempt, request);
}

void test_datatypes(Attempt& attempt) {
  BenchRequest request = short_request(attempt);
  request.launches = {Launch::eager};
  request.more_flags.insert(request.more_flags.end(), {"-d", "all", "-o", attempt.quick ? "sum" : "all"});
  verify(attempt, request);
}

template <Registration Kind>
void test_registration(Attempt& attempt) {
  require_gpus(attempt);
  BenchRequest request = short_request(attempt);
  request.collectives = {Collective::all_reduce, Collective::all_gather, Collective::reduce_scatter};
  request.registration = Kind;
  verify(attempt, request);
}

/// `flag` is -t for a thread for each GPU, or -g for one thread that drives them all.
void verify_in_one_process(const Attempt& attempt, const char* flag) {
  require_gpus_of_their_own(attempt, 2);
  const supervisor::Layout& layout = attempt.context.layout;
  std::vector<int> devices;
  std::ranges::transform(layout.gpus, std::back_inserter(devices), &VisibleGpu::index);
  Strings arguments = short_request(attempt).to_arguments();
  arguments.insert(arguments.begin(), "bench");
  arguments.insert(arguments.end(), {flag, std::to_string(layout.ranks), "--devices", comma_list(devices),
                                     "--nccl-lib", layout.library.path.value_or("")});
  run_commroof(attempt, arguments);
}

void test_pairs(Attempt& attempt) {
  require_gpus_of_their_own(attempt, 3);
  if (attempt.quick) throw Unsupported("--quick leaves this out.");
  const study::PairPlan plan = study::plan_pairs(attempt.context.layout, {}, {});
  measure_into_result(attempt, [&] { study::run_pairs(attempt.context, plan, attempt.result); });
}

void test_tuner_plugin(Attempt& attempt) {
  require_gpus(attempt);
  const TunerOverride forced = force_algorithm(TunerAlgorithm::tree, Protocol::simple, 1);
  const std::vector<Run> runs = verify(attempt, {.trials = {{Collective::all_reduce, 4 * kKiB, forced}},
                                                 .environment = {{kPluginVariable, tuner_plugin_path()}},
                                                 .is_trace = true});
  const Choice& choice = runs.front().points.front().choice;
  if (!choice.algorithm) throw Unsupported("this NCCL does not log its choice of algorithm.");
  if (const std::string used = describe_choice(choice); used != "TREE SIMPLE")
    throw MeasurementError(fmt::format("the plugin asked for TREE SIMPLE, but NCCL used {}.", used));
}

void test_recorder(Attempt& attempt) {
  require_gpus(attempt);
  supervisor::Layout& layout = attempt.context.layout;
  static const Regex kTooOld(R"(^2\.(?:1?\d\.|2[0-6]\.|27\.[0-4]$))");
  if (kTooOld.matches(layout.library.version.value_or("")))
    throw Unsupported("this needs NCCL 2.27.5 or later.");
  // The recorder follows processes, as real jobs have them.
  if (layout.ranks_are_threads()) {
    layout.medium = Medium::time_sliced_gpu;
    layout.ranks = 2;
  }
  const TemporaryFolder folder;
  const std::string library = required_companion("the recorder", recorder::kLibraryName);
  BenchRequest request = short_request(attempt);
  request.sizes.listed = {kMiB};
  request.more_flags = {"-n", "20", "--chain", "4"};
  request.environment = {{recorder::kFolderVariable, folder.path()},
                         {recorder::kInjectionVariable, library},
                         {recorder::kProfilerVariable, library}};
  verify(attempt, request);
  const Result recorded = readers::read_inputs({folder.path()}, {});
  if (recorded.jobs.empty()) throw MeasurementError("the recorder saw no job.");
  const TracedJob& job = recorded.jobs.front();
  const auto lacks_cupti = [](const TracedRank& rank) {
    return std::ranges::count(rank.gaps, recorder::Gap::no_cupti) > 0;
  };
  if (std::ranges::any_of(job.ranks, lacks_cupti))
    throw Unsupported("this needs CUPTI, which was not found.");
  const auto is_whole = [&](const TracedTransfer& call) {
    return call.bytes == kMiB && call.traced_ranks == layout.ranks && call.transfer_us > 0;
  };
  if (std::ranges::none_of(job.transfers, is_whole))
    throw MeasurementError("the recorder did not find the all-reduce of 1 MiB on every rank.");
}

/// Keeps only as many ranks as our kernel supports.
void use_own_kernel(Attempt& attempt) {
  require_gpus(attempt);
  supervisor::Layout& layout = attempt.context.layout;
  layout.library = own_kernel_library();
  layout.ranks = std::min(layout.ranks, kernel::kMostRanks);
  layout.gpus.resize(std::min<std::size_t>(layout.gpus.size(), kernel::kMostRanks));
  if (layout.medium == Medium::time_sliced_gpu) layout.medium = Medium::shared_gpu;
}

void measure_own_kernel(Attempt& attempt, const Strings& more_flags) {
  use_own_kernel(attempt);
  const BenchRequest request{.sizes = {.min = 16 * kKiB, .max = 16 * kMiB, .factor = 4},
                             .datatype = Datatype::bfloat16,
                             .launches = {Launch::graph},
                             .placement = Placement::out_of_place,
                             .adaptive = BenchRequest::Sampling{.interval_percent = 2, .point_time_s = 0.05},
                             .more_flags = more_flags};
  for (Run& run : verify(attempt, request)) {
    // The label keeps the findings from judging this run against a healthy NCCL.
    set_label(run, {std::string(kArmLabel), attempt.name});
    attempt.result.runs.push_back(std::move(run));
  }
}

void stress_own_kernel(Attempt& attempt) {
  use_own_kernel(attempt);
  // The stress test cannot tell a machine that the kernel does not support from a fault.
  const auto plain = std::ranges::find(attempt.result.self_tests, "own-kernel", &SelfTest::name);
  if (plain->status == SelfTest::Status::skipped) throw Unsupported(plain->remark.value_or(""));
  const supervisor::Layout& layout = attempt.context.layout;
  Strings uuids;
  std::ranges::transform(layout.gpus, std::back_inserter(uuids), &VisibleGpu::uuid);
  Strings arguments{"stress", "--ranks", std::to_string(layout.ranks), "--calls",
                    attempt.quick ? "20000" : "1000000"};
  if (layout.medium == Medium::shared_gpu) arguments.emplace_back("--threads");
  // It prints nothing until it ends.
  attempt.context.timeout *= 5;
  run_commroof(attempt, arguments, {{"CUDA_VISIBLE_DEVICES", join(uuids, ",")}});
}

struct Row {
  const char* name;
  void (*run)(Attempt&);
};

constexpr std::array kSelfTests{
    Row{"sweep", test_sweep},
    Row{"collectives", test_collectives},
    Row{"datatypes", test_datatypes},
    Row{"registered-buffers", test_registration<Registration::local>},
    Row{"symmetric-buffers", test_registration<Registration::symmetric>},
    Row{"thread-per-gpu", [](Attempt& attempt) { verify_in_one_process(attempt, "-t"); }},
    Row{"one-thread", [](Attempt& attempt) { verify_in_one_process(attempt, "-g"); }},
    Row{"pairs", test_pairs},
    Row{"tuner-plugin", test_tuner_plugin},
    Row{"recorder", test_recorder},
    Row{"own-kernel", [](Attempt& attempt) { measure_own_kernel(attempt, {}); }},
    Row{"own-kernel-fused", [](Attempt& attempt) { measure_own_kernel(attempt, {"--rmsnorm", "8192"}); }},
    Row{"own-kernel-stress", stress_own_kernel},
};

}  // namespace

void run_self_tests(const JobContext& context, bool quick, Result& result) {
  for (const Row& row : kSelfTests) {
    const std::string stage = fmt::format("test {} of {}", result.self_tests.size() + 1, kSelfTests.size());
    Attempt attempt{context, row.name, quick, result};
    attempt.context.on_progress = [&](const supervisor::Progress& now) {
      context.on_progress(
          {.stage = fmt::format("{}, {}", stage, row.name),
           .detail = now.stage,
           .fraction_done = static_cast<double>(result.self_tests.size()) / kSelfTests.size()});
    };
    attempt.context.on_progress({});
    SelfTest test{.name = row.name};
    const Stopwatch clock;
    try {
      row.run(attempt);
    } catch (const Error& error) {
      test.status =
          error.kind() == Failure::Kind::unsupported ? SelfTest::Status::skipped : SelfTest::Status::failed;
      test.remark = error.what();
    }
    if (was_interrupted()) {
      add_failure(result, {Failure::Kind::interrupted,
                           fmt::format("it was interrupted in the self-test '{}'.", row.name)});
      return;
    }
    test.seconds = clock.elapsed().count();
    result.self_tests.push_back(std::move(test));
  }
}

}  // namespace commroof::selftest
