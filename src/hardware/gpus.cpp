#include "hardware/gpus.hpp"

#include <toml++/toml.h>

#include <algorithm>
#include <data/gpus.hpp>
#include <set>

#include "util/error.hpp"
#include "util/suggestion.hpp"

namespace commroof::hardware {
namespace {

[[noreturn]] void refuse_gpu_entry(const toml::node& node, std::string_view cause) {
  throw InputError(fmt::format("data/gpus.toml:{}: {}.", node.source().begin.line, cause));
}

void check_gpu_keys(const toml::table& entry, const std::set<std::string>& parsed) {
  const auto require_parsed = [&](const std::string& path, const toml::node& node) {
    if (!parsed.contains(path)) refuse_gpu_entry(node, path + " is unknown or has the wrong type");
  };
  for (const auto& [name, node] : entry) {
    const toml::table* const figure = node.as_table();
    if (figure == nullptr) {
      require_parsed(std::string(name.str()), node);
      continue;
    }
    if ((*figure)["source"].value_or(std::string()).empty())
      refuse_gpu_entry(node, fmt::format("{} has no source", name.str()));
    for (const auto& [key, value] : *figure) {
      if (key.str() != "source") require_parsed(fmt::format("{}.{}", name.str(), key.str()), value);
    }
  }
}

GpuSpec parse_gpu_entry(const toml::table& entry) {
  GpuSpec gpu;
  std::set<std::string> parsed{"matches"};
  const auto parse = [&]<class Value>(const std::string& path, Value& target) {
    const auto value = entry.at_path(path).template value<Value>();
    if (value) parsed.insert(path);
    target = value.value_or(target);
  };
  if (const toml::array* const matches = entry["matches"].as_array()) {
    for (const toml::node& part : *matches) gpu.matches.push_back(part.value_or(std::string()));
  }
  parse("nvlink.links", gpu.nvlinks);
  parse("nvlink.signalling_gbs", gpu.nvlink_signalling_gbs);
  parse("nvlink.optional", gpu.has_optional_nvlinks);
  parse("rack.gpus", gpu.rack_gpus);
  parse("host.always_eight", gpu.always_eight_per_host);
  parse("pcie.generation", gpu.pcie.generation);
  parse("pcie.lanes", gpu.pcie.width);
  parse("ring_busbw.gbs", gpu.ring_busbw.gbs);
  parse("ring_busbw.source", gpu.ring_busbw.source);
  parse("nvls_busbw.gbs", gpu.nvls_busbw.gbs);
  parse("nvls_busbw.source", gpu.nvls_busbw.source);
  parse("system", gpu.system);
  parse("variant", gpu.variant);
  parse("memory.gib", gpu.memory_gib);
  parse("bandwidth.gbs", gpu.memory_gbs);
  parse("tflops.bf16", gpu.bf16_tflops);
  parse("tflops.fp8", gpu.fp8_tflops);
  parse("tflops.fp4", gpu.fp4_tflops);
  check_gpu_keys(entry, parsed);
  if (gpu.matches.empty() || std::ranges::count(gpu.matches, "") > 0)
    refuse_gpu_entry(entry, "matches must list parts of the GPU's name");
  if (gpu.link().value_or(LinkBudget{}).line_gbs <= 0) refuse_gpu_entry(entry, "a GPU needs nvlink or pcie");
  if (!gpu.system.empty() && std::min({gpu.memory_gib, gpu.memory_gbs, gpu.bf16_tflops}) <= 0)
    refuse_gpu_entry(entry, "a system needs memory, bandwidth and tflops");
  return gpu;
}

/// The table is parsed at its first use, so that commands which do not need it start without it.
const std::vector<GpuSpec>& known_gpus() {
  static const std::vector<GpuSpec> kGpus = parse_gpu_table(kGpuTable.front().text);
  return kGpus;
}

}  // namespace

std::vector<GpuSpec> parse_gpu_table(std::string_view toml_text) {
  const toml::table table = toml::parse(toml_text);
  if (table.size() != 1 || !table["gpu"].is_array_of_tables())
    refuse_gpu_entry(table, "each entry must start with [[gpu]]");
  std::vector<GpuSpec> gpus;
  for (const toml::node& entry : *table["gpu"].as_array()) gpus.push_back(parse_gpu_entry(*entry.as_table()));
  return gpus;
}

const GpuSpec* find_gpu(std::string_view gpu_name) {
  for (const GpuSpec& gpu : known_gpus()) {
    if (std::ranges::any_of(gpu.matches, [&](const std::string& part) { return contains(gpu_name, part); }))
      return &gpu;
  }
  return nullptr;
}

const GpuSpec* find_system_of_gpu(std::string_view gpu_name) {
  const GpuSpec* const gpu = find_gpu(gpu_name);
  if (gpu == nullptr || gpu->system.empty() || !contains(gpu_name, gpu->variant)) return nullptr;
  // A card without an entry of its own has its module's name, but neither its clocks nor its links.
  for (const std::string_view card : {"NVL", "PCIe"}) {
    if (contains(gpu_name, card) && !contains(join(gpu->matches, " "), card)) return nullptr;
  }
  return gpu;
}

int gpus_per_rack(std::string_view gpu_name) {
  const GpuSpec* const gpu = find_gpu(gpu_name);
  return gpu != nullptr ? gpu->rack_gpus : 0;
}

Strings system_names() {
  Strings names;
  for (const GpuSpec& gpu : known_gpus()) {
    if (!gpu.system.empty()) names.push_back(gpu.system);
  }
  std::ranges::sort(names);
  return names;
}

const GpuSpec& system_named(std::string_view name) {
  std::string wanted = lowercase(name);
  std::ranges::replace(wanted, '-', '_');
  for (const char* ending : {"", "_sxm", "_server"}) {
    const auto gpu = std::ranges::find(known_gpus(), wanted + ending, &GpuSpec::system);
    if (!wanted.empty() && gpu != known_gpus().end()) return *gpu;
  }
  throw InputError(fmt::format(
      "{} For other GPUs, leave out --system and give their all-reduce times with --from or --latency-us. "
      "That gives the tokens/s ceiling, and with --observed-tok-s communication's share of TPOT.",
      not_one_of(name, system_names())));
}

}  // namespace commroof::hardware
