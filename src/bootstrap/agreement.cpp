#include "bootstrap/agreement.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "util/error.hpp"

namespace commroof::bootstrap {
namespace {

std::map<std::string, std::string> unpack_facts(std::string_view packed) {
  std::map<std::string, std::string> facts;
  for (const std::string_view entry : split(packed, '\0')) {
    if (auto fact = parse_variable(entry)) facts[fact->name] = fact->value;
  }
  return facts;
}

}  // namespace

bool must_agree(std::string_view setting) {
  constexpr std::array<std::string_view, 17> kMayDiffer{
      "DEBUG", "HOSTID", "IFNAME", "_HCA",  "GID_INDEX",    "ADDR_",        "_FILE",    "_DIR",       "_PATH",
      "_HOME", "_ROOT",  "_LIB",   "_RAS_", "TESTS_DEVICE", "TESTS_MIN_BW", "PROFILER", "ASYNC_ERROR"};
  return (setting.starts_with("NCCL_") || setting.starts_with("MSCCL")) &&
         std::ranges::none_of(kMayDiffer, [&](std::string_view part) { return contains(setting, part); });
}

void require_agreement(World& world, const std::vector<Variable>& facts) {
  std::string packed;
  for (const Variable& fact : facts) packed += fmt::format("{}={}", fact.name, fact.value) + '\0';
  const Strings all = world.processes->all_gather(packed);
  const auto first = unpack_facts(all.front());
  for (std::size_t process = 1; process < all.size(); ++process) {
    if (all[process] == all.front()) continue;
    const auto other = unpack_facts(all[process]);
    std::map<std::string, std::string> names = first;
    names.insert(other.begin(), other.end());
    for (const auto& [name, value] : names) {
      const auto shown = [&, key = name](const auto& facts_of) {
        return facts_of.contains(key) ? fmt::format("'{}'", facts_of.at(key)) : "unset";
      };
      if (shown(first) == shown(other)) continue;
      throw InputError(fmt::format(
          "{} is {} for process 0 on {}, but {} for process {} on {}.{}", name, shown(first),
          world.hosts.front(), shown(other), process, world.hosts[process],
          must_agree(name)
              ? " Launchers do not pass every variable to other hosts, so set it with --env NAME=VALUE."
              : ""));
    }
  }
}

}  // namespace commroof::bootstrap
