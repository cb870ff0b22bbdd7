#include "cli/worker_output.hpp"

#include <fcntl.h>

#include "cli/console.hpp"
#include "core/result_json.hpp"
#include "report/nccl_tests_table.hpp"

namespace commroof::cli {
namespace {

std::string configuration_lines(const BenchOptions& options, const Run& run) {
  const SizeRange& sizes = options.sizes;
  const bool multiplies = sizes.factor > 1;
  return textf(
      "# Collective test starting: {}_perf\n# nThread {} nGpus 1 minBytes {} maxBytes {} step: {}({}) warmup "
      "iters: {} "
      "iters: {} agg iters: 1 validation: {} graph: {}\n{}",
      name_of(run.collective.value()), options.threads, sizes.min, sizes.max,
      multiplies ? sizes.factor : sizes.step, multiplies ? "factor" : "bytes", options.warmups,
      options.iterations, options.checks,
      run.launch == Launch::graph ? std::max(options.graph_launches, 1) : 0,
      options.adaptive
          ? "# Adaptive: times are medians, low and high their 95% interval; the counts above do not apply\n"
          : "");
}

}  // namespace

WorkerOutput::WorkerOutput(const BenchOptions& options)
    : options_(options),
      out_(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)),
      result_{.created_by = std::string(product_version())} {
  // NCCL logs to standard output, which would break the JSON or a record.
  if (options.json || options.records) dup2(STDERR_FILENO, STDOUT_FILENO);
}

void WorkerOutput::take(const Record& record) {
  const std::scoped_lock lock(mutex_);
  if (options_.records) print_result(encode_record(record) + "\n", out_.get());
  apply_record(record, result_);
  // An attribution pass has no times worth printing.
  if (!options_.json && !options_.attribute) print_result(table_text(record), out_.get());
  if (const auto* point = std::get_if<Point>(&record); point != nullptr && point->first_wrong) {
    print_diagnostic(textf("wrong result: {}.\n", describe_mismatch(result_.runs.back(), *point)));
  }
}

std::string WorkerOutput::table_text(const Record& record) {
  if (const auto* note = std::get_if<Note>(&record)) return textf("# {}\n", note->text);
  if (std::holds_alternative<Run>(record)) header_is_due_ = true;
  const auto* const point = std::get_if<Point>(&record);
  if (point == nullptr && !std::holds_alternative<RunEnd>(record)) return "";

  const Run& run = result_.runs.back();
  std::string text;
  if (std::exchange(header_is_due_, false))
    text = configuration_lines(options_, run) + report::table_header(run, options_.adaptive);
  if (point == nullptr) return text + report::table_footer(run);
  if (point->placement == Placement::in_place) {
    text += report::table_row(run, run.points.at(run.points.size() - 2), *point, options_.adaptive);
  }
  return text;
}

void WorkerOutput::finish() {
  const std::scoped_lock lock(mutex_);
  if (options_.json && !result_.runs.empty()) print_result(result_to_json(result_), out_.get());
}

}  // namespace commroof::cli
