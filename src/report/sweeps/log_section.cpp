#include <algorithm>
#include <set>
#include <utility>

#include "report/sweeps/sections.hpp"
#include "report/wording.hpp"

namespace commroof::report {
namespace {

constexpr std::size_t kMaxLogRows = 200;

std::string source_cell(const Run& run) { return cell(run.source, describe_source); }

void add_folded(Document& document, Table table, std::string_view title) {
  if (table.rows.empty()) return;
  table.folded_under = table.rows.size() > kMaxLogRows
                           ? fmt::format("{} (the first {} of {})", title, kMaxLogRows, table.rows.size())
                           : std::string(title);
  table.rows.resize(std::min(table.rows.size(), kMaxLogRows));
  document.add_filled(std::move(table));
}

/// The runs of one process share its log, and each holds what the log says.
Table without_repeats(Table table) {
  std::set<Strings> seen;
  for (Strings& row : std::exchange(table.rows, {})) {
    if (seen.insert(row).second) table.rows.push_back(std::move(row));
  }
  return table;
}

std::string describe_topology(const Topology& topology) {
  Strings parts;
  if (!topology.gpus.empty()) {
    const Gpu& gpu = topology.gpus.front();
    parts.push_back(gpu.name.empty() ? counted(topology.gpus.size(), "GPU")
                                     : fmt::format("{} × {}", topology.gpus.size(), gpu.name));
    Strings paths;
    for (const Gpu& each : topology.gpus) {
      for (const std::string& path : each.paths) add_unique(paths, path);
    }
    std::erase(paths, "X");
    if (!paths.empty()) parts.push_back("connected by " + join_in_prose(paths));
    if (!gpu.nvlinks.empty()) parts.push_back("NVLinks: " + describe_nvlinks(gpu));
    if (gpu.pcie) parts.push_back("PCIe " + describe_pcie(*gpu.pcie));
  }
  if (!topology.nics.empty()) parts.push_back(counted(topology.nics.size(), "NIC"));
  return fmt::format("{}: {}.", describe_source(topology.source),
                     parts.empty() ? "the state of PCIe, the IOMMU or the bindings" : join(parts, ", "));
}

}  // namespace

Table inputs_table(const Result& result) {
  Table table{.columns = {{"source", "", kLeft},
                          {"collective", "", kLeft},
                          {"ranks"},
                          {"nodes"},
                          {"launch", "", kLeft},
                          {"type", "", kLeft},
                          {"points"},
                          {"library", "", kLeft}}};
  for (const Run& run : result.runs) {
    const auto marked = [&](std::string_view key, const std::string& value) {
      return std::ranges::find(run.inferred, key) != run.inferred.end() ? value + "*" : value;
    };
    const std::string library = describe_library(run.library);
    table.rows.push_back({source_cell(run), marked("collective", cell(run.collective, name_of<Collective>)),
                          marked("ranks", cell(run.ranks)), marked("nodes", cell(run.nodes)),
                          std::string(name_of(run.launch)), cell(run.datatype),
                          fmt::format("{}", run.points.size()), library.empty() ? kUnknown : library});
  }
  if (std::ranges::any_of(result.runs, [](const Run& run) { return !run.inferred.empty(); }))
    table.caption = "Values marked * were inferred, because the log does not state them.";
  return table;
}

void add_log_section(Document& document, const Result& result) {
  Table transports{.columns = {{"first seen", "", kLeft},
                               {"transport", "", kLeft},
                               {"NIC"},
                               {"GPUDirect", "", kLeft},
                               {"channels"}}};
  Table warnings{.columns = {{"source", "", kLeft}, {"NCCL's warning", "", kLeft}}};
  Table selections{
      .columns = {
          {"log", "", kLeft}, {"collective", "", kLeft}, {"size"}, {"algorithm", "", kLeft}, {"channels"}}};
  for (const Run& run : result.runs) {
    for (const Transport& transport : run.transports) {
      transports.rows.push_back({describe_source(transport.first.source), transport.via, cell(transport.nic),
                                 transport.nic ? fmt::format("{}", transport.gpu_direct) : kUnknown,
                                 fmt::format("{}", transport.channels.size())});
    }
    for (const Clue& clue : run.clues) {
      if (clue.kind == Clue::Kind::warning)
        warnings.rows.push_back({describe_source(clue.quote.source), clue.quote.text});
    }
    for (const Selection& selection : run.selections) {
      selections.rows.push_back(
          {source_cell(run), cell(selection.collective, name_of<Collective>),
           format_size(selection.bytes) + (selection.bytes_are_per_rank ? " per rank" : ""),
           describe_choice(selection.choice), cell(selection.choice.channels)});
    }
  }
  Document section;
  Bullets topologies;
  for (const Topology& topology : result.topologies) topologies.items.push_back(describe_topology(topology));
  if (!topologies.items.empty()) section.add(std::move(topologies));
  if (std::ranges::any_of(result.runs, [](const Run& run) { return run.source.has_value(); }))
    add_folded(section, inputs_table(result), "Every run");
  add_folded(section, without_repeats(std::move(transports)), "Transports");
  add_folded(section, without_repeats(std::move(warnings)), "Warnings");
  add_folded(section, std::move(selections), "NCCL's choices of algorithm and protocol");
  if (section.blocks.empty()) return;
  document.add(Heading{"Inputs and logs"});
  std::ranges::move(section.blocks, std::back_inserter(document.blocks));
}

}  // namespace commroof::report
