#include "supervisor/bench_job.hpp"

#include <fcntl.h>

#include <algorithm>

#include "readers/nccl_log/debug_facts.hpp"
#include "supervisor/ll128.hpp"
#include "supervisor/supervisor.hpp"
#include "util/signals.hpp"

namespace commroof::supervisor {
namespace {

/// Saves new points at once, but spends at most a twentieth of the time on it.
class Checkpoints {
 public:
  Checkpoints(const JobContext& context, const Result* result) : context_(context), result_(result) {}

  void take(const Record& record) {
    is_due_ = is_due_ || std::holds_alternative<Point>(record) || std::holds_alternative<RunEnd>(record);
  }

  void save_if_due() {
    if (result_ == nullptr || !is_due_ || since_saved_.elapsed() < 20 * cost_) return;
    since_saved_.restart();
    context_.on_checkpoint(*result_);
    cost_ = std::min(since_saved_.elapsed(), Seconds(0.5));
    is_due_ = false;
  }

 private:
  const JobContext& context_;
  const Result* result_;
  bool is_due_ = false;
  Stopwatch since_saved_;
  Seconds cost_{};
};

[[noreturn]] void throw_unwritable_log(const std::string& path) {
  throw OutputError(fmt::format("cannot write {}: {}.", path, errno_text(errno)));
}

Descriptor create_log(const JobContext& context, const std::string& name, std::string& path) {
  const int flags = O_WRONLY | O_CREAT | O_CLOEXEC | (context.replaces_logs ? O_TRUNC : O_EXCL);
  for (int number = 1;; ++number) {
    path =
        fmt::format("{}/{}{}.log", context.log_folder, name, number == 1 ? "" : fmt::format(".{}", number));
    if (Descriptor log(open(path.c_str(), flags, 0666)); log) return log;
    if (errno != EEXIST) throw_unwritable_log(path);
  }
}

/// `start` runs the commands, with the supervision that it is given.
JobResult run_logged(const JobContext& context, const std::string& name,
                      const std::function<std::optional<Error>(SupervisorOptions)>& start) {
  JobResult job;
  Descriptor log;
  readers::DebugLineSplitter splitter;
  readers::DebugFacts facts;
  std::int64_t lines = 0;
  const auto on_line = [&](std::string_view line) {
    ++lines;
    if (const auto debug = splitter.split(line)) {
      facts.take(*debug, job.log_path, lines);
      if (!job.enables_ll128) job.enables_ll128 = enables_ll128(debug->message);
    }
    if (!write_all(log.get(), fmt::format("{}\n", line))) throw_unwritable_log(job.log_path);
  };

  try {
    log = create_log(context, name, job.log_path);
    const std::optional<Cluster>& cluster = context.layout.cluster;
    job.failure = start({context.timeout, [](const Record& /*record*/) {}, on_line,
                             cluster ? cluster->hosts_by_rank() : Strings{}});
  } catch (const Error& error) {
    job.failure = error;
  }
  facts.describe(job.logged);
  return job;
}

}  // namespace

bool JobResult::is_fatal() const {
  return was_interrupted() || (failure && failure->kind() == Failure::Kind::output);
}

std::vector<ChildCommand> bench_commands(const Layout& layout, const Strings& arguments, Seconds timeout,
                                       const std::string& folder) {
  Strings words{"bench"};
  words.insert(words.end(), arguments.begin(), arguments.end());
  words.insert(words.end(), {"-p", "1", "-T", fmt::format("{}", timeout.count()), "--records"});
  return worker_commands(layout, words, folder);
}

JobResult run_bench(const JobContext& context, const std::string& name, const Strings& arguments,
                   const std::function<void(const Record&)>& on_record, const Result* growing) {
  return run_logged(context, name, [&](SupervisorOptions options) {
    const TemporaryFolder rendezvous(context.layout.shared_folder);
    Checkpoints checkpoints(context, growing);
    options.on_record = [&](const Record& record) {
      on_record(record);
      checkpoints.take(record);
    };
    options.on_tick = [&] { checkpoints.save_if_due(); };
    return supervise(bench_commands(context.layout, arguments, context.timeout, rendezvous.path()),
                     options);
  });
}

JobResult run_external(const JobContext& context, const std::string& name, const ChildCommand& command) {
  return run_logged(context, name, [&](SupervisorOptions options) {
    options.has_records = false;
    return supervise({command}, options);
  });
}

}  // namespace commroof::supervisor
