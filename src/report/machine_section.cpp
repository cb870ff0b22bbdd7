#include "report/machine_section.hpp"

#include <algorithm>
#include <map>
#include <span>

#include "report/wording.hpp"

namespace commroof::report {
namespace {

std::string before_and_after(const std::string& before, const std::string& after) {
  return before == after ? before : fmt::format("{} → {}", before, after);
}

std::string list_or_none(const Strings& items) { return items.empty() ? "none" : join(items, ", "); }

std::string describe_processes(const std::vector<GpuProcess>& processes) {
  Strings items;
  for (const GpuProcess& process : processes) {
    items.push_back(process.memory_bytes
                        ? fmt::format("{} ({})", process.pid, format_size(*process.memory_bytes))
                        : fmt::format("{}", process.pid));
  }
  return list_or_none(items);
}

/// "8 × 400 Gb/s InfiniBand, 1 × 100 Gb/s Ethernet".
std::string describe_nics(const Host& host) {
  std::map<std::pair<std::optional<double>, std::string>, int, std::greater<>> counts;
  for (const Nic& nic : host.nics) ++counts[{nic.gigabits, nic.kind.value_or("")}];
  Strings parts;
  for (const auto& [kind, count] : counts)
    parts.push_back(fmt::format("{} × {}{}", count, kind.first ? fmt::format("{:g} Gb/s ", *kind.first) : "",
                                kind.second));
  return list_or_none(parts);
}

Table host_table(const Result& result, const Host& host) {
  const auto both = [&](auto describe) {
    return before_and_after(describe(host.before), describe(host.after.value_or(host.before)));
  };
  Table table{.columns = {{"host", "", kLeft}, {host.name, "", kLeft}}};
  table.rows = {
      {"time", both([](const Snapshot& s) { return s.time; })},
      {"OS kernel", cell(host.kernel)},
      {"CPU", fmt::format("{} × {}", cell(host.cpus), host.cpu.value_or("unknown"))},
      {"CPUs busy (%)", both([](const Snapshot& s) { return cell(s.cpu_busy_percent, format_whole); })},
      {"load average", both([](const Snapshot& s) { return cell(s.load_average); })},
      {"memory available",
       both([](const Snapshot& s) { return cell(s.memory_available_bytes, format_size); })},
      {"driver", host.driver ? fmt::format("{}, for CUDA {}", *host.driver, cell(host.driver_cuda))
                             : cell(host.gpu_state_error)},
  };
  if (!host.nics.empty()) table.rows.push_back({"NICs", describe_nics(host)});
  if (!result.runs.empty()) {
    const Library& library = result.runs.front().library;
    table.rows.push_back({"library", fmt::format("{}, {}", describe_library(library), cell(library.path))});
  }
  return table;
}

std::string ranks_on(const Gpu& gpu, const Result& result) {
  Strings ranks;
  for (const Run& run : result.runs) {
    for (const Device& device : run.devices) {
      if (device.uuid == gpu.uuid && !label_value(run, kPairLabel))
        add_unique(ranks, fmt::format("{}", device.rank));
    }
  }
  return ranks.empty() ? kUnknown : join(ranks, ", ");
}

Table gpu_table(const Result& result, const Host& host) {
  Table table{.columns = {{"GPU"},
                          {"name", "", kLeft},
                          {"ranks", "", kLeft},
                          {"bus id", "", kLeft},
                          {"memory"},
                          {"NVLinks", "signalling", kLeft}}};
  table.add_column_group("maximum", {{"PCIe", "", kLeft}, {"SM clock", "MHz"}, {"power", "W"}});
  for (const Gpu& gpu : host.before.gpus) {
    table.rows.push_back({fmt::format("{}", gpu.index), gpu.name, ranks_on(gpu, result), gpu.bus_id,
                          cell(gpu.memory_bytes, format_size), describe_nvlinks(gpu),
                          cell(gpu.pcie_max, describe_pcie), cell(gpu.sm_clock_max_mhz),
                          cell(gpu.power_limit_w, format_whole)});
  }
  return table;
}

Strings state_cells(const Gpu& gpu) {
  return {fmt::format("{}", gpu.index),
          cell(gpu.sm_clock_mhz),
          cell(gpu.memory_clock_mhz),
          cell(gpu.temperature_c),
          cell(gpu.power_w, format_whole),
          cell(gpu.memory_used_bytes, format_size),
          cell(gpu.pcie, describe_pcie),
          cell(gpu.throttling, list_or_none),
          cell(gpu.processes, describe_processes)};
}

Table gpu_state_table(const Host& host) {
  Table table{.columns = {{"GPU"}}};
  table.add_column_group("clocks", {{"SM", "MHz"}, {"memory", "MHz"}});
  table.columns.insert(table.columns.end(), {{"temperature", "°C"}, {"power", "W"}, {"memory used"}});
  table.columns.insert(table.columns.end(),
                       {{"PCIe", "", kLeft}, {"throttling", "", kLeft}, {"other processes", "", kLeft}});
  const std::vector<Gpu>& later = host.after ? host.after->gpus : host.before.gpus;
  for (const Gpu& gpu : host.before.gpus) {
    Strings& row = table.rows.emplace_back(state_cells(gpu));
    const auto same_gpu = std::ranges::find(later, gpu.uuid, &Gpu::uuid);
    const Strings after = same_gpu != later.end() ? state_cells(*same_gpu) : Strings(row.size(), "gone");
    std::ranges::transform(row, after, row.begin(), before_and_after);
  }
  return table;
}

Table topology_table(const Host& host) {
  Table table{.columns = {{"path", "", kLeft}}};
  for (const Gpu& gpu : host.before.gpus) {
    table.columns.push_back({fmt::format("GPU {}", gpu.index)});
    Strings& row = table.rows.emplace_back(gpu.paths);
    row.insert(row.begin(), table.columns.back().title);
    row.resize(host.before.gpus.size() + 1, kUnknown);
  }
  return table;
}

Strings host_hardware_cells(const Host& host) {
  std::map<std::string, int> gpus;
  for (const Gpu& gpu : host.before.gpus) ++gpus[gpu.name];
  Strings names;
  for (const auto& [name, count] : gpus) names.push_back(fmt::format("{} × {}", count, name));
  return {list_or_none(names), fmt::format("{}", count_nvlinks(host.before.gpus)), describe_nics(host),
          cell(host.driver), cell(host.kernel)};
}

/// Hosts that are alike share a row, so that the odd ones stand out.
Table host_kinds_table(const Result& result) {
  constexpr std::size_t kMaxKinds = 20;
  constexpr std::size_t kMaxNames = 3;
  std::map<Strings, Strings> names_by_hardware;
  for (const Host& host : result.hosts) names_by_hardware[host_hardware_cells(host)].push_back(host.name);
  std::vector<std::pair<Strings, Strings>> kinds(names_by_hardware.begin(), names_by_hardware.end());
  std::ranges::stable_sort(kinds, std::greater{}, [](const auto& kind) { return kind.second.size(); });
  Table table{.caption = kinds.size() > kMaxKinds
                             ? fmt::format("The {} most common of {} kinds of host", kMaxKinds, kinds.size())
                             : counted(result.hosts.size(), "host") +
                                   (kinds.size() == 1 ? ", all alike" : ", by kind"),
              .columns = {{"hosts", "", kLeft},
                          {"GPUs", "", kLeft},
                          long_title("total", "NVLinks"),
                          {"NICs", "", kLeft},
                          {"driver", "", kLeft},
                          {"OS kernel", "", kLeft}}};
  kinds.resize(std::min(kinds.size(), kMaxKinds));
  for (const auto& [hardware, names] : kinds) {
    Strings& row = table.rows.emplace_back(hardware);
    row.insert(row.begin(), names.size() > kMaxNames
                                ? fmt::format("{} and {} more", names.front(), names.size() - 1)
                                : join(names, ", "));
  }
  return table;
}

Table every_host_table(const Result& result) {
  Table table{.columns = {{"host", "", kLeft},
                          {"CPUs busy", "%"},
                          {"hottest GPU", "°C"},
                          {"lowest SM clock", "MHz"},
                          {"throttling", "", kLeft},
                          {"other processes"}},
              .folded_under = "The state of every host after the measurement"};
  for (const Host& host : result.hosts) {
    const Snapshot& last = host.after ? *host.after : host.before;
    std::optional<int> hottest;
    std::optional<int> slowest;
    Strings reasons;
    std::size_t processes = 0;
    for (const Gpu& gpu : last.gpus) {
      hottest = std::max(hottest, gpu.temperature_c);
      slowest = slowest ? std::min(*slowest, gpu.sm_clock_mhz.value_or(*slowest)) : gpu.sm_clock_mhz;
      for (const std::string& reason : gpu.throttling.value_or(Strings{})) add_unique(reasons, reason);
      processes += gpu.processes ? gpu.processes->size() : 0;
    }
    table.rows.push_back({host.name, cell(last.cpu_busy_percent, format_whole), cell(hottest), cell(slowest),
                          last.gpus.empty() ? kUnknown : list_or_none(reasons),
                          last.gpus.empty() ? kUnknown : fmt::format("{}", processes)});
  }
  table.drop_empty_columns();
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
  constexpr std::size_t kMaxHostsInFull = 2;
  const bool is_cluster = result.hosts.size() > kMaxHostsInFull;
  if (is_cluster) {
    document.add(host_kinds_table(result));
    document.add(every_host_table(result));
    document.add(Paragraph{"The first host follows in full; result.json has all of them."});
  }
  for (const Host& host : std::span(result.hosts).first(is_cluster ? 1 : result.hosts.size())) {
    document.add(host_table(result, host));
    if (host.before.gpus.empty()) continue;
    document.add(gpu_table(result, host));
    document.add(gpu_state_table(host));
    if (host.before.gpus.size() > 1) document.add(topology_table(host));
  }
  if (Table settings = settings_table(result); !settings.rows.empty()) {
    document.add(std::move(settings));
  } else {
    document.add(Paragraph{"No NCCL, CUDA or MPI transport variables were set."});
  }
}

}  // namespace commroof::report
