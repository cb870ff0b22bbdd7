#include "report/machine_section.hpp"

#include <algorithm>

#include "report/wording.hpp"

namespace commroof::report {
namespace {

std::string before_and_after(const std::string& before, const std::string& after) {
  return before == after ? before : textf("{} → {}", before, after);
}

std::string whole(double value) { return textf("{:.0f}", value); }

std::string list_or_none(const Strings& items) { return items.empty() ? "none" : join(items, ", "); }

std::string describe_processes(const std::vector<GpuProcess>& processes) {
  Strings items;
  for (const GpuProcess& process : processes) {
    items.push_back(process.memory_bytes ? textf("{} ({})", process.pid, format_size(*process.memory_bytes))
                                         : textf("{}", process.pid));
  }
  return list_or_none(items);
}

Table host_table(const Result& result, const Host& host) {
  const auto both = [&](auto describe) {
    return before_and_after(describe(host.before), describe(host.after.value_or(host.before)));
  };
  Table table{.columns = {{"host", "", kLeft}, {host.name, "", kLeft}}};
  table.rows = {
      {"time", both([](const Snapshot& s) { return s.time; })},
      {"system", cell(host.kernel)},
      {"CPU", textf("{} × {}", cell(host.cpus), host.cpu.value_or("unknown"))},
      {"CPUs busy (%)", both([](const Snapshot& s) { return cell(s.cpu_busy_percent, whole); })},
      {"load average", both([](const Snapshot& s) { return cell(s.load_average); })},
      {"memory available",
       both([](const Snapshot& s) { return cell(s.memory_available_bytes, format_size); })},
      {"driver", host.driver ? textf("{}, for CUDA {}", *host.driver, cell(host.driver_cuda))
                             : cell(host.gpu_state_error)},
  };
  if (!result.runs.empty()) {
    const Library& library = result.runs.front().library;
    table.rows.push_back({"library", textf("{}, {}", describe_library(library), cell(library.path))});
  }
  return table;
}

std::string ranks_on(const Gpu& gpu, const Result& result) {
  Strings ranks;
  for (const Run& run : result.runs) {
    for (const Device& device : run.devices) {
      if (device.uuid == gpu.uuid) add_unique(ranks, textf("{}", device.rank));
    }
  }
  return list_or_none(ranks);
}

Table gpu_table(const Result& result, const Host& host) {
  Table table{.columns = {{"GPU"},
                          {"name", "", kLeft},
                          {"ranks", "", kLeft},
                          {"bus id", "", kLeft},
                          {"memory"},
                          {"NVLinks", "signalling", kLeft},
                          {"PCIe", "at most", kLeft},
                          {"SM clock", "MHz at most"},
                          {"power limit", "W"}}};
  for (const Gpu& gpu : host.before.gpus) {
    table.rows.push_back({textf("{}", gpu.index), gpu.name, ranks_on(gpu, result), gpu.bus_id,
                          cell(gpu.memory_bytes, format_size), describe_nvlinks(gpu),
                          cell(gpu.pcie_max, describe_pcie), cell(gpu.sm_clock_max_mhz),
                          cell(gpu.power_limit_w, whole)});
  }
  return table;
}

Strings state_cells(const Gpu& gpu) {
  return {textf("{}", gpu.index),
          cell(gpu.sm_clock_mhz),
          cell(gpu.memory_clock_mhz),
          cell(gpu.temperature_c),
          cell(gpu.power_w, whole),
          cell(gpu.memory_used_bytes, format_size),
          cell(gpu.pcie, describe_pcie),
          cell(gpu.throttling, list_or_none),
          cell(gpu.processes, describe_processes)};
}

Table gpu_state_table(const Host& host) {
  Table table{.columns = {{"GPU"},
                          {"SM clock", "MHz"},
                          {"memory clock", "MHz"},
                          {"temperature", "°C"},
                          {"power", "W"},
                          {"memory used"},
                          {"PCIe", "", kLeft},
                          {"throttling", "", kLeft},
                          {"other processes", "", kLeft}}};
  const std::vector<Gpu>& later = host.after ? host.after->gpus : host.before.gpus;
  for (const Gpu& gpu : host.before.gpus) {
    Strings& row = table.rows.emplace_back(state_cells(gpu));
    const auto twin = std::ranges::find(later, gpu.uuid, &Gpu::uuid);
    const Strings after = twin != later.end() ? state_cells(*twin) : Strings(row.size(), "gone");
    std::ranges::transform(row, after, row.begin(), before_and_after);
  }
  return table;
}

Table topology_table(const Host& host) {
  Table table{.columns = {{"path", "", kLeft}}};
  for (const Gpu& gpu : host.before.gpus) {
    table.columns.push_back({textf("GPU {}", gpu.index)});
    Strings& row = table.rows.emplace_back(gpu.paths);
    row.insert(row.begin(), table.columns.back().title);
    row.resize(host.before.gpus.size() + 1, kUnknown);
  }
  return table;
}

Table settings_table(const Result& result) {
  Table table{.columns = {{"setting", "", kLeft}, {"value", "", kLeft}, {"set by", "", kLeft}}};
  for (const Run& run : result.runs) {
    for (const Setting& setting : run.settings) {
      const Strings row{setting.name, setting.value, setting.origin};
      if (std::ranges::find(table.rows, row) == table.rows.end()) table.rows.push_back(row);
    }
  }
  return table;
}

}  // namespace

void add_machine_section(Document& document, const Result& result) {
  if (result.hosts.empty() && settings_table(result).rows.empty()) return;
  document.add(Heading{"Machine"});
  if (!result.hosts.empty())
    document.add(Paragraph{"An arrow shows what changed from before the measurement to after it."});
  for (const Host& host : result.hosts) {
    document.add(host_table(result, host));
    if (host.before.gpus.empty()) continue;
    document.add(gpu_table(result, host));
    document.add(gpu_state_table(host));
    if (host.before.gpus.size() > 1) document.add(topology_table(host));
  }
  if (Table settings = settings_table(result); !settings.rows.empty()) {
    document.add(std::move(settings));
  } else {
    document.add(Paragraph{"No NCCL, CUDA or MPI transport settings were in force."});
  }
}

}  // namespace commroof::report
