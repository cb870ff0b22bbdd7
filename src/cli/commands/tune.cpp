#include <algorithm>
#include <memory>

#include "cli/options/decode_options.hpp"
#include "cli/options/job_options.hpp"
#include "cli/options/placement_options.hpp"
#include "cli/output/conclusion.hpp"
#include "readers/settings_list.hpp"
#include "study/rank_shapes.hpp"
#include "tuning/job_mix.hpp"
#include "tuning/list_evaluation.hpp"
#include "tuning/nccl_benchmarker.hpp"
#include "tuning/token_gains.hpp"
#include "util/console.hpp"
#include "util/signals.hpp"

namespace commroof::cli {
namespace {

constexpr const char* kEnvironmentFile = "nccl.env";
constexpr const char* kRulesFile = "nccl-rules.txt";

struct TuneOptions {
  PlacementOptions placement;
  ConclusionOptions conclusion;
  DecodeOptions serving;
  JobOptions job;
  std::vector<Collective> collectives;
  std::vector<SizeRange> sizes;
  std::optional<Datatype> datatype;
  bool graph = false;
  bool eager = false;
  Registration registration = Registration::none;
  Seconds budget{300};
  std::vector<TuneStage> stages;
  std::vector<tuning::Condition> assumed;
  std::optional<std::string> list;

  [[nodiscard]] bool has_model() const { return serving.serving.model || serving.layers || serving.hidden; }
};

Seconds as_budget(const std::string& text) {
  const Seconds budget = as_time(text);
  if (budget < Seconds(30) || budget > Seconds(86'400))
    throw InputError("the budget must be from 30s to 24h.");
  return budget;
}

void check_tune_options(const TuneOptions& options) {
  const DecodeOptions& serving = options.serving;
  if (options.graph && options.eager) throw InputError("--graph and --eager cannot be used together.");
  if (options.list && !options.stages.empty())
    throw InputError("--only limits a search, so it cannot be used with --try.");
  if (!options.list && contains(environment_value(kPluginVariable).value_or(""), "commroof"))
    throw InputError(
        fmt::format("{} loads the rules of an earlier search, which would be mistaken for NCCL's defaults. "
                    "Use a shell that has not sourced nccl.env.",
                    kPluginVariable));
  if (options.job.is_given() &&
      (options.has_model() || !options.sizes.empty() || !options.collectives.empty()))
    throw InputError(
        "--sizes, --collective and a model cannot be used with --from, whose job determines the calls.");
  if (options.has_model() && (!options.sizes.empty() || !options.collectives.empty()))
    throw InputError("--sizes and --collective cannot be used with a model, which determines both.");
  if (!options.has_model() &&
      (!serving.batches.empty() || !serving.observed_tok_s.empty() || !serving.tp_sizes.empty()))
    throw InputError("--tp, --batch and --observed-tok-s need --model.");
  if (serving.tp_sizes.size() > 1 || serving.tp_sizes == std::vector{1} ||
      (!serving.tp_sizes.empty() && options.placement.ranks))
    throw InputError("--tp takes one TP size of at least 2, and cannot be used with --ranks.");
  if (options.placement.hardware.backend.value_or(backends::BackendKind::nccl) != backends::BackendKind::nccl)
    throw InputError("tune works only with NCCL, so it accepts no other --backend.");
  for (const Collective collective : options.collectives) {
    if (!tuning::is_tunable(collective))
      throw InputError(
          fmt::format("--collective: {} cannot be tuned, since NCCL builds it from sends and receives.",
                      name_of(collective)));
  }
}

std::vector<tuning::BatchLoad> loads_of(const TuneOptions& options) {
  std::vector<tuning::BatchLoad> loads;
  Strings ignored;
  DecodeOptions asked = options.serving;
  asked.tp_sizes.assign(1, 2);
  for (const decode::ServingCase& one :
       options.has_model() ? asked.cases({}, ignored) : std::vector<decode::ServingCase>{})
    loads.push_back({one.workload.batch, one.observed_tpot_ms
                                             ? std::optional(1e3 * one.workload.batch / *one.observed_tpot_ms)
                                             : std::nullopt});
  return loads;
}

SizeRange sizes_of(const TuneOptions& options, const std::optional<Model>& model) {
  std::vector<SizeRange> ranges = options.sizes;
  for (const tuning::BatchLoad& load : loads_of(options)) {
    const Bytes message = decode::message_bytes(model.value(), load.batch);
    ranges.push_back({message, message});
  }
  SizeRange sizes = list_of_sizes(ranges.empty() ? std::vector{parse_size_range("4K-64M")} : ranges);
  if (sizes.listed.size() * std::max<std::size_t>(options.collectives.size(), 1) > tuning::kMaxTunedSizes)
    throw InputError(
        fmt::format("tune takes at most {} sizes over all collectives. Use a larger factor, as in 1K-1G/4.",
                    tuning::kMaxTunedSizes));
  return sizes;
}

std::optional<tuning::JobMix> mix_of(const TuneOptions& options, const Result& inputs) {
  if (inputs.jobs.empty()) return std::nullopt;
  tuning::MixChoice choice{.ranks = options.placement.ranks, .datatype = options.datatype};
  if (options.graph || options.eager) choice.launch = options.graph ? Launch::graph : Launch::eager;
  return tuning::mix_of_job(inputs.jobs.front(), choice);
}

supervisor::Layout layout_for_mix(const supervisor::Layout& whole, const analysis::JobCall& call) {
  if (auto part = study::layout_for_group(whole, call.ranks, call.nodes)) return std::move(*part);
  throw InputError(
      fmt::format("--from: the job's {} cannot be tuned here, because {}. Name more hosts with --hosts, or "
                  "another of the job's group sizes with --ranks.",
                  describe_job_call(call), study::describe_misfit(whole)));
}

supervisor::Layout lay_out_for_tuning(const TuneOptions& options, const std::optional<tuning::JobMix>& mix,
                                      const ResultFolder& folder, Result& result) {
  PlacementOptions placement = options.placement;
  placement.hardware.backend = backends::BackendKind::nccl;
  const std::vector<int>& tp_sizes = options.serving.tp_sizes;
  if (!tp_sizes.empty() && !placement.uses_launcher()) placement.ranks = tp_sizes.front();
  // With a job, --ranks has chosen among its groups, which may span several hosts.
  if (mix && placement.uses_launcher()) placement.ranks.reset();
  supervisor::Layout layout = placement.lay_out(folder.path(), result);
  if (mix) layout = layout_for_mix(layout, mix->heaviest);
  layout = study::layout_for_tp(layout, tp_sizes.empty() ? layout.ranks : tp_sizes.front());
  if (family_of(layout.library) != LibraryFamily::nccl)
    throw InputError(fmt::format("tune works only with NCCL, not {}.", describe_library(layout.library)));
  return layout;
}

tuning::TuneTarget target_of(const TuneOptions& options, const SizeRange& sizes, Datatype datatype,
                             const supervisor::Layout& layout, const Host& host) {
  const bool under_graphs = options.graph || (options.has_model() && !options.eager);
  tuning::TuneTarget target{.config = {.launch = under_graphs ? Launch::graph : Launch::eager,
                                       .registration = options.registration},
                            .budget = options.budget,
                            .medium = layout.medium,
                            .ranks = layout.ranks,
                            .nodes = layout.nodes,
                            .has_nvlink = supervisor::is_joined_by_nvlink(layout, host),
                            .assumed = options.assumed};
  if (!options.stages.empty()) target.stages = options.stages;
  for (const Collective collective :
       options.collectives.empty() ? std::vector{Collective::all_reduce} : options.collectives) {
    if (std::ranges::find(target.sizes, collective, &Trial::collective) != target.sizes.end()) continue;
    const std::vector<Bytes> useful = useful_sizes(sizes, collective, layout.ranks, size_of(datatype));
    if (useful.empty())
      throw InputError(
          fmt::format("--sizes: {} needs at least 16 bytes for each rank.", name_of(collective)));
    for (const Bytes bytes : useful) target.sizes.push_back({collective, bytes});
  }
  return target;
}

/// The rules are tested in a folder that all ranks see. An earlier search's files stay until this one ends.
tuning::TuneResult search_into(const std::string& folder, const supervisor::Layout& layout,
                               tuning::Benchmarker& benchmarker, const tuning::TuneTarget& target) {
  const TemporaryFolder trial(layout.shared_folder);
  tuning::TuneResult tuned = tuning::tune(benchmarker, target, [&](const std::string& text) {
    write_file_atomically(trial.path() + "/rules", text);
    return std::vector<Variable>{{kPluginVariable, tuner_plugin_path()},
                                 {kRulesVariable, trial.path() + "/rules"}};
  });
  const std::string rules_path = fmt::format("{}/{}", real_path(folder), kRulesFile);
  for (tuning::RecommendedVariable& setting : tuned.environment) {
    if (setting.variable.name == kRulesVariable) setting.variable.value = rules_path;
  }
  write_file_atomically(rules_path, tuned.rule_file.empty()
                                        ? tuning::render_rules({}, target.ranks, target.nodes)
                                        : tuned.rule_file);
  write_file_atomically(fmt::format("{}/{}", folder, kEnvironmentFile),
                        tuning::render_environment(tuned.environment, tuned.record.conditional));
  return tuned;
}

ExitCode run_tune(const TuneOptions& options, const Strings& command_line) {
  check_tune_options(options);
  const auto model = options.has_model() ? std::optional(options.serving.read_model()) : std::nullopt;
  const SizeRange sizes = sizes_of(options, model);
  const Result inputs = options.job.is_given() ? options.job.read(options.conclusion.output) : Result{};
  const std::optional<tuning::JobMix> mix = mix_of(options, inputs);
  const Datatype usual_type = model ? Datatype::bfloat16 : Datatype::float32;
  const Datatype datatype = mix ? mix->datatype : options.datatype.value_or(usual_type);
  const std::vector<Variable> list =
      options.list ? readers::read_settings_list(readers::InputFile(*options.list)) : std::vector<Variable>{};
  // A missing plugin should fail before the long search.
  (void)tuner_plugin_path();

  const Stopwatch wall_clock;
  catch_interrupts();
  Result result = result_of_command(command_line);
  result.notes = inputs.notes;
  ResultFolder folder(options.conclusion.output, options.conclusion.overwrite,
                      {options.list ? Strings{} : Strings{kEnvironmentFile, kRulesFile}});
  const supervisor::Layout layout = lay_out_for_tuning(options, mix, folder, result);
  tuning::TuneTarget target = target_of(options, sizes, datatype, layout, result.hosts.front());
  if (mix) tuning::aim_at_mix(*mix, target);
  target.budget -= wall_clock.elapsed();
  options.placement.announce(layout, describe_library(layout.library));
  folder.create();
  tuning::TuneResult tuned;
  {
    ProgressLine progress;
    tuning::NcclBenchmarker benchmarker(options.placement.job_context(layout, folder, progress), datatype,
                                        target.budget);
    tuned = options.list ? tuning::evaluate_settings_list(benchmarker, target, list)
                         : search_into(folder.path(), layout, benchmarker, target);
  }
  if (model) {
    tuned.record.model = model->name;
    tuned.record.tokens = tuning::token_gains(tuned, *model, layout.ranks, loads_of(options));
  }
  for (const tuning::Condition condition : options.assumed)
    add_unique(tuned.record.assumed, name_of(condition));
  result.tune = std::move(tuned.record);
  result.runs = std::move(tuned.runs);
  result.failures = std::move(tuned.failures);
  if (mix) tuning::record_job(inputs.jobs.front(), *mix, result);
  options.placement.add_final_snapshots(layout, result);
  result.wall_time_s = wall_clock.elapsed().count();
  const ExitCode code = options.conclusion.conclude(result, diagnosis::diagnose(result), folder);
  if (!tuned.environment.empty())
    print_diagnostic(
        fmt::format("To apply these settings, run: source {}\n",
                    printable(shell_command({fmt::format("{}/{}", folder.path(), kEnvironmentFile)}))));
  return tuned.has_wrong_results ? ExitCode::problem_found : code;
}

}  // namespace

Command tune_command() {
  auto o = std::make_shared<TuneOptions>();
  Command command{
      .name = "tune",
      .summary = "Find the NCCL settings that help, or show that none do",
      .examples =
          "  commroof tune --sizes 16K-4M --graph --budget 5m\n"
          "  commroof tune --model config.json --tp 4 --batch 1,8\n"
          "  commroof tune --from profile/\n"
          "  commroof tune --try settings-from-a-blog.txt --sizes 14K --graph\n",
      .options = {value("--sizes", "LIST", "Message sizes, such as 14K,1M-1G/4 (4K-64M)", o->sizes,
                        as_size_ranges),
                  value("--collective", "LIST", "Collectives to tune (all_reduce)", o->collectives,
                        as_names<Collective>),
                  value("-d,--datatype", "TYPE", "Datatype (float, or bfloat16 with a model)", o->datatype,
                        require_name<Datatype>),
                  flag("--graph", "Tune for CUDA graphs (the default with a model)", o->graph),
                  flag("--eager", "Tune for eager launches (the default otherwise)", o->eager),
                  value("--registration", "KIND", "Buffer registration: none, local or symmetric",
                        o->registration, require_name<Registration>),
                  value("--budget", "TIME", "Time to spend, such as 90s (5m)", o->budget, as_budget),
                  value("--only", "LIST", "Stages to search: environment, rules, application", o->stages,
                        as_names<TuneStage>),
                  value("--assume", "LIST", "Conditions that hold, such as no-graph-mixing", o->assumed,
                        as_names<tuning::Condition>),
                  value("--try", "FILE", "Evaluate these settings instead of searching", o->list, as_text)},
      .run = [o](const Strings& command_line) { return run_tune(*o, command_line); }};
  o->job.add_to(command.options, "Tune for the calls of this profile or these traces");
  std::vector<Option> serving;
  o->serving.add_to(serving);
  for (Option& option : serving) {
    constexpr std::array<std::string_view, 7> kWanted{
        "--model", "--model-type", "--layers", "--hidden", "--tp", "--batch", "--observed-tok-s"};
    if (option.names == "--tp") option = {option.names, "N", "TP size of the model", option.kind, option.set};
    if (std::ranges::find(kWanted, option.names) != kWanted.end()) command.options.push_back(option);
  }
  o->conclusion.add_to(command.options);
  o->placement.add_to(command.options);
  std::ranges::find(command.options, "--backend", &Option::names)->hidden = true;
  return command;
}

}  // namespace commroof::cli
