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
    } else if (label.key != kVariantLabel && label.key != kCycleLabel) {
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

/// Empty if the run does not state it.
std::string fact_of(const Run& run, Aspect aspect) {
  const auto count = [](std::optional<int> number, std::string_view noun) {
    return number ? counted(static_cast<std::uint64_t>(*number), noun) : "";
  };
  switch (aspect) {
    case Aspect::collective: return std::string(run.collective ? name_of(*run.collective) : "");
    case Aspect::ranks: return count(run.ranks, "rank");
    case Aspect::nodes: return count(run.nodes, "node");
    case Aspect::launch: return std::string(name_of(run.launch));
    case Aspect::operation: return describe_operation(run);
    case Aspect::medium: return std::string(run.medium ? name_of(*run.medium) : "");
    case Aspect::gpu: return describe_gpu_models(run);
    case Aspect::library:
      return family_of(run.library) == LibraryFamily::nccl && !run.library.version
                 ? ""
                 : describe_library(run.library);
    case Aspect::setting: break;
  }
  return "";
}

/// Whether the times give no sign of two configurations.
bool times_fit(const RunList& one, const RunList& other) {
  constexpr double kBeyondDrift = 1.25;
  const Placement placement = one.front()->points.front().placement;
  const SamplesBySize ours = processes_of(one, placement).times;
  SamplesBySize theirs = processes_of(other, placement).times;
  align_sizes(theirs, ours);
  if (!share_a_size(ours, theirs)) return true;
  const SweepChanges changes = changes_between(ours, theirs);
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
      times_fit(by_value.at(""), by_value.rbegin()->second)) {
    lists.push_back(runs);
    return;
  }
  for (auto& [value, own] : by_value) lists.push_back(std::move(own));
}

/// Of runs of one operation.
std::vector<RunList> split_into_repeats(RunList runs) {
  std::vector<RunList> lists{std::move(runs)};
  for (const Aspect aspect : {Aspect::nodes, Aspect::medium, Aspect::gpu, Aspect::library}) {
    std::vector<RunList> finer;
    for (const RunList& list : lists)
      split_runs(list, [&](const Run& run) { return fact_of(run, aspect); }, finer);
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

Facts facts_of_repeats(const RunList& runs) {
  Facts facts;
  for (const Aspect aspect : {Aspect::collective, Aspect::ranks, Aspect::nodes, Aspect::launch,
                              Aspect::operation, Aspect::medium, Aspect::gpu, Aspect::library}) {
    const auto stating =
        std::ranges::find_if(runs, [&](const Run* run) { return !fact_of(*run, aspect).empty(); });
    if (stating != runs.end()) facts[{aspect}] = fact_of(**stating, aspect);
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
  if (!shared) facts[{Aspect::setting}] = "settings not stated";
  for (const auto& [name, value] : shared.value_or(SettingValues{}))
    facts[{Aspect::setting, name}] = fmt::format("{}={}", name, value);
  return facts;
}

void mark_telling_facts(std::span<Series> siblings) {
  std::map<Facts::value_type, std::size_t> holders;
  for (const Series& series : siblings) {
    for (const auto& fact : series.facts) ++holders[fact];
  }
  for (Series& series : siblings) {
    for (const auto& fact : series.facts) {
      if (holders.at(fact) < siblings.size()) series.telling.insert(fact);
    }
  }
}

std::string describe_facts(const Facts& facts) {
  const auto collective = facts.find({Aspect::collective});
  Strings parts{collective == facts.end() ? "unknown" : collective->second};
  if (const auto launch = facts.find({Aspect::launch}); launch != facts.end())
    parts.push_back(launch->second);
  for (const auto& [key, text] : facts) {
    if (key.aspect != Aspect::collective && key.aspect != Aspect::launch) parts.push_back(text);
  }
  return join(parts, ", ");
}

bool has_fact(const Facts& facts, const Facts::value_type& fact) {
  const auto found = facts.find(fact.first);
  return found != facts.end() && found->second == fact.second;
}

}  // namespace

std::vector<Series> series_of(const Result& result) {
  std::map<Strings, RunList> by_operation;
  for (const Run& run : result.runs) {
    if (run.points.empty()) continue;
    by_operation[{fact_of(run, Aspect::collective), fact_of(run, Aspect::ranks), fact_of(run, Aspect::launch),
                  fact_of(run, Aspect::operation)}]
        .push_back(&run);
  }
  std::vector<Series> all;
  for (auto& [operation, runs] : by_operation) {
    const std::size_t first = all.size();
    for (const RunList& repeats : split_into_repeats(std::move(runs)))
      all.push_back({repeats, facts_of_repeats(repeats)});
    mark_telling_facts(std::span(all).subspan(first));
  }
  std::ranges::sort(all, {}, [](const Series& series) { return series.runs.front(); });
  return all;
}

std::string describe_series(const Series& series) {
  Facts named = series.facts;
  std::erase_if(named, [&](const auto& fact) {
    return fact.first.aspect > Aspect::operation && !series.telling.contains(fact.first);
  });
  return describe_facts(named);
}

std::string describe_match(const Series& a, const Series& b) {
  Facts named = a.facts;
  std::erase_if(named, [&](const auto& fact) {
    const Aspect aspect = fact.first.aspect;
    const bool is_worth_naming = (aspect <= Aspect::operation && aspect != Aspect::nodes) ||
                                 a.telling.contains(fact.first) || b.telling.contains(fact.first);
    return aspect != Aspect::collective && !(is_worth_naming && has_fact(b.facts, fact));
  });
  std::string name = describe_facts(named);
  for (const auto& [side, series] : {std::pair{"A", &a}, std::pair{"B", &b}}) {
    Strings own;
    for (const auto& [key, text] : series->telling) {
      if (!named.contains(key)) own.push_back(text);
    }
    if (!own.empty()) name += fmt::format(", {} with {}", side, join_in_prose(own));
  }
  return name;
}

}  // namespace commroof::comparison
