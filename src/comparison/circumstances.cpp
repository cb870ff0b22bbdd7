#include "comparison/circumstances.hpp"

#include <algorithm>
#include <set>

#include "comparison/run_settings.hpp"

namespace commroof::comparison {
namespace {

using Values = std::map<std::string, std::set<std::string>>;

constexpr std::array<std::string_view, 11> kUsualFacts{"library",  "driver",   "GPU",   "hosts",
                                                       "medium",   "ranks",    "nodes", "launch",
                                                       "datatype", "operator", "tool"};

Values values_of(const Result& result, const std::vector<const Run*>& runs) {
  Values values;
  const auto add = [&](const char* name, const auto& value) {
    if (value) values[name].insert(fmt::format("{}", *value));
  };
  for (const Host& host : result.hosts) add("driver", host.driver);
  for (const Run* run : runs) {
    if (run->library.version)
      values["library"].insert(
          fmt::format("{} {}", run->library.name.value_or("version"), *run->library.version));
    if (run->medium) values["medium"].emplace(name_of(*run->medium));
    values["launch"].emplace(name_of(run->launch));
    values["tool"].insert(run->tool.value_or("commroof"));
    add("ranks", run->ranks);
    add("nodes", run->nodes);
    add("datatype", run->datatype);
    add("operator", run->reduction);
    for (const Device& device : run->devices) add("GPU", device.name);
    for (const std::string& host : hosts_of(*run)) values["hosts"].insert(host);
    for (const Setting& setting : run->settings) values[setting.name].insert(setting.value);
    if (const auto registration = label_value(*run, kRegistrationLabel); registration != "0")
      add("registration (-R)", registration);
  }
  return values;
}

std::optional<std::string> shown_value(const Values& values, const std::string& name) {
  constexpr std::size_t kMaxShown = 3;
  if (!values.contains(name)) return std::nullopt;
  const std::set<std::string>& all = values.at(name);
  if (all.size() <= kMaxShown) return join({all.begin(), all.end()}, ", ");
  return fmt::format("{} from {} to {}", all.size(), *all.begin(), *all.rbegin());
}

bool lists_settings(const std::vector<const Run*>& runs) {
  return std::ranges::all_of(runs, [](const Run* run) { return states_settings(*run); });
}

}  // namespace

std::vector<Circumstance> circumstances_of(const Result& a, const std::vector<const Run*>& runs_of_a,
                                           const Result& b, const std::vector<const Run*>& runs_of_b) {
  const Values ours = values_of(a, runs_of_a);
  const Values theirs = values_of(b, runs_of_b);
  std::vector<Circumstance> all;
  for (const std::string_view fact : kUsualFacts) {
    const std::string name(fact);
    all.push_back({name, shown_value(ours, name), shown_value(theirs, name)});
  }
  Values both = ours;
  both.insert(theirs.begin(), theirs.end());
  const std::array<bool, 2> are_listed{lists_settings(runs_of_a), lists_settings(runs_of_b)};
  const auto if_listed = [&](std::size_t side, const char* text) {
    return are_listed.at(side) ? std::optional<std::string>(text) : std::nullopt;
  };
  for (const auto& [name, ignored] : both) {
    const auto of_a = shown_value(ours, name);
    const auto of_b = shown_value(theirs, name);
    if (of_a != of_b && std::ranges::find(kUsualFacts, name) == kUsualFacts.end())
      all.push_back({name, of_a ? of_a : if_listed(0, "unset"), of_b ? of_b : if_listed(1, "unset")});
  }
  if (all.size() == kUsualFacts.size())
    all.push_back({"library settings", if_listed(0, ""), if_listed(1, "")});
  return all;
}

}  // namespace commroof::comparison
