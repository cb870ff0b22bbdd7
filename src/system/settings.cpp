#include "system/settings.hpp"

#include <algorithm>

#include "util/environment.hpp"
#include "util/files.hpp"
#include "util/secrets.hpp"

namespace commroof::system {

std::vector<Setting> environment_settings(const Strings& own_variables) {
  std::vector<Setting> settings;
  for (const Variable& variable : whole_environment()) {
    if (!is_recordable(variable)) continue;
    const bool ours = std::ranges::find(own_variables, variable.name) != own_variables.end();
    settings.push_back({variable.name, variable.value, std::string(ours ? kFromCommroof : kFromEnvironment)});
  }
  std::ranges::sort(settings, {}, &Setting::name);
  return settings;
}

void add_nccl_file_settings(std::vector<Setting>& settings) {
  std::string user_file = environment_value("NCCL_CONF_FILE").value_or("");
  if (user_file.empty()) user_file = environment_value("HOME").value_or("") + "/.nccl.conf";
  for (const std::string& path : Strings{user_file, "/etc/nccl.conf"}) {
    const std::string content = read_file(path).value_or("");
    for (const std::string_view line : split(content, '\n')) {
      const auto variable = parse_variable(line);
      // As in NCCL, whatever set a variable first wins.
      if (variable && is_recordable(*variable) &&
          std::ranges::find(settings, variable->name, &Setting::name) == settings.end()) {
        settings.push_back({variable->name, std::string(trim(variable->value)), path});
      }
    }
  }
}

}  // namespace commroof::system
