#include "result/run.hpp"

#include <algorithm>
#include <set>

#include "util/enum_names.hpp"
#include "util/text.hpp"

namespace commroof {

Tool tool_of(const Run& run) {
  return run.tool ? parse_name<Tool>(*run.tool).value_or(Tool::other) : Tool::commroof;
}

bool is_from_nccl_tests(const Run& run) {
  return tool_of(run) == Tool::nccl_tests || tool_of(run) == Tool::rccl_tests;
}

const Setting* find_setting(const Run& run, std::string_view name) {
  const auto found = std::ranges::find(run.settings, name, &Setting::name);
  return found == run.settings.end() ? nullptr : &*found;
}

bool forces_ring(const Setting& setting) {
  return setting.name == "NCCL_ALGO" && lowercase(setting.value) == "ring";
}

std::optional<std::string> label_value(const Run& run, std::string_view key) {
  const auto found = std::ranges::find(run.labels, key, &Label::key);
  return found == run.labels.end() ? std::nullopt : std::optional(found->value);
}

bool has_sizes_of_job(const Run& run) { return label_value(run, kSizesLabel) == kSizesOfJob; }

Label rmsnorm_label(int hidden_size) {
  return {std::string(kEpilogueLabel), fmt::format("rmsnorm:{}", hidden_size)};
}

std::optional<int> rmsnorm_size_of(const Run& run) {
  const auto epilogue = label_value(run, kEpilogueLabel);
  return epilogue ? parse_count(split(*epilogue, ':').back()) : std::nullopt;
}

std::string describe_work(const Run& run) {
  const std::string_view collective = name_of(run.collective.value());
  const auto hidden_size = rmsnorm_size_of(run);
  return hidden_size ? fmt::format("{} with RMSNorm (hidden {})", collective, *hidden_size)
                     : std::string(collective);
}

void set_label(Run& run, Label label) {
  std::erase_if(run.labels, [&](const Label& other) { return other.key == label.key; });
  run.labels.push_back(std::move(label));
}

Strings hosts_of(const Run& run) {
  Strings hosts;
  std::set<std::string_view> seen;
  for (const Device& device : run.devices) {
    if (!device.host.empty() && seen.insert(device.host).second) hosts.push_back(device.host);
  }
  return hosts;
}

void derive_bandwidths(Point& point, Collective collective, int ranks) {
  point.algbw_gbs = bandwidth_gbs(point.bytes, point.time_us) * traits(collective).algorithm_factor(ranks);
  point.busbw_gbs = point.algbw_gbs * traits(collective).bus_factor(ranks);
}

bool uses_gpu(const Run& run, const Gpu& gpu) {
  return std::ranges::any_of(run.devices, [&](const Device& device) { return device.uuid == gpu.uuid; });
}

std::string describe_mismatch(const Run& run, const Point& point) {
  const Mismatch& wrong = point.first_wrong.value();
  const bool is_usual =
      run.datatype.value_or("float") == "float" && (run.reduction == "sum" || run.reduction == "none");
  const std::string data =
      is_usual ? "" : fmt::format("{} {}, ", run.datatype.value_or(""), run.reduction.value_or(""));
  const auto device = std::ranges::find(run.devices, wrong.rank, &Device::rank);
  return fmt::format(
      "{} of {} ({}{}, {}) left {} on rank {} at index {}, where {} belongs; {} wrong in all{}",
      run.collective ? name_of(*run.collective) : "a collective", format_size(point.bytes), data,
      name_of(run.launch), in_prose(point.placement), wrong.found, wrong.rank, wrong.index, wrong.expected,
      counted(point.wrong.value_or(1), "element"),
      device == run.devices.end() ? "" : fmt::format("; that rank ran on {}", device->host));
}

int nodes_as_logged(const Run& logged, int ranks, int hosts) {
  const bool is_stated = logged.ranks == ranks && std::ranges::count(logged.inferred, "nodes") == 0;
  return is_stated ? std::min(logged.nodes.value_or(hosts), hosts) : hosts;
}

std::string distinct_name_of(const std::string& host, const Run& run) {
  return host == kLocalHost && run.source ? run.source->file : host;
}

void add_logged_facts(const Run& logged, Run& run) {
  run.nics = logged.nics;
  run.nic_link_layers = logged.nic_link_layers;
  run.ofi_provider = logged.ofi_provider;
  run.transports = logged.transports;
  for (const Clue& clue : logged.clues) add_clue(run.clues, clue);
  if (run.ranks && run.nodes) run.nodes = nodes_as_logged(logged, *run.ranks, *run.nodes);
}

}  // namespace commroof
