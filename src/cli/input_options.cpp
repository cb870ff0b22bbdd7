#include "cli/input_options.hpp"

#include <fnmatch.h>

#include "analysis/known_hardware.hpp"
#include "core/environment.hpp"
#include "core/files.hpp"
#include "readers/inputs.hpp"

namespace commroof::cli {
namespace {

std::string as_link(const std::string& text) {
  if (analysis::parse_link(text)) return text;
  throw InputError(
      textf("'{}' is not a link such as nvlink4, nvlink3x4, pcie5, pcie4x8, or a line rate in GB/s.", text));
}

InputOptions::FileLabel as_file_label(const std::string& text) {
  const std::size_t colon = text.substr(0, text.find('=')).rfind(':');
  const auto pair = parse_variable(text.substr(colon + 1));
  if (!pair || pair->value.empty())
    throw InputError(textf("'{}' is not KEY=VALUE or FILES:KEY=VALUE.", text));
  return {colon == std::string::npos ? "" : text.substr(0, colon), {pair->name, pair->value}};
}

Collective as_collective(const std::string& text) {
  return find_collective(text) ? *find_collective(text) : require_name<Collective>(text);
}

}  // namespace

std::string as_nics(const std::string& text) {
  if (analysis::parse_nics(text)) return text;
  throw InputError(textf("'{}' is not a count and a rate in Gb/s, such as 8x400.", text));
}

void InputOptions::add_to(std::vector<Option>& options) {
  options.push_back(repeated("input", "PATH", "Files, folders, or - for standard input", paths, as_text));
  options.push_back(repeated("--label", "[FILES:]K=V", "Label runs, of files with FILES in their path",
                             labels, as_file_label));
  add_hints_to(options);
}

void InputOptions::add_hints_to(std::vector<Option>& options) {
  constexpr int kMostRanks = 1'000'000;
  options.push_back(flag("--json", "Print JSON", json));
  add_section(
      options, "What a log leaves unsaid",
      {value("--collective", "NAME", "For runs that do not name theirs", given.collective, as_collective),
       value("--ranks", "N", "For runs that do not state them", given.ranks, as_integer(1, kMostRanks)),
       value("--nodes", "N", "For runs that do not state them", given.nodes, as_integer(1, kMostRanks)),
       value("--link", "LINK", "Between GPUs: nvlink4, pcie5x8, or GB/s one way", link, as_link),
       value("--nics", "NxGBIT", "A node's NICs, such as 8x400", nics, as_nics)});
}

Result InputOptions::read() const {
  Result result = readers::read_inputs(paths, given);
  for (Run& run : result.runs) {
    if (link) run.given_link = link;
    if (nics) run.given_nics = nics;
  }
  for (const auto& [pattern, label] : labels) {
    bool used = false;
    for (Run& run : result.runs) {
      if (fnmatch(textf("*{}*", pattern).c_str(), run.source.value_or(Source{}).file.c_str(), 0) != 0)
        continue;
      set_label(run, label);
      used = true;
    }
    if (!used) throw InputError(textf("--label: no run is from a file with '{}' in its path.", pattern));
  }
  return result;
}

void InputOptions::protect_inputs(const Result& result, const std::string& output) const {
  Strings inputs = paths;
  for (const Run& run : result.runs) add_unique(inputs, run.source.value_or(Source{}).file);
  for (const ServingRun& run : result.serving) add_unique(inputs, run.source.value_or(Source{}).file);
  for (const Topology& topology : result.topologies) inputs.push_back(topology.source.file);
  for (const std::string& input : inputs) {
    if (file_exists(output) && real_path(input) == real_path(output)) {
      throw InputError(
          textf("{} is an input, and would be overwritten. Choose another place with -o.", output));
    }
  }
}

}  // namespace commroof::cli
