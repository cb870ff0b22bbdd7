#include "cli/output/worker_output.hpp"

#include <fcntl.h>

#include "cli/output/conclusion.hpp"
#include "protocol/record_stream.hpp"
#include "report/wording.hpp"
#include "result/result_json.hpp"
#include "util/console.hpp"
#include "util/secrets.hpp"

namespace commroof::cli {
namespace {

report::BenchTableSettings test_settings(const worker::BenchOptions& options, Launch launch) {
  const bench::FixedCounts& counts = options.counts;
  Strings arguments = without_secrets({options.command_line.begin() + 2, options.command_line.end()});
  std::erase(arguments, comma_list(options.collectives));
  return {.arguments = arguments,
          .threads = options.threads,
          .gpus = options.gpus,
          .sizes = options.sizes,
          .warmups = counts.warmups,
          .iterations = counts.loop.iterations,
          .grouped = counts.loop.grouped,
          .checks = options.checks,
          .graph_launches = launch == Launch::graph ? counts.graph_launches : 0,
          .skipped_elements = options.skipped_elements,
          .blocking = static_cast<int>(counts.loop.blocking),
          .skipped_iterations = options.skipped_iterations,
          .parallel_init = options.parallel_init,
          .enqueue_as_time = options.enqueue_as_time,
          .timestamps = options.timestamps,
          .min_busbw_gbs = options.min_busbw_gbs,
          .shows_iterations = counts.times_iterations,
          .shows_intervals = options.adaptive,
          .shows_tails = options.tails,
          .shows_enqueue = options.enqueue_column};
}

/// As in nccl-tests, an earlier file is kept, and the new one gets a number.
std::string claim_unused_name(const std::string& wanted) {
  std::string path = wanted;
  for (int number = 0; !Descriptor(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
       ++number) {
    if (errno != EEXIST) throw OutputError(fmt::format("cannot write {}: {}.", path, errno_text(errno)));
    path = fmt::format("{}.{}", wanted, number);
  }
  return path;
}

}  // namespace

WorkerOutput::WorkerOutput(const worker::BenchOptions& options, Strings remarks)
    : options_(options),
      remarks_(std::move(remarks)),
      out_(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)),
      result_(result_of_command(options.command_line)) {
  // NCCL logs to standard output, which would break the JSON or a record.
  if (options.json || options.process.records) dup2(STDERR_FILENO, STDOUT_FILENO);
}

void WorkerOutput::open() {
  const std::scoped_lock lock(mutex_);
  is_open_ = true;
  for (const std::string& remark : remarks_) print_diagnostic(fmt::format("warning: {}\n", remark));
  if (!options_.json_file) return;
  json_path_ = claim_unused_name(*options_.json_file);
  print(fmt::format("# Writing JSON output to {}\n", printable(*json_path_)));
  write_json_file(std::nullopt, false);
}

void WorkerOutput::print(std::string_view text) const {
  // An attribution pass has no times worth printing, and the table has no form for one placement.
  if (!options_.json && !options_.attribute && options_.placements.size() == kPlacements.size())
    print_result(text, out_.get());
}

void WorkerOutput::write(const Record& record) {
  const std::scoped_lock lock(mutex_);
  if (options_.process.records) print_result(record_lines(record), out_.get());
  apply_record(record, result_);
  if (const auto* note = std::get_if<Note>(&record)) print(fmt::format("# {}\n", printable(note->text)));
  if (const auto* limit = std::get_if<SizeLimit>(&record))
    print(fmt::format("#\n# Reducing maxBytes to {} due to memory limitation\n", limit->fitted));
  if (const auto* times = std::get_if<IterationTimes>(&record)) next_iterations_ = *times;
  if (const auto* point = std::get_if<Point>(&record)) add_point(*point);
  if (std::holds_alternative<RunEnd>(record)) end_run();
  if (std::holds_alternative<RunBegin>(record)) begin_run();
}

/// As in nccl-tests, all types, operators, roots and cycles of a collective share one table.
void WorkerOutput::begin_run() {
  const Run& run = result_.runs.back();
  if (table_ && table_->run.collective == run.collective && table_->run.launch == run.launch) return;
  end_table();
  table_ = {.settings = test_settings(options_, run.launch), .run = run, .start_time = local_time()};
  print(report::table_header(*table_));
  write_json_file(std::nullopt, false);
  if (run.devices.size() == 1)
    print_diagnostic(
        "warning: this job has one rank, so nothing crosses a link. Use -g, or a launcher such as mpirun.\n");
}

void WorkerOutput::add_point(const Point& point) {
  const Run& run = result_.runs.back();
  if (point.first_wrong)
    print_diagnostic(fmt::format("wrong result: {}.\n", printable(describe_mismatch(run, point))));
  row_.cells.push_back({point, std::exchange(next_iterations_, {})});
  if (row_.cells.size() < options_.placements.size()) return;
  row_.describe(run);
  print(report::table_row(table_->settings, row_));
  table_->add(std::exchange(row_, {}), json_path_.has_value());
  write_json_file(std::nullopt, false);
}

void WorkerOutput::end_run() {
  print(report::rank_time_lines(result_.runs.back()));
  // An endless run must not fill the memory with what no one will read.
  if (options_.cycles == 0 && !options_.json && result_.runs.size() > 1)
    result_.runs.erase(result_.runs.begin());
}

void WorkerOutput::end_table() {
  if (!table_) return;
  print(report::table_footer(*table_));
  is_fast_enough_ = is_fast_enough_ && table_->is_fast_enough();
}

/// Writes often enough that a killed run keeps its rows, but spends at most a twentieth of the time on it.
void WorkerOutput::write_json_file(const std::optional<std::string>& failure, bool is_final) {
  const Clock::time_point start = Clock::now();
  if (!json_path_ || (!is_final && start < next_json_write_)) return;
  const report::BenchTable empty{.settings = test_settings(options_, options_.launches.front()),
                                 .run = {.collective = options_.collectives.front()},
                                 .start_time = local_time()};
  write_file_atomically(*json_path_, report::render_test_json(table_ ? *table_ : empty, is_final, failure),
                        is_final ? Durability::survives_crash : Durability::scratch);
  next_json_write_ = start + (20 * (Clock::now() - start));
}

void WorkerOutput::print_findings() const {
  render::Document document;
  for (const diagnosis::Finding& finding : diagnosis::diagnose(result_)) {
    if ((finding.id == diagnosis::FindingId::straggler && options_.per_rank) ||
        (finding.id == diagnosis::FindingId::launch_bound && options_.enqueue_column))
      document.add(report::callout_of(finding));
  }
  if (!document.blocks.empty())
    print_diagnostic(render::render_terminal(document, render::style_of(STDERR_FILENO)));
}

bool WorkerOutput::finish(const std::optional<Failure>& failure) {
  // A thread that is stuck writing holds the lock for ever.
  const std::unique_lock lock(mutex_, std::chrono::seconds(1));
  if (!lock || !std::exchange(is_open_, false)) return true;
  try {
    if (failure) result_.failures.push_back(*failure);
    write_json_file(failure ? std::optional(failure->message) : std::nullopt, true);
    if (options_.json && !result_.runs.empty()) print_result(result_to_json(result_), out_.get());
    if (failure) return true;
    end_table();
    if (!options_.process.records && (options_.per_rank || options_.enqueue_column)) print_findings();
  } catch (const InputError&) {
    // An earlier failure matters more than this one.
    if (!failure) throw;
  }
  return is_fast_enough_;
}

}  // namespace commroof::cli
