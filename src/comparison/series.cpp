#include "comparison/series.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <span>

#include "analysis/pairs.hpp"
#include "comparison/processes.hpp"
#include "comparison/run_settings.hpp"

namespace commroof::comparison {
namespace {

using RunList = std::vector<const Run*>;

std::string describe_operation(const Run& run) {
  Strings parts{run.datatype.value_or(""), run.reduction == "none" ? "" : run.reduction.value_or(""),
                run.root ? fmt::format("root {}", *run.root) : ""};
  for (const Label& label : run.labels) {
    if (label.key == kArmLabel || label.key == kScopeLabel) {
      parts.push_back(label.value);
    } else if (label.key == kPairLabel) {
      parts.push_back(join_in_prose(analysis::members_of(run)));
    } else if (label.key != kVariantLabel && label.key != kCycleLabel && label.key != kEpilogueLabel) {
      parts.push_back(label.key + "=" + label.value);
    }
  }
  std::erase(parts, "");
  return join(parts, ", ");
}

std::string describe_gpu_models(const Run& run) {
  std::set<std::string> names;
  for (const Device& device : run.devices) {
    if (device.name) names.insert(*device.name);
  }
  return join({names.begin(), names.end()}, " and ");
}

/// Returns an empty text if the run does not state the field.
std::string config_value(const Run& run, ConfigField field) {
  const auto count = [](std::optional<int> number, std::string_view noun) {
    return number ? counted(*number, noun) : "";
  };
  switch (field) {
    case ConfigField::collective: return run.collective ? describe_work(run) : "";
    case ConfigField::ranks: return count(run.ranks, "rank");
    case ConfigField::nodes: return count(run.nodes, "node");
    case ConfigField::launch: return std::string(name_of(run.launch));
    case ConfigField::operation: return describe_operation(run);
    case ConfigField::medium: return std::string(run.medium ? name_of(*run.medium) : "");
    case ConfigField::gpu: return describe_gpu_models(run);
    case ConfigField::library:
      return family_of(run.library) == LibraryFamily::nccl && !run.library.version
                 ? ""
                 : describe_library(run.library);
    case ConfigField::setting: break;
  }
  return "";
}

/// Whether the times give no sign of two configurations.
bool have_similar_times(const RunList& one, const RunList& other) {
  constexpr double kBeyondDrift = 1.25;
  const Placement placement = one.front()->points.front().placement;
  const ProcessTimesBySize ours = processes_of(one, placement).times;
  ProcessTimesBySize theirs = processes_of(other, placement).times;
  align_sizes(theirs, ours);
  if (!share_a_size(ours, theirs)) return true;
  const SweepChanges changes = changes_between(CommonSizes(ours, theirs));
  const auto is_apart = [](const TimeChange& change) {
    const double distance = std::abs(std::log1p(change.change));
    return distance > std::log(kBeyondDrift) || (change.direction < Direction::mixed && distance > 0.05);
  };
  return !is_apart(changes.overall()) && std::ranges::none_of(changes.ranges, is_apart);
}

/// Appends one list for each value. `value_of` gives an empty text for a run that does not state it.
void split_runs(const RunList& runs, const auto& value_of, std::vector<RunList>& lists) {
  std::map<std::string, RunList> by_value;
  for (const Run* run : runs) by_value[value_of(*run)].push_back(run);
  if (by_value.size() == 2 && by_value.contains("") &&
      have_similar_times(by_value.at(""), by_value.rbegin()->second)) {
    lists.push_back(runs);
    return;
  }
  for (auto& [value, own] : by_value) lists.push_back(std::move(own));
}

/// The runs must all be of one operation.
std::vector<RunList> split_into_repeats(RunList runs) {
  std::vector<RunList> lists{std::move(runs)};
  for (const ConfigField field :
       {ConfigField::nodes, ConfigField::medium, ConfigField::gpu, ConfigField::library}) {
    std::vector<RunList> finer;
    for (const RunList& list : lists)
      split_runs(list, [&](const Run& run) { return config_value(run, field); }, finer);
    lists = std::move(finer);
  }
  std::vector<RunList> repeats;
  for (const RunList& list : lists) {
    const std::set<std::string> under_test = device_lists_under_test(list);
    const auto settings = [&](const Run& run) {
      std::string text = states_settings(run) ? "\n" : "";
      for (const auto& [name, value] : settings_to_share(run, under_test))
        text += fmt::format("{}={}\n", name, value);
      return text;
    };
    split_runs(list, settings, repeats);
  }
  return repeats;
}

Configuration config_of_repeats(const RunList& runs) {
  Configuration config;
  for (const ConfigField field :
       {ConfigField::collective, ConfigField::ranks, ConfigField::nodes, ConfigField::launch,
        ConfigField::operation, ConfigField::medium, ConfigField::gpu, ConfigField::library}) {
    const auto known =
        std::ranges::find_if(runs, [&](const Run* run) { return !config_value(*run, field).empty(); });
    if (known != runs.end()) config[{field}] = config_value(**known, field);
  }
  std::optional<SettingValues> shared;
  for (const Run* run : runs) {
    if (!states_settings(*run)) continue;
    const SettingValues own = configuring_settings(*run);
    if (!shared) shared = own;
    std::erase_if(*shared, [&](const auto& setting) {
      return !own.contains(setting.first) || own.at(setting.first) != setting.second;
    });
  }
  if (!shared) config[{ConfigField::setting}] = "settings not stated";
  for (const auto& [name, value] : shared.value_or(SettingValues{}))
    config[{ConfigField::setting, name}] = fmt::format("{}={}", name, value);
  return config;
}

void mark_distinguishing_entries(std::span<RunSeries> siblings) {
  std::map<Configuration::value_type, std::size_t> holders;
  for (const RunSeries& series : siblings) {
    for (const auto& entry : series.config) ++holders[entry];
  }
  for (RunSeries& series : siblings) {
    for (const auto& entry : series.config) {
      if (holders.at(entry) < siblings.size()) series.distinguishing.insert(entry);
    }
  }
}

std::string describe_config(const Configuration& config) {
  const auto collective = config.find({ConfigField::collective});
  Strings parts{collective == config.end() ? "unknown" : collective->second};
  if (const auto launch = config.find({ConfigField::launch}); launch != config.end())
    parts.push_back(launch->second);
  for (const auto& [key, text] : config) {
    if (key.field != ConfigField::collective && key.field != ConfigField::launch) parts.push_back(text);
  }
  return join(parts, ", ");
}

bool has_entry(const Configuration& config, const Configuration::value_type& entry) {
  const auto found = config.find(entry.first);
  return found != config.end() && found->second == entry.second;
}

}  // namespace

std::vector<RunSeries> series_of(const Result& result) {
  std::map<Strings, RunList> by_operation;
  for (const Run& run : result.runs) {
    if (run.points.empty()) continue;
    by_operation[{config_value(run, ConfigField::collective), config_value(run, ConfigField::ranks),
                  config_value(run, ConfigField::launch), config_value(run, ConfigField::operation)}]
        .push_back(&run);
  }
  std::vector<RunSeries> all;
  for (auto& [operation, runs] : by_operation) {
    const std::size_t first = all.size();
    for (const RunList& repeats : split_into_repeats(std::move(runs)))
      all.push_back({repeats, config_of_repeats(repeats)});
    mark_distinguishing_entries(std::span(all).subspan(first));
  }
  std::ranges::sort(all, {}, [](const RunSeries& series) { return series.runs.front(); });
  return all;
}

std::string describe_series(const RunSeries& series) {
  Configuration named = series.config;
  std::erase_if(named, [&](const auto& entry) {
    return entry.first.field > ConfigField::operation && !series.distinguishing.contains(entry.first);
  });
  return describe_config(named);
}

std::string describe_match(const RunSeries& a, const RunSeries& b) {
  Configuration named = a.config;
  std::erase_if(named, [&](const auto& entry) {
    const ConfigField field = entry.first.field;
    const bool is_worth_naming = (field <= ConfigField::operation && field != ConfigField::nodes) ||
                                 a.distinguishing.contains(entry.first) ||
                                 b.distinguishing.contains(entry.first);
    return field != ConfigField::collective && !(is_worth_naming && has_entry(b.config, entry));
  });
  std::string name = describe_config(named);
  for (const auto& [side, series] : {std::pair{"A", &a}, std::pair{"B", &b}}) {
    Strings own;
    for (const auto& [key, text] : series->distinguishing) {
      if (!named.contains(key)) own.push_back(text);
    }
    if (!own.empty()) name += fmt::format(", {} with {}", side, join_in_prose(own));
  }
  return name;
}

}  // namespace commroof::comparison
