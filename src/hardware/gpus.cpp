#include "hardware/gpus.hpp"

#include <toml++/toml.h>

#include <algorithm>
#include <data/gpus.hpp>
#include <set>

#include "util/enum_names.hpp"
#include "util/error.hpp"
#include "util/regex.hpp"
#include "util/suggestion.hpp"

namespace commroof::hardware {
namespace {

constexpr int kMaxCardsPerHost = 16;

[[noreturn]] void refuse_gpu_entry(const toml::node& node, std::string_view cause) {
  throw InputError(fmt::format("data/gpus.toml:{}: {}.", node.source().begin.line, cause));
}

/// Reads the keys of an entry or a variant, and remembers them so that it can refuse all others.
class GpuKeys {
 public:
  explicit GpuKeys(const toml::table& entry) : entry_(entry) {}

  /// Leaves the target as it is if the key is missing.
  template <class Value>
  bool read(const std::string& path, Value& target) {
    const auto value = entry_.at_path(path).value<Value>();
    if (value) parsed_.insert(path);
    target = value.value_or(target);
    return value.has_value();
  }

  /// Reads a text that `parse` turns into an optional value.
  template <class Parse>
  auto read_with(const std::string& path, Parse parse) {
    const auto value = parse(entry_.at_path(path).value_or(std::string()));
    if (value) parsed_.insert(path);
    return value;
  }

  Strings read_words(const std::string& path) {
    Strings words;
    if (const toml::array* const list = entry_[path].as_array()) {
      parsed_.insert(path);
      for (const toml::node& item : *list) words.push_back(item.value_or(std::string()));
    }
    if (std::ranges::count(words, "") > 0)
      refuse_gpu_entry(entry_, path + " must list words of the GPU's name");
    return words;
  }

  const toml::array* read_tables(const std::string& path) {
    if (!entry_[path].is_array_of_tables()) return nullptr;
    parsed_.insert(path);
    return entry_[path].as_array();
  }

  void refuse_others() const {
    for (const auto& [name, node] : entry_) {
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

 private:
  void require_parsed(const std::string& path, const toml::node& node) const {
    if (!parsed_.contains(path)) refuse_gpu_entry(node, path + " is unknown or has the wrong type");
  }

  const toml::table& entry_;
  std::set<std::string> parsed_;
};

void read_gpu_links(GpuKeys& keys, GpuSpec& gpu) {
  keys.read("nvlink.links", gpu.nvlinks);
  keys.read("nvlink.signalling_gbs", gpu.nvlink_signalling_gbs);
  keys.read("nvlink.optional", gpu.has_optional_nvlinks);
  keys.read("xgmi.links", gpu.xgmi_links);
  keys.read("xgmi.gbs", gpu.xgmi_gbs);
  keys.read("mesh.gpus", gpu.mesh_gpus);
  keys.read("small_board.gpus", gpu.small_board_gpus);
  keys.read("bridge.links", gpu.bridge_links);
  keys.read("bridge.signalling_gbs", gpu.bridge_signalling_gbs);
  keys.read("bridge.gpus", gpu.bridge_gpus);
  keys.read("rack.gpus", gpu.rack_gpus);
  const bool has_usual_host = keys.read("host.gpus", gpu.host_gpus);
  // Cards go into servers of many shapes.
  gpu.max_host_gpus = gpu.nvlinks + gpu.xgmi_links == 0 && !has_usual_host ? kMaxCardsPerHost : gpu.host_gpus;
  keys.read("host.max_gpus", gpu.max_host_gpus);
  keys.read("pcie.generation", gpu.pcie.generation);
  keys.read("pcie.lanes", gpu.pcie.width);
  keys.read("soc.integrated", gpu.is_integrated);
  gpu.built_in_nics = keys.read_with("built_in.nics", parse_nics);
  gpu.efa_nics = keys.read_with("efa.nics", parse_nics);
}

/// A variant starts as a copy of its entry. It keeps the figures that it leaves out, but none of the names.
void read_gpu_system(GpuKeys& keys, GpuSpec& gpu) {
  gpu.system = gpu.variant = gpu.not_printed_as = "";
  keys.read("system", gpu.system);
  gpu.published_as = gpu.system;
  keys.read("published_as", gpu.published_as);
  keys.read("label", gpu.variant);
  keys.read("not_printed_as", gpu.not_printed_as);
  gpu.marks = keys.read_words("marks");
  keys.read("memory.gib", gpu.memory_gib);
  keys.read("bandwidth.gbs", gpu.memory_gbs);
  keys.read("tflops.bf16", gpu.bf16_tflops);
  keys.read("tflops.fp8", gpu.fp8_tflops);
  keys.read("tflops.fp4", gpu.fp4_tflops);
  keys.read("vector.tflops", gpu.vector_tflops);
}

void add_gpu(const toml::table& entry, const GpuSpec& gpu, std::vector<GpuSpec>& gpus) {
  if (!gpu.system.empty()) {
    if (std::min({gpu.memory_gib, gpu.memory_gbs, gpu.bf16_tflops, gpu.vector_tflops}) <= 0)
      refuse_gpu_entry(entry, "a system needs memory, bandwidth, tflops and vector");
    if (std::ranges::count(gpus, gpu.system, &GpuSpec::system) > 0)
      refuse_gpu_entry(entry, fmt::format("the system {} has an entry already", gpu.system));
  }
  gpus.push_back(gpu);
}

void add_gpu_variant(const toml::table& entry, GpuSpec gpu, std::vector<GpuSpec>& gpus) {
  GpuKeys keys(entry);
  read_gpu_system(keys, gpu);
  keys.refuse_others();
  if (gpu.system.empty() || gpu.variant.empty())
    refuse_gpu_entry(entry, "a variant needs a system and a label");
  add_gpu(entry, gpu, gpus);
}

void add_gpu_entry(const toml::table& entry, std::vector<GpuSpec>& gpus) {
  GpuSpec gpu;
  GpuKeys keys(entry);
  keys.read("name", gpu.name);
  gpu.matches = keys.read_words("matches");
  gpu.vendor = keys.read_with("vendor", parse_name<GpuVendor>).value_or(gpu.vendor);
  keys.read("compute.capability", gpu.compute_capability);
  read_gpu_links(keys, gpu);
  read_gpu_system(keys, gpu);
  const toml::array* const variants = keys.read_tables("variant");
  keys.refuse_others();
  if (gpu.name.empty()) refuse_gpu_entry(entry, "a GPU needs a name");
  if (gpu.matches.empty()) gpu.matches = {gpu.name};
  if (gpu.link().line_gbs <= 0) refuse_gpu_entry(entry, "a GPU needs nvlink, xgmi or pcie");
  add_gpu(entry, gpu, gpus);
  if (variants == nullptr) return;
  for (const toml::node& variant : *variants) add_gpu_variant(*variant.as_table(), gpu, gpus);
}

/// The table is parsed at its first use, so that commands which do not need it start without it.
const std::vector<GpuSpec>& known_gpus() {
  static const std::vector<GpuSpec> kGpus = parse_gpu_table(kGpuTable.front().text);
  return kGpus;
}

/// "A100-SXM4-80GB" has the words a100, sxm, 4 and 80gb, and "8xRTX4090" has rtx and 4090.
std::string words_of_gpu_name(std::string_view name) {
  static const Regex kJoinedWord(R"((^\d+x|rtx|pro|sxm|pcie|nvl|ada))");
  static const Regex kGap("[^a-z0-9]+");
  return kGap.replace_all(" " + kJoinedWord.replace_all(lowercase(name), R"( \1 )") + " ", " ");
}

/// A fleet asks for the same name thousands of times, so the table's words are worked out once.
struct NamePattern {
  Strings words;
  const GpuSpec* gpu;
};

std::vector<NamePattern> name_patterns() {
  std::vector<NamePattern> patterns;
  for (const GpuSpec& gpu : known_gpus()) {
    if (!patterns.empty() && patterns.back().gpu->name == gpu.name) continue;  // This is a variant.
    for (const std::string& match : gpu.matches) {
      const std::string words = words_of_gpu_name(match);
      patterns.push_back({{}, &gpu});
      for (const std::string_view word : split_words(words))
        patterns.back().words.push_back(fmt::format(" {} ", word));
    }
  }
  return patterns;
}

std::string without_brand(std::string_view gpu_name) {
  static const Regex kBrand("(?i)nvidia|geforce|tesla|amd|instinct");
  return kBrand.replace_all(std::string(gpu_name), "");
}

/// The words of a name without those that are the GPU's marks.
std::string without_marks(std::string words, const GpuSpec& gpu) {
  for (const std::string& mark : gpu.marks) {
    const std::string marked = words_of_gpu_name(mark);
    if (const auto start = words.find(marked); start != std::string::npos)
      words.replace(start, marked.size(), " ");
  }
  return words;
}

/// Whether the name has no size of memory, or the one under which the GPU is sold.
bool fits_stated_memory(const std::string& words, const GpuSpec& gpu) {
  // These numbers count GPUs, as in "16 H100", "H100 x 16" and "GB200 NVL72".
  static const Regex kCount(R"(^ \d\d? | (x|nvl) \d+ )");
  static const Regex kSize(R"( (\d{2,3})(g|gb|gib)? )");
  // ECC and the firmware take up to 7% of the nominal size.
  constexpr double kMinShare = 0.92;
  constexpr double kMaxShare = 1.04;
  const std::string rest = kCount.replace_all(words, " ");
  const auto size = kSize.search(rest);
  if (!size) return true;
  const double nominal = parse_count(size->at(1)).value_or(0);
  return gpu.memory_gib >= kMinShare * nominal && gpu.memory_gib <= kMaxShare * nominal;
}

/// Whether the name is that of a relative with other figures, or of a part of the GPU.
bool names_a_relative(const std::string& words, const GpuSpec& gpu) {
  // The last are the profiles of virtual GPUs, such as A10-8Q.
  static const Regex kRelative(R"( (laptop|mobile|ti|super|d|v2|mig|\d+[qc]) )");
  // A card without an entry of its own has its module's name, but neither its clocks nor its links.
  const bool is_module = gpu.nvlinks + gpu.xgmi_links > 0;
  const bool is_card = contains(words, " pcie ") || (contains(words, " nvl ") && gpu.rack_gpus == 0);
  return kRelative.matches(words) || (is_module && is_card);
}

/// The entry and its variants, the most common first.
std::vector<const GpuSpec*> variants_of(const GpuSpec& entry) {
  std::vector<const GpuSpec*> variants;
  for (const GpuSpec& gpu : known_gpus()) {
    if (gpu.name == entry.name && !gpu.system.empty()) variants.push_back(&gpu);
  }
  return variants;
}

const GpuSpec* find_variant(const GpuSpec& entry, std::string_view gpu_name) {
  const std::string words = words_of_gpu_name(gpu_name);
  std::vector<const GpuSpec*> variants = variants_of(entry);
  const auto marked =
      std::ranges::find_if(variants, [&](const GpuSpec* gpu) { return without_marks(words, *gpu) != words; });
  if (marked != variants.end()) variants = {*marked};
  for (const GpuSpec* const gpu : variants) {
    const std::string rest = without_marks(words, *gpu);
    if (fits_stated_memory(rest, *gpu) && !names_a_relative(rest, *gpu)) return gpu;
  }
  return nullptr;
}

Strings nearest_systems(std::string_view name) {
  constexpr std::size_t kShown = 3;
  const std::string typed = letters_and_digits(without_brand(name));
  // People leave out SXM, so it must not make a name seem far.
  static const Regex kModule("_sxm$");
  Strings spoken;
  for (const std::string& system : system_names()) spoken.push_back(kModule.replace_all(system, ""));
  Strings nearest = nearest_names(typed, spoken, spoken.size());
  std::ranges::stable_partition(
      nearest, [&](const std::string& system) { return letters_and_digits(system).starts_with(typed); });
  nearest.resize(std::min(kShown, nearest.size()));
  for (std::string& system : nearest) {
    if (std::ranges::count(known_gpus(), system, &GpuSpec::system) == 0) system += "_sxm";
  }
  return nearest;
}

[[noreturn]] void refuse_system(std::string_view cause, const Strings& nearest) {
  throw InputError(fmt::format(
      "{}. The nearest known {} {}. Describe another GPU with --gpu-memory-gib, --gpu-bandwidth-gbs and "
      "--gpu-tflops.",
      cause, nearest.size() == 1 ? "name is" : "names are", join_in_prose(nearest)));
}

}  // namespace

LinkBudget GpuSpec::link_in_mesh(int ranks, int gpus_of_board) const {
  const auto used = [&](int links) {
    return ranks < gpus_of_board ? links * std::max(ranks - 1, 1) / (gpus_of_board - 1) : links;
  };
  if (nvlinks > 0) return nvlink_budget(used(nvlinks), nvlink_signalling_gbs);
  return xgmi_links > 0 ? xgmi_budget(used(xgmi_links), xgmi_gbs) : pcie_budget(pcie).value_or(LinkBudget{});
}

std::optional<LinkBudget> GpuSpec::bridge() const {
  return bridge_links > 0 ? std::optional(nvlink_budget(bridge_links, bridge_signalling_gbs)) : std::nullopt;
}

std::vector<GpuSpec> parse_gpu_table(std::string_view toml_text) {
  const toml::table table = toml::parse(toml_text);
  if (table.size() != 1 || !table["gpu"].is_array_of_tables())
    refuse_gpu_entry(table, "each entry must start with [[gpu]]");
  std::vector<GpuSpec> gpus;
  for (const toml::node& entry : *table["gpu"].as_array()) add_gpu_entry(*entry.as_table(), gpus);
  return gpus;
}

const GpuSpec* find_gpu(std::string_view gpu_name) {
  static const std::vector<NamePattern> kPatterns = name_patterns();
  const std::string words = words_of_gpu_name(gpu_name);
  for (const auto& [needed, gpu] : kPatterns) {
    if (std::ranges::all_of(needed, [&](const std::string& word) { return contains(words, word); }))
      return gpu;
  }
  return nullptr;
}

const GpuSpec& gpu_named(std::string_view gpu_name) {
  if (const GpuSpec* const gpu = find_gpu(gpu_name)) return *gpu;
  // People leave out SXM, so it must not make a name seem far.
  static const Regex kModule(" SXM$");
  Strings spoken;
  for (const std::string& name : gpu_names()) spoken.push_back(kModule.replace_all(name, ""));
  throw InputError(fmt::format(
      "the GPU '{}' is unknown. The nearest known names are {}. All known GPUs are {}.", gpu_name,
      join_in_prose(nearest_names(without_brand(gpu_name), spoken, 3)), join_in_prose(gpu_names())));
}

Strings gpu_names() {
  Strings names;
  for (const GpuSpec& gpu : known_gpus()) add_unique(names, gpu.name);
  std::ranges::sort(names);
  return names;
}

const GpuSpec* find_system_of_gpu(std::string_view gpu_name) {
  const GpuSpec* const gpu = find_gpu(gpu_name);
  return gpu == nullptr || gpu_name == gpu->not_printed_as ? nullptr : find_variant(*gpu, gpu_name);
}

bool has_placeholder_pcie(std::string_view gpu_name) {
  const GpuSpec* const gpu = find_gpu(gpu_name);
  return gpu != nullptr && gpu->is_integrated;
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
  const auto system = std::ranges::find(known_gpus(), wanted, &GpuSpec::system);
  if (!wanted.empty() && system != known_gpus().end()) return *system;
  const GpuSpec* const entry = find_gpu(name);
  if (entry == nullptr) refuse_system(fmt::format("the GPU '{}' is unknown", name), nearest_systems(name));
  if (const GpuSpec* const variant = find_variant(*entry, name)) return *variant;
  Strings known;
  for (const GpuSpec* const variant : variants_of(*entry)) known.push_back(variant->system);
  refuse_system(fmt::format("commroof has no figures for '{}', a variant of the {}", name, entry->name),
                known);
}

}  // namespace commroof::hardware
