#include "study/study_file.hpp"

#include <toml++/toml.h>

#include <algorithm>
#include <data/studies.hpp>
#include <set>

#include "protocol/call.hpp"
#include "util/error.hpp"

namespace commroof::study {
namespace {

/// Reads a table key by key, and remembers the keys so that it can reject any others.
class TomlTableReader {
 public:
  TomlTableReader(const toml::table& table, const std::string& file) : table_(table), file_(file) {}

  [[noreturn]] void reject(const toml::node& node, std::string_view cause) const {
    throw InputError(fmt::format("{}:{}: {}", file_, node.source().begin.line, cause));
  }

  /// Numbers and booleans reach `parse` as text too.
  template <class Parse>
  auto convert(std::string_view key, const toml::node& node, const Parse& parse) const {
    std::optional<std::string> text = node.value_exact<std::string>();
    if (node.is_integer()) text = fmt::format("{}", node.as_integer()->get());
    if (node.is_floating_point()) text = fmt::format("{}", node.as_floating_point()->get());
    if (node.is_boolean()) text = fmt::format("{}", node.as_boolean()->get());
    if (!text || text->find('\0') != std::string::npos)
      reject(node, fmt::format("{} takes one string or number here.", key));
    try {
      return parse(*text);
    } catch (const InputError& error) {
      reject(node, fmt::format("{}: {}", key, error.what()));
    }
  }

  const toml::node* find(std::string_view key) {
    known_.emplace_back(key);
    return table_.get(key);
  }

  template <class Target, class Parse>
  void one(std::string_view key, Target& target, const Parse& parse) {
    if (const toml::node* node = find(key)) target = convert(key, *node, parse);
  }

  template <class Item, class Parse>
  void list(std::string_view key, std::vector<Item>& target, const Parse& parse) {
    const toml::node* const node = find(key);
    if (node == nullptr) return;
    if (!node->is_array()) {
      target = {convert(key, *node, parse)};
      return;
    }
    if (node->as_array()->empty()) reject(*node, fmt::format("{} is an empty list.", key));
    for (const toml::node& item : *node->as_array()) target.push_back(convert(key, item, parse));
  }

  /// Calls `visit(key, text)` for each entry of a nested table.
  template <class Visit>
  void entries(std::string_view key, Visit visit) {
    const toml::node* const node = find(key);
    if (node == nullptr) return;
    if (!node->is_table())
      reject(*node, fmt::format("{0} must be a table, as in {0} = {{ NAME = \"value\" }}.", key));
    for (const auto& [name, value] : *node->as_table())
      convert(name.str(), value,
              [&, own = std::string(name.str())](const std::string& text) { visit(own, text); });
  }

  void reject_unknown_keys() const {
    for (const auto& [key, node] : table_) {
      if (std::ranges::find(known_, key.str()) == known_.end()) reject(node, not_one_of(key.str(), known_));
    }
  }

 private:
  const toml::table& table_;
  const std::string& file_;
  Strings known_;
};

auto whole_number(int min, int max) {
  return [=](const std::string& text) {
    if (const auto number = parse_count(text); number >= min && number <= max) return *number;
    throw InputError(fmt::format("'{}' is not a whole number from {} to {}.", text, min, max));
  };
}

bool parse_bool(const std::string& text) {
  if (text != "true" && text != "false")
    throw InputError(fmt::format("'{}' is neither true nor false.", text));
  return text == "true";
}

RankShape parse_shape(std::string_view text) {
  if (text == "all" || text == "each") return {text == "all" ? RankShape::Kind::all : RankShape::Kind::each};
  const auto parts = split(text, 'x');
  const auto count = parse_count(parts.front());
  const auto per_node = parse_count(parts.back());
  if (parts.size() == 1 && count > 1) return {RankShape::Kind::count, *count};
  if (parts.size() == 2 && count > 0 && (per_node > 0 || parts.back() == "all"))
    return {RankShape::Kind::grid, *count, per_node};
  throw InputError(fmt::format(
      "'{}' is not all, each, a count of at least 2, or nodes x GPUs such as 2x8 or 2xall.", text));
}

Axes read_axes(TomlTableReader& reader, const std::string& file) {
  Axes axes;
  reader.list("collective", axes.collectives, require_name<Collective>);
  reader.list("ranks", axes.shapes, parse_shape);
  reader.list("launch", axes.launches, require_name<Launch>);
  reader.list("registration", axes.registrations, require_name<Registration>);
  // A path in the file starts from the file's folder.
  reader.list("library", axes.libraries, [&](std::string text) {
    const std::size_t path = text.size() - library_path(text).size();
    return text[path] == '/' ? text : text.insert(path, file.substr(0, file.rfind('/') + 1));
  });
  reader.entries("env", [&](const std::string& name, const std::string& text) {
    if (name.empty() || contains(name, "=")) throw InputError("this is not a valid variable name.");
    axes.environment.push_back({name, text});
  });
  return axes;
}

void read_variants(const toml::node& node, const TomlTableReader& top, const std::string& file,
                   StudyDefinition& definition) {
  if (!node.is_array_of_tables()) top.reject(node, "each arm must start with [[arm]].");
  std::set<std::string> names;
  for (const toml::node& table : *node.as_array()) {
    TomlTableReader reader(*table.as_table(), file);
    Variant& variant = definition.variants.emplace_back();
    reader.one("name", variant.name, [](const std::string& text) { return printable(text); });
    reader.one("kernel", variant.kernel, whole_number(0, 99));
    reader.one("backend", variant.uses_own_kernel, [](const std::string& text) {
      if (text != "nccl" && text != "kernel") throw InputError(not_one_of(text, {"nccl", "kernel"}));
      return text == "kernel";
    });
    reader.one("rmsnorm", variant.hidden_size, parse_hidden_size);
    variant.axes = read_axes(reader, file);
    reader.reject_unknown_keys();
    if (variant.uses_own_kernel && (variant.kernel || !variant.axes.libraries.empty()))
      top.reject(table, "an arm with backend = \"kernel\" cannot set the keys library or kernel.");
    if (!names.insert(variant.name).second)
      top.reject(table, fmt::format("there is already an arm named '{}'.", variant.name));
  }
}

toml::table parse_toml(std::string_view text, const std::string& file) {
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    throw InputError(fmt::format("{}:{}: {}.", file, error.source().begin.line, error.description()));
  }
}

}  // namespace

StudyDefinition parse_study_file(std::string_view text, const std::string& file) {
  const toml::table table = parse_toml(text, file);
  TomlTableReader reader(table, file);
  StudyDefinition definition;
  StudyRecord& record = definition.record;
  record.name = split(file, '/').back();
  if (record.name.ends_with(".toml")) record.name.resize(record.name.rfind('.'));
  reader.one("question", record.kind, require_name<StudyKind>);
  reader.one("repeats", record.repeats, whole_number(1, 1000));
  reader.one("pause", definition.pause_s, [](const std::string& text) {
    if (const auto seconds = parse_real(text); seconds >= 0 && seconds <= 86'400) return *seconds;
    throw InputError(fmt::format("'{}' is not a time from 0 to 86400 seconds.", text));
  });
  reader.list("sizes", definition.sizes, parse_size_range);
  reader.one("datatype", definition.datatype, require_name<Datatype>);
  reader.one("placement", definition.placement, require_name<Placement>);
  reader.one("tails", definition.tails, parse_bool);
  reader.entries("named_sizes", [&](const std::string& name, const std::string& size) {
    record.named_sizes.push_back({printable(name), parse_size_range(size).min});
  });
  std::ranges::stable_sort(record.named_sizes, {}, &NamedSize::bytes);
  definition.axes = read_axes(reader, file);
  if (const toml::node* arms = reader.find("arm")) read_variants(*arms, reader, file, definition);
  reader.reject_unknown_keys();
  if (definition.sizes.empty())
    throw InputError(fmt::format("{}:1: a study needs sizes, as in sizes = \"1K-256M\".", file));
  return definition;
}

std::string library_path(const std::string& entry) {
  const std::size_t equals = entry.find('=');
  return equals < entry.find('/') ? entry.substr(equals + 1) : entry;
}

std::optional<std::string_view> built_in_study(std::string_view name) {
  const auto* const found = std::ranges::find(kBuiltInStudies, name, &DataFile::name);
  return found == kBuiltInStudies.end() ? std::nullopt : std::optional(found->text);
}

Strings built_in_names() {
  Strings names;
  for (const DataFile& study : kBuiltInStudies) names.emplace_back(study.name);
  return names;
}

}  // namespace commroof::study
