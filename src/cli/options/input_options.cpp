#include "cli/options/input_options.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <set>

#include "hardware/gpus.hpp"
#include "hardware/links.hpp"
#include "readers/folder.hpp"
#include "readers/inputs.hpp"
#include "report/export/own_files.hpp"
#include "util/environment.hpp"
#include "util/files.hpp"

namespace commroof::cli {
namespace {

constexpr std::array<std::string_view, 9> kOwnLabels{kArmLabel,   kVariantLabel, kPairLabel,
                                                     kScopeLabel, kChainLabel,   kCycleLabel,
                                                     kTimeLabel,  kSizesLabel,   kEpilogueLabel};

InputOptions::FileLabel as_file_label(const std::string& text) {
  const std::size_t colon = text.substr(0, text.find('=')).rfind(':');
  const auto pair = parse_variable(text.substr(colon + 1));
  if (!pair || pair->value.empty())
    throw InputError(fmt::format("'{}' is not KEY=VALUE or FILES:KEY=VALUE.", text));
  if (std::ranges::find(kOwnLabels, pair->name) != kOwnLabels.end())
    throw InputError(fmt::format(
        "the key '{}' has a meaning to commroof, and would change the verdict. Choose another.", pair->name));
  return {colon == std::string::npos ? "" : text.substr(0, colon), {pair->name, pair->value}};
}

std::set<std::string> real_paths_of_inputs(const Strings& named, const Result& result) {
  std::set<std::string> files(named.begin(), named.end());
  for (const Run& run : result.runs) files.insert(run.source.value_or(Source{}).file);
  for (const ServingRun& run : result.serving) files.insert(run.source.value_or(Source{}).file);
  for (const LinkTest& test : result.link_tests) files.insert(test.source.file);
  for (const Topology& topology : result.topologies) files.insert(topology.source.file);
  for (const JobLog& log : result.job_logs) files.insert(log.file);
  for (const RankProgress& dump : result.dumps) files.insert(dump.source.file);
  for (const RasReport& report : result.ras_reports) files.insert(report.source.file);
  for (const TracedJob& job : result.jobs) {
    for (const TracedRank& rank : job.ranks) files.insert(rank.source.file);
  }
  std::set<std::string> real;
  for (const std::string& file : files) real.insert(real_path(file));
  return real;
}

void add_given_hardware(const InputOptions& given, Result& result) {
  for (LinkTest& test : result.link_tests) {
    if (given.nics) test.given_nics = given.nics;
    if (!test.gpu) test.gpu = given.gpu;
  }
  for (TracedJob& job : result.jobs) {
    if (given.link) job.given_link = given.link;
    if (given.nics) job.given_nics = given.nics;
    if (given.given.nodes) job.given_nodes = given.given.nodes;
    if (given.gpu && hardware::find_gpu(job.gpu.value_or("")) == nullptr) job.gpu = given.gpu;
  }
  for (Run& run : result.runs) {
    if (given.link) run.given_link = given.link;
    if (given.nics) run.given_nics = given.nics;
    if (given.gpu) run.given_gpu = given.gpu;
    if (given.gpu && !run.medium && tool_of(run) == Tool::csv) run.medium = Medium::gpus;
  }
}

}  // namespace

Collective as_collective(const std::string& text) {
  const auto known = find_collective(text.substr(0, text.rfind("_perf")));
  return known ? *known : require_name<Collective>(text);
}

std::string as_link(const std::string& text) {
  if (hardware::parse_link(text)) return text;
  throw InputError(fmt::format(
      "'{}' is not a link such as nvlink4, nvlink3x4, pcie5, pcie4x8, or a line rate in GB/s.", text));
}

std::string as_nics(const std::string& text) {
  if (hardware::parse_nics(text)) return text;
  throw InputError(fmt::format("'{}' is not a count and a rate in Gb/s, such as 8x400.", text));
}

void InputOptions::add_to(std::vector<Option>& options) {
  options.push_back(repeated("input", "PATH", "Files, folders, or - for standard input", paths, as_text));
  options.push_back(repeated("--label", "[FILES:]K=V",
                             "Label the runs, or only those with FILES in their path", labels,
                             as_file_label));
  add_hints_to(options);
}

void InputOptions::add_hints_to(std::vector<Option>& options) {
  constexpr int kMaxRanks = 1'000'000;
  options.push_back(flag("--json", "Print JSON", json));
  add_section(
      options, "Facts that a log may not state",
      {value("--collective", "NAME", "The collective, for runs that do not name it", given.collective,
             as_collective),
       value("--ranks", "N", "The number of ranks, for runs that do not state it", given.ranks,
             as_integer(1, kMaxRanks)),
       value("--nodes", "N", "The number of nodes, for runs that do not state it", given.nodes,
             as_integer(1, kMaxRanks)),
       offering(hardware::gpu_names, value("--gpu", "NAME", "The GPU, for runs that do not name it", gpu,
                                           [this](const std::string& name) {
                                             return hardware::gpu_named(*(gpu_as_given = name)).name;
                                           })),
       value("--link", "LINK", "The link between GPUs: nvlink4, pcie5x8, or GB/s one way", link, as_link),
       value("--nics", "NxGBIT", "The NICs of one node and their Gb/s, such as 8x400", nics, as_nics)});
}

Result InputOptions::read() const { return std::move(read_apart({paths}).front()); }

std::vector<Result> InputOptions::read_apart(const std::vector<Strings>& sides) const {
  std::vector<Result> results;
  results.reserve(sides.size());
  std::vector<Run*> runs;
  for (const Strings& side : sides) {
    for (Run& run : results.emplace_back(readers::read_inputs(side, given)).runs) runs.push_back(&run);
    add_given_hardware(*this, results.back());
  }
  if (runs.empty() && !labels.empty()) throw InputError("--label: the inputs hold no run of a collective.");
  for (const auto& [pattern, label] : labels) {
    bool used = false;
    for (Run* run : runs) {
      if (fnmatch(fmt::format("*{}*", pattern).c_str(), run->source.value_or(Source{}).file.c_str(), 0) != 0)
        continue;
      set_label(*run, label);
      used = true;
    }
    if (!used)
      throw InputError(fmt::format("--label: no run is from a file with '{}' in its path.", pattern));
  }
  return results;
}

void InputOptions::protect_files(const Result& result, const Strings& outputs, bool overwrite) const {
  const std::set<std::string> inputs = real_paths_of_inputs(paths, result);
  for (const std::string& output : outputs) {
    if (file_exists(output) && inputs.contains(real_path(output)))
      throw InputError(
          fmt::format("{} is an input, and would be overwritten. Choose another place with -o.", output));
    if (!overwrite && report::holds_foreign_content(output)) {
      throw InputError(fmt::format(
          "{} exists, and commroof did not write it. Choose another place with -o, or pass --overwrite.",
          output));
    }
  }
}

void InputOptions::protect_measurement(const Result& result, const std::string& folder) const {
  if (!readers::is_result_folder(folder)) return;
  const std::set<std::string> inputs = real_paths_of_inputs(paths, result);
  if (!inputs.contains(real_path(folder)) && !inputs.contains(real_path(folder + "/result.json")))
    throw InputError(fmt::format("{} holds another measurement. Choose another place with -o.", folder));
}

}  // namespace commroof::cli
