#include <algorithm>
#include <memory>

#include "cli/options/input_options.hpp"
#include "readers/parsed_file.hpp"
#include "report/export/csv.hpp"
#include "report/job_section.hpp"
#include "report/link_section.hpp"
#include "report/serving_section.hpp"
#include "report/sweeps/sections.hpp"
#include "report/traces/trace_section.hpp"
#include "result/parts.hpp"
#include "result/result_json.hpp"
#include "util/console.hpp"
#include "util/files.hpp"

namespace commroof::cli {
namespace {

struct ImportOptions {
  InputOptions inputs;
  std::optional<std::string> output;
  bool csv = false;
  bool overwrite = false;
};

/// Zero rows is never a silent success.
bool warn_of_gaps(const Result& result, bool as_csv) {
  const auto warn = [](const std::string& text) {
    print_diagnostic(fmt::format("warning: {}\n", printable(text)));
  };
  for (const std::string& text : unread_inputs(result)) warn(text);
  const bool needs_json = has_progress(result) || !result.link_tests.empty() || !result.jobs.empty();
  bool lacks_rows = result.runs.empty() && result.serving.empty() && (as_csv || !needs_json);
  if (as_csv && needs_json) {
    warn(
        "a CSV file cannot hold traces, dumps, call logs, RAS reports or tests of links. Write JSON to keep "
        "them.");
  } else if (lacks_rows) {
    warn(main_part(result) ? "the inputs hold no run. Use commroof check to see what they show."
                           : "the inputs describe a machine, but hold no run.");
  }
  for (const Run& run : result.runs) {
    // The log of a job is kept whole beside its dumps, and was never meant to have rows.
    if (!run.points.empty() || (needs_json && !as_csv && tool_of(run) == Tool::debug_log)) continue;
    lacks_rows = true;
    warn(fmt::format("{}: this {} has no rows. Use commroof check to see what else it shows.",
                     describe_source(run.source.value_or(Source{})),
                     tool_of(run) == Tool::debug_log ? "job's log" : "run"));
  }
  return lacks_rows || std::ranges::count(result.notes, name_of(NoteId::no_measurement), &Note::id) > 0;
}

/// What commroof could not open again is not written.
std::string readable_json(const Result& result) {
  std::string json = result_to_json(result);
  if (json.size() > readers::kMaxResultBytes) {
    throw InputError(fmt::format(
        "the result would take {}, and commroof opens up to {}. Import the logs in several parts.",
        format_size(json.size()), format_size(readers::kMaxResultBytes)));
  }
  return json;
}

std::string readable_csv(const Result& result) {
  std::size_t points = 0;
  for (const Run& run : result.runs) points += run.points.size();
  std::size_t serving_points = 0;
  for (const ServingRun& run : result.serving) serving_points += run.points.size();
  if (points > readers::kMaxPointsPerFile || serving_points > readers::kMaxServingResultsPerFile ||
      result.runs.size() + result.failures.size() + result.notes.size() > readers::kMaxRunsPerFile) {
    throw InputError(fmt::format(
        "commroof opens a CSV file of up to {} runs, {} points and {} serving results, and this one would "
        "hold more. Write JSON, or import the logs in several parts.",
        readers::kMaxRunsPerFile, readers::kMaxPointsPerFile, readers::kMaxServingResultsPerFile));
  }
  return report::render_csv(result);
}

ExitCode import_inputs(const ImportOptions& options) {
  if (options.csv && options.inputs.json) throw InputError("choose one of --json and --csv.");
  const Result result = options.inputs.read();
  const bool as_csv =
      options.csv || (!options.inputs.json && options.output && options.output->ends_with(".csv"));
  if (options.output) {
    options.inputs.protect_files(result, {*options.output}, options.overwrite);
    if (const std::string file = real_path(*options.output);
        file.ends_with("/result.json") || file.ends_with("/result.csv"))
      options.inputs.protect_measurement(result, file.substr(0, file.rfind('/')));

    write_file_atomically(*options.output, as_csv ? readable_csv(result) : readable_json(result));
  }
  if (options.inputs.json) {
    print_result(readable_json(result));
  } else if (options.csv && !options.output) {
    print_result(readable_csv(result));
  } else {
    render::Document listing;
    listing.add_filled(report::inputs_table(result));
    report::add_serving_section(listing, result);
    report::add_link_section(listing, result, false);
    if (has_progress(result)) listing.add(render::Paragraph{report::describe_job_evidence(result) + "."});
    if (!result.jobs.empty()) listing.add(render::Paragraph{report::describe_traced_jobs(result) + "."});
    report::add_log_section(listing, result);
    print_result(render::render_terminal(listing, render::style_of(STDOUT_FILENO)));
  }
  return warn_of_gaps(result, as_csv) ? ExitCode::problem_found : ExitCode::fine;
}

}  // namespace

Command import_command() {
  auto o = std::make_shared<ImportOptions>();
  Command command{.name = "import",
                  .summary = "Convert other tools' output into JSON or CSV",
                  .examples =
                      "  commroof import all_reduce.log\n"
                      "  commroof import logs/ -o cluster.json\n"
                      "  kubectl logs launcher | commroof import - --csv\n",
                  .options = {value("-o,--output", "FILE", "Write a result file; CSV if it ends in .csv",
                                    o->output, as_text),
                              flag("--overwrite", "Replace a file that commroof did not write", o->overwrite),
                              flag("--csv", "Print CSV, one row per point", o->csv)},
                  .run = [o](const Strings& /*command_line*/) { return import_inputs(*o); }};
  o->inputs.add_to(command.options);
  return command;
}

}  // namespace commroof::cli
