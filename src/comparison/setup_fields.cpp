#include <algorithm>
#include <set>

#include "comparison/comparison.hpp"
#include "comparison/run_settings.hpp"

namespace commroof::comparison {
namespace {

using SetupValues = std::map<std::string, std::set<std::string>>;

constexpr std::array<std::string_view, 11> kAlwaysListed{"library",  "driver",   "GPU",   "hosts",
                                                         "medium",   "ranks",    "nodes", "launch",
                                                         "datatype", "operator", "tool"};

SetupValues setup_values_of(const Result& result, const std::vector<const Run*>& runs) {
  SetupValues values;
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

std::optional<std::string> describe_setup_value(const SetupValues& values, const std::string& name) {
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

std::vector<SetupField> setup_fields_of(const Result& a, const std::vector<const Run*>& runs_of_a,
                                        const Result& b, const std::vector<const Run*>& runs_of_b) {
  const SetupValues ours = setup_values_of(a, runs_of_a);
  const SetupValues theirs = setup_values_of(b, runs_of_b);
  std::vector<SetupField> all;
  for (const std::string_view field : kAlwaysListed) {
    const std::string name(field);
    all.push_back({name, describe_setup_value(ours, name), describe_setup_value(theirs, name)});
  }
  SetupValues both = ours;
  both.insert(theirs.begin(), theirs.end());
  const std::array<bool, 2> are_listed{lists_settings(runs_of_a), lists_settings(runs_of_b)};
  const auto if_listed = [&](std::size_t side, const char* text) {
    return are_listed.at(side) ? std::optional<std::string>(text) : std::nullopt;
  };
  for (const auto& [name, ignored] : both) {
    const auto of_a = describe_setup_value(ours, name);
    const auto of_b = describe_setup_value(theirs, name);
    if (of_a != of_b && std::ranges::find(kAlwaysListed, name) == kAlwaysListed.end())
      all.push_back({name, of_a ? of_a : if_listed(0, "unset"), of_b ? of_b : if_listed(1, "unset")});
  }
  if (all.size() == kAlwaysListed.size())
    all.push_back({"library settings", if_listed(0, ""), if_listed(1, "")});
  return all;
}

}  // namespace commroof::comparison
