#include "catalogue/signature.hpp"

#include <toml++/toml.h>

#include <algorithm>
#include <data/signatures.hpp>
#include <map>
#include <set>

#include "util/enum_names.hpp"

namespace commroof::catalogue {
namespace {

[[noreturn]] void refuse_signature(const toml::node& node, std::string_view cause) {
  throw InputError(fmt::format("data/signatures.toml:{}: {}.", node.source().begin.line, cause));
}

/// Reads the keys of one row, and knows which were not asked for.
class SignatureKeys {
 public:
  explicit SignatureKeys(const toml::table& row) : row_(row) {}

  /// A key may hold one string or a list of them.
  Strings list(std::string_view key, bool is_required = false) {
    asked_.insert(key);
    Strings texts;
    if (const toml::array* const items = row_[key].as_array()) {
      for (const toml::node& item : *items) texts.push_back(item.value_or(std::string()));
    } else if (row_.contains(key) || is_required) {
      texts.push_back(row_[key].value_or(std::string()));
    }
    if (std::ranges::count(texts, "") > 0)
      refuse_signature(row_, fmt::format("this row needs text for {}", key));
    return texts;
  }

  std::string text(std::string_view key, bool is_required) { return join(list(key, is_required), " "); }

  template <class Enum>
  Enum choice(std::string_view key, bool is_required) {
    const std::string name = text(key, is_required);
    const auto value = name.empty() ? Enum{} : parse_name<Enum>(name);
    if (!value)
      refuse_signature(row_, fmt::format("{} must be one of {}", key, join(all_names<Enum>(), ", ")));
    return *value;
  }

  void refuse_others() const {
    for (const auto& [key, node] : row_) {
      if (!asked_.contains(key.str()))
        refuse_signature(node, fmt::format("the key {} is unknown", key.str()));
    }
  }

 private:
  const toml::table& row_;
  std::set<std::string_view> asked_;
};

Signature parse_signature(const toml::table& row) {
  SignatureKeys keys(row);
  const auto role = keys.choice<Role>("role", true);
  const bool is_shown = role <= Role::notice;
  Signature signature{.name = keys.text("name", true),
                      .id = keys.text("id", is_shown),
                      .role = role,
                      .kind = keys.choice<Involvement>("kind", false),
                      .pattern = keys.text("pattern", true),
                      .unless = keys.text("unless", false),
                      .place = keys.choice<Place>("place", false),
                      .replaces = keys.list("replaces"),
                      .explanation = keys.text("explanation", true),
                      .fix = keys.text("fix", is_shown),
                      .confirm = keys.text("confirm", is_shown),
                      .sources = keys.list("source", role != Role::context),
                      .example = keys.text("example", true),
                      .near_miss = keys.text("near_miss", true)};
  for (const std::string& alternatives : keys.list("needs")) {
    const auto names = split(alternatives, '|');
    signature.needs.emplace_back(names.begin(), names.end());
  }
  keys.refuse_others();
  return signature;
}

}  // namespace

bool Signature::applies(const std::function<bool(std::string_view)>& was_seen) const {
  return std::ranges::all_of(needs,
                             [&](const Strings& names) { return std::ranges::any_of(names, was_seen); });
}

std::vector<Signature> parse_signatures(std::string_view toml_text) {
  const toml::table table = toml::parse(toml_text);
  if (table.size() != 1 || !table["signature"].is_array_of_tables())
    refuse_signature(table, "each row must start with [[signature]]");
  const toml::array& nodes = *table["signature"].as_array();
  std::vector<Signature> rows;
  std::set<std::string> names;
  for (const std::string_view name : {kAnyFailure, kNcclFailure, kStalledInit, kStalledTable, kSeveralHosts})
    names.emplace(name);
  for (const toml::node& node : nodes) {
    rows.push_back(parse_signature(*node.as_table()));
    if (!names.insert(rows.back().name).second) refuse_signature(node, "another row has this name");
  }
  for (std::size_t i = 0; i < rows.size(); ++i) {
    Strings used = rows[i].replaces;
    for (const Strings& needed : rows[i].needs) used.insert(used.end(), needed.begin(), needed.end());
    for (const std::string& name : used) {
      if (!names.contains(name)) refuse_signature(nodes[i], "no row has the name " + name);
    }
  }
  return rows;
}

const std::vector<Signature>& signatures() {
  static const std::vector<Signature> kRows = parse_signatures(kSignatureTable.front().text);
  return kRows;
}

const Signature* find_signature(std::string_view name) {
  static const auto kByName = [] {
    std::map<std::string_view, const Signature*> by_name;
    for (const Signature& row : signatures()) by_name.emplace(row.name, &row);
    return by_name;
  }();
  const auto row = kByName.find(name);
  return row == kByName.end() ? nullptr : row->second;
}

const Signature* first_signature(const Strings& names) {
  return names.empty() ? nullptr : find_signature(names.front());
}

}  // namespace commroof::catalogue
