#include <algorithm>
#include <memory>

#include "cli/options/placement_options.hpp"
#include "cli/output/conclusion.hpp"
#include "comparison/arms.hpp"
#include "diagnosis/finding.hpp"
#include "readers/input/input_file.hpp"
#include "report/export/analysis_json.hpp"
#include "study/study_runner.hpp"
#include "supervisor/probe.hpp"
#include "system/host_state.hpp"
#include "util/console.hpp"
#include "util/signals.hpp"

namespace commroof::cli {
namespace {

struct StudyOptions {
  std::string name;
  PlacementOptions placement;
  ConclusionOptions conclusion;
  std::optional<int> repeats;
  std::optional<double> pause_s;
  std::optional<double> fail_over;
  std::vector<SizeRange> sizes;
  std::optional<Bytes> max_bytes;
  Strings libraries;
  Strings binaries;
  bool show = false;
  bool dry_run = false;
  bool require_quiet = false;
};

std::string read_study_text(const std::string& name) {
  constexpr std::size_t kMaxStudyBytes = kMiB;
  if (const auto text = study::built_in_study(name)) return std::string(*text);
  if (name != "-" && (!file_exists(name) || is_folder(name)))
    throw InputError(fmt::format("'{}' is neither a file nor a built-in study ({}).{}", name,
                                 join(study::built_in_names(), ", "),
                                 suggestion_for(name, study::built_in_names())));
  readers::InputFile input(name);
  std::string text;
  while (const auto line = input.next_line()) {
    text += std::string(line->text) + "\n";
    if (text.size() > kMaxStudyBytes)
      throw InputError(fmt::format("{}:{}: a study file must not exceed {}.", name, line->number,
                                   format_size(kMaxStudyBytes)));
  }
  return text;
}

study::StudyDefinition definition_of(const StudyOptions& options) {
  study::StudyDefinition definition = study::parse_study_file(read_study_text(options.name), options.name);
  definition.record.repeats = options.repeats.value_or(definition.record.repeats);
  definition.pause_s = options.pause_s.value_or(definition.pause_s);
  if (!options.sizes.empty()) {
    definition.sizes = options.sizes;
    definition.record.named_sizes.clear();
  }
  if (!options.libraries.empty()) definition.axes.libraries = options.libraries;
  if (definition.record.kind == StudyKind::libraries && definition.axes.libraries.empty() &&
      options.binaries.empty())
    throw InputError("this study compares libraries. Name them, as in --library old/lib --library new/lib.");
  return definition;
}

/// Throws if the machine is busy. Only the GPUs of the layout count, or all GPUs of a cluster.
void require_quiet(const supervisor::Layout& layout, std::vector<Host> hosts) {
  Result result{.hosts = std::move(hosts), .runs = {Run{}}};
  for (const VisibleGpu& gpu : layout.gpus) result.runs[0].devices.push_back({.uuid = gpu.uuid});
  for (const Host& host : result.hosts) {
    if (!layout.cluster || layout.medium == Medium::host_memory) break;
    for (const Gpu& gpu : host.before.gpus) result.runs[0].devices.push_back({.uuid = gpu.uuid});
  }
  for (const diagnosis::Finding& finding : diagnosis::diagnose(result)) {
    if (finding.id == diagnosis::FindingId::busy_machine)
      throw MeasurementError("the machine is busy, and --require-quiet was passed. " + finding.message);
  }
}

Repeat sample_load(const StudyOptions& options, const supervisor::Layout& layout, Host host) {
  if (options.placement.uses_launcher()) return {};
  host.before = system::read_snapshot();
  Repeat load{.cpu_busy_percent = host.before.cpu_busy_percent};
  for (const Gpu& gpu : host.before.gpus) {
    if (gpu.processes && std::ranges::find(layout.gpus, gpu.uuid, &VisibleGpu::uuid) != layout.gpus.end())
      load.gpu_processes = load.gpu_processes.value_or(0) + static_cast<int>(gpu.processes->size());
  }
  if (options.require_quiet) require_quiet(layout, {std::move(host)});
  return load;
}

study::Testbed testbed_of(const StudyOptions& options, const supervisor::Layout& layout) {
  const Seconds timeout(options.placement.timeout_s);
  return {.layout = layout,
          .binaries = options.binaries,
          .max_bytes = options.max_bytes,
          .probe_library = [timeout](const std::string& path) {
            return supervisor::probe({"--library-only", "--nccl-lib", path}, timeout);
          }};
}

std::vector<comparison::ArmPair> gated_arms(const StudyOptions& options, const study::StudyPlan& plan) {
  std::vector<comparison::ArmPair> pairs;
  for (const study::Arm& arm : plan.arms) {
    const comparison::ArmPair pair{arm.with_first_library.value_or(""), arm.name};
    if (arm.with_first_library && std::ranges::count(pairs, pair) == 0) pairs.push_back(pair);
  }
  if (options.fail_over && pairs.empty())
    throw InputError(
        "--fail-over holds each library to the first, so it needs at least two, each named with --library.");
  return pairs;
}

void print_dry_run(const StudyOptions& options, const study::StudyPlan& plan) {
  const std::vector<PlannedArm> arms = study::list_commands(plan, Seconds(options.placement.timeout_s));
  const Seconds time = study::estimate_time(plan);
  if (options.conclusion.json) {
    print_result(report::render_dry_run_json(arms, plan.notes, plan.record.repeats, time.count()));
    return;
  }
  const auto print_line = [](const std::string& line) { print_result(printable(line) + "\n"); };
  for (const Note& note : plan.notes) print_line("# " + note.text);
  for (const PlannedArm& arm : arms) {
    print_line(fmt::format("# {}: {}{}", name_of(arm.collective), arm.name,
                           arm.unsupported ? " is unsupported: " + *arm.unsupported : ""));
    for (const std::string& command : arm.commands) print_line(command);
  }
  print_line(fmt::format(
      "# The study runs {} in {} and takes about {}. It skips arms that the library does not support.",
      counted(plan.arms.size(), "arm"), counted(plan.record.repeats, "round"), describe_duration(time)));
}

ExitCode run_study(StudyOptions options, const Strings& command_line) {
  if (options.show) {
    if (options.conclusion.json) throw InputError("--show prints TOML, so it cannot be used with --json.");
    print_result(read_study_text(options.name));
    return ExitCode::fine;
  }
  const study::StudyDefinition definition = definition_of(options);
  std::optional<std::string>& first_library = options.placement.hardware.nccl_lib;
  if (!first_library && !definition.axes.libraries.empty())
    first_library = study::library_path(definition.axes.libraries.front());

  const Stopwatch wall_clock;
  catch_interrupts();
  Result result = result_of_command(command_line);
  if (options.dry_run) {
    // A launcher's ranks may need a shared folder to rendezvous, and the study's own may be in use.
    const std::optional<std::string>& output = options.conclusion.output;
    std::optional<ResultFolder> rendezvous;
    if (options.placement.uses_launcher() && !(output && is_folder(*output)))
      rendezvous.emplace(output, false);
    const supervisor::Layout layout =
        options.placement.lay_out(rendezvous ? rendezvous->path() : output.value_or(""), result);
    print_dry_run(options, study::plan_study(definition, testbed_of(options, layout)));
    return ExitCode::fine;
  }
  ResultFolder folder(options.conclusion.output, options.conclusion.overwrite, {.resumes = true});
  const supervisor::Layout layout = options.placement.lay_out(folder.path(), result);
  const study::StudyPlan plan = study::plan_study(definition, testbed_of(options, layout));
  const std::vector<comparison::ArmPair> gated = gated_arms(options, plan);
  options.placement.announce(plan.arms.back().layout, counted(plan.arms.size(), "arm"));
  if (options.require_quiet) require_quiet(layout, result.hosts);

  folder.create();
  const study::Journal journal(folder.steps(), study::describe_plan(plan, result.hosts),
                               options.conclusion.overwrite);
  print_diagnostic(fmt::format("To resume after an interruption, run the same command with -o {}{}.\n",
                               printable(shell_command({folder.path()})),
                               options.conclusion.overwrite ? " and without --overwrite" : ""));
  {
    ProgressLine progress;
    const Host host = result.hosts.front();
    study::run_study(
        options.placement.job_context(layout, folder, progress), plan, journal,
        [&] { return sample_load(options, layout, host); }, result);
  }
  options.placement.add_final_snapshots(layout, result);
  result.wall_time_s = wall_clock.elapsed().count();
  diagnosis::Findings findings = diagnosis::diagnose(result);
  if (options.fail_over) {
    std::ranges::move(comparison::gate_arms(result, gated, *options.fail_over), std::back_inserter(findings));
    std::ranges::stable_sort(findings, std::greater{}, &diagnosis::Finding::level);
  }
  return options.conclusion.conclude(result, findings, folder);
}

std::string as_folder(const std::string& text) {
  if (!is_folder(text)) throw InputError(fmt::format("{} is not a folder.", text));
  // The programs are started through env, which would take the path for a variable.
  if (contains(real_path(text), "="))
    throw InputError(fmt::format("the path {} must not contain '='.", real_path(text)));
  return text;
}

}  // namespace

Command study_command() {
  auto o = std::make_shared<StudyOptions>();
  Command command{
      .name = "study",
      .summary = "Run an experiment of several arms, interleaved and repeated",
      .examples =
          "  commroof study algorithms\n"
          "  commroof study libraries --library nccl-2.28/ --library nccl-2.30/\n"
          "  commroof study --show latency >mine.toml; commroof study mine.toml -o mine\n",
      .options = {offering(study::built_in_names,
                           value("study", "STUDY", "A TOML file, or " + join(study::built_in_names(), ", "),
                                 o->name, as_text)),
                  flag("--show", "Print the study's file", o->show),
                  flag("--dry-run", "Print the commands and a time estimate", o->dry_run),
                  flag("--require-quiet", "Stop if the machine is busy", o->require_quiet),
                  value("--repeats", "N", "Number of rounds, each in fresh processes", o->repeats,
                        as_integer(1, 1000)),
                  value("--pause", "SECONDS", "Time to wait between rounds", o->pause_s, as_real),
                  value("--sizes", "LIST", "Replace the study's sizes, as in 16K,1M-1G/4", o->sizes,
                        as_size_ranges),
                  value("--max-bytes", "SIZE", "Leave out larger sizes", o->max_bytes, as_size),
                  repeated("--library", "[NAME=]PATH", "A library to compare (repeatable)", o->libraries,
                           as_text),
                  value("--fail-over", "PERCENT",
                        "Exit with 1 unless each library is at most this much slower than the first",
                        o->fail_over, as_percentage),
                  repeated("--binaries", "DIR", "Run nccl-tests' or mscclpp-test's programs", o->binaries,
                           as_folder)},
      .run = [o](const Strings& command_line) { return run_study(*o, command_line); }};
  o->conclusion.add_to(command.options);
  o->placement.add_to(command.options);
  return command;
}

}  // namespace commroof::cli
