#include "comparison/run_settings.hpp"

#include <algorithm>

#include "util/text.hpp"

namespace commroof::comparison {
namespace {

bool is_bookkeeping(std::string_view name) {
  constexpr std::array<std::string_view, 11> kParts{"DEBUG",  "_LOG_", "DUMP",         "VISIBLE_DEVICES",
                                                    "HOSTID", "_RAS_", "DEVICE_ORDER", "CUDA_CACHE_",
                                                    "_VNI",   "_JOB",  "TESTS_DEVICE"};
  constexpr std::array<std::string_view, 11> kEnds{"_ID",       "_UUID",     "_ADDR",      "_PORT",
                                                   "_HOSTNAME", "_DIR",      "_DIRECTORY", "_HOME",
                                                   "_ROOT",     "CUDA_PATH", "_RANK"};
  return std::ranges::any_of(kParts, [&](std::string_view part) { return contains(name, part); }) ||
         std::ranges::any_of(kEnds, [&](std::string_view end) { return name.ends_with(end); });
}

bool lists_devices(std::string_view name) {
  constexpr std::array<std::string_view, 8> kEnds{"IFNAME", "_HCA",        "GID_INDEX",   "_DEVICES",
                                                  "_IFACE", "_ADDR_RANGE", "_if_include", "_if_exclude"};
  return std::ranges::any_of(kEnds, [&](std::string_view end) { return name.ends_with(end); });
}

}  // namespace

bool states_settings(const Run& run) {
  return !run.tool || !run.settings.empty() || !run.transports.empty() || !run.nics.empty();
}

SettingValues configuring_settings(const Run& run) {
  SettingValues values;
  for (const Setting& setting : run.settings) {
    if (is_bookkeeping(uppercase(setting.name))) continue;
    // Jobs often keep the same topology file or plugin in a folder of their own.
    values.try_emplace(setting.name, setting.value.starts_with('/') ? split(setting.value, '/').back()
                                                                    : std::string_view(setting.value));
  }
  return values;
}

std::set<std::string> device_lists_under_test(const std::vector<const Run*>& runs) {
  std::set<std::string> names;
  std::map<std::pair<std::string, std::string>, std::string> by_host;
  for (const Run* run : runs) {
    const std::string host = run->devices.empty() ? "" : run->devices.front().host;
    for (const Setting& setting : run->settings) {
      if (lists_devices(setting.name) &&
          by_host.try_emplace({host, setting.name}, setting.value).first->second != setting.value)
        names.insert(setting.name);
    }
  }
  return names;
}

SettingValues settings_to_share(const Run& run, const std::set<std::string>& under_test) {
  SettingValues values = configuring_settings(run);
  for (auto& [name, value] : values) {
    if (lists_devices(name) && !under_test.contains(name)) value = counted(split(value, ',').size(), "item");
  }
  return values;
}

}  // namespace commroof::comparison
