#include "analysis/run_differences.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "util/text.hpp"

namespace commroof::analysis {
namespace {

std::string file_of(const Run& run) { return run.source ? run.source->file : ""; }
std::string folder_of(const std::string& file) { return file.substr(0, file.rfind('/') + 1); }

Strings name_parts(const Run& run) {
  std::string name = file_of(run).substr(folder_of(file_of(run)).size());
  if (name.ends_with(".gz")) name.resize(name.size() - 3);
  name.resize(std::min(name.rfind('.'), name.size()));
  const auto parts = split(name, '_');
  return {parts.begin(), parts.end()};
}

std::vector<Label> stated_values(const Run& run) {
  // Its name says all that sets an arm apart.
  if (const auto arm = label_value(run, kArmLabel)) return {{std::string(kArmLabel), *arm}};
  std::vector<Label> values{{"launch", std::string(name_of(run.launch))}};
  const auto add = [&](const char* key, const auto& value) {
    if (value) values.push_back({key, fmt::format("{}", *value)});
  };
  add("ranks", run.ranks);
  add("nodes", run.nodes);
  add("gpu", run.devices.empty() ? std::nullopt : run.devices.front().name);
  add("version", run.library.version);
  add("datatype", run.datatype);
  add("reduction", run.reduction);
  add("root", run.root);
  values.insert(values.end(), run.labels.begin(), run.labels.end());
  return values;
}

/// Such as "g4" for 4 ranks, "graph1" for a launch mode, or "reg2" for that label.
bool repeats_a_value(const std::string& part, const Factors& factors) {
  const std::string word = lowercase(part);
  const auto is_spelt = [&](const Label& value) {
    return word == lowercase(value.value) || word == lowercase(value.key + value.value);
  };
  const std::string ranks = factors.value("ranks");
  return word.starts_with("graph") || word == "g" + ranks || word == "n" + ranks || word == ranks + "gpu" ||
         std::ranges::any_of(factors.values, is_spelt);
}

/// The parts of the files' names that differ and say something new.
void add_file_values(const Result& result, const std::vector<std::size_t>& members,
                     std::vector<Factors>& factors) {
  // Labels that tell all runs apart say what the names meant.
  std::set<std::string> labelled;
  for (const std::size_t run : members) {
    std::string values;
    for (const Label& value : factors[run].values) values += value.value + " ";
    if (!result.runs[run].labels.empty()) labelled.insert(values);
  }
  if (labelled.size() == members.size()) return;

  std::vector<Strings> names;
  names.reserve(members.size());
  for (const std::size_t run : members) names.push_back(name_parts(result.runs[run]));
  std::vector<Strings> kept(members.size());
  const bool alike =
      std::ranges::all_of(names, [&](const Strings& name) { return name.size() == names.front().size(); });
  for (std::size_t part = 0; alike && part < names.front().size(); ++part) {
    bool differs = false;
    bool is_news = false;
    for (std::size_t i = 0; i < members.size(); ++i) {
      differs = differs || names[i][part] != names.front()[part];
      is_news = is_news || !repeats_a_value(names[i][part], factors[members[i]]);
    }
    for (std::size_t i = 0; differs && is_news && i < members.size(); ++i) kept[i].push_back(names[i][part]);
  }
  for (std::size_t i = 0; i < members.size(); ++i) {
    if (!alike || !kept[i].empty())
      factors[members[i]].values.push_back({"file", join(alike ? kept[i] : names[i], "_")});
  }
}

void shorten_families(std::vector<Factors>& factors) {
  if (factors.empty()) return;
  const auto [first, last] = std::ranges::minmax(factors, {}, &Factors::family);
  const auto shared =
      static_cast<std::size_t>(std::ranges::mismatch(first.family, last.family).in1 - first.family.begin());
  const std::size_t folder = folder_of(first.family.substr(0, shared)).size();
  for (Factors& each : factors) {
    each.family.erase(0, first.family == last.family ? std::string::npos : folder);
    if (each.family.ends_with("/result.json")) each.family = folder_of(each.family);
    if (each.family.empty() && first.family != last.family) each.family = kTopFolder;
  }
}

std::string describe_factor(const Label& factor) {
  if (factor.key == "ranks" || factor.key == "nodes") {
    return counted(parse_count(factor.value).value_or(0), factor.key.substr(0, 4));
  }
  for (const std::string_view plain :
       {"launch", "gpu", "version", "datatype", "reduction", "file", "scope", "arm"}) {
    if (factor.key == plain) return factor.value;
  }
  return factor.key + "=" + factor.value;
}

}  // namespace

std::string Factors::value(std::string_view key) const {
  const auto found = std::ranges::find(values, key, &Label::key);
  return found == values.end() ? "" : found->value;
}

std::vector<Factors> factors_of(const Result& result) {
  std::map<std::pair<std::string, std::optional<Collective>>, int> runs_in_file;
  for (const Run& run : result.runs) ++runs_in_file[{file_of(run), run.collective}];
  std::set<std::string> files_of_many;
  for (const auto& [key, count] : runs_in_file) {
    if (count > 1) files_of_many.insert(key.first);
  }

  std::vector<Factors> factors;
  std::map<std::pair<std::string, std::optional<Collective>>, std::vector<std::size_t>> siblings;
  for (const Run& run : result.runs) {
    const bool own_family = files_of_many.contains(file_of(run));
    if (!own_family) siblings[{folder_of(file_of(run)), run.collective}].push_back(factors.size());
    factors.push_back({own_family ? file_of(run) : folder_of(file_of(run)), stated_values(run)});
  }
  for (const auto& [key, members] : siblings) add_file_values(result, members, factors);
  shorten_families(factors);
  return factors;
}

Strings distinguish(const std::vector<const Factors*>& all, std::string_view except) {
  Strings keys;
  for (const Factors* factors : all) {
    for (const Label& value : factors->values) add_unique(keys, value.key);
  }
  const auto is_constant = [&](std::string_view key) {
    return std::ranges::all_of(
        all, [&](const Factors* other) { return other->value(key) == all.front()->value(key); });
  };
  const bool scope_tells_size =
      !is_constant(kScopeLabel) && std::ranges::all_of(all, [&](const Factors* one) {
        return std::ranges::all_of(all, [&](const Factors* other) {
          return one->value(kScopeLabel) != other->value(kScopeLabel) ||
                 one->value("ranks") == other->value("ranks");
        });
      });
  std::erase_if(keys, [&](const std::string& key) {
    const bool is_implied =
        (key == "nodes" && except == "ranks") || (scope_tells_size && (key == "ranks" || key == "nodes"));
    return key == except || is_implied || is_constant(key);
  });
  Strings descriptions;
  for (const Factors* factors : all) {
    Strings parts;
    for (const std::string& key : keys) {
      if (const std::string value = factors->value(key); !value.empty())
        parts.push_back(describe_factor({key, value}));
    }
    descriptions.push_back(join(parts, ", "));
  }
  return descriptions;
}

}  // namespace commroof::analysis
