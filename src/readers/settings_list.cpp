#include "readers/settings_list.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/text.hpp"
#include "readers/regex.hpp"
#include "readers/text_input.hpp"

namespace commroof::readers {
namespace {

/// What stands around settings, and says nothing itself.
bool is_wrapping(std::string_view line) {
  static const Regex kWrapping(R"(^(?:```\w*|[-{}\[\],\\\s]*|(?:env|environment):|import os|set -\w+.*)$)");
  return kWrapping.matches(line);
}

std::string_view without_comment(std::string_view line) {
  static const Regex kCode(R"(^(?:[^#"']|"[^"]*"|'[^']*'|\S#)*(?:["'].*)?)");
  return trim(kCode.search(line).value().front());
}

std::string value_in(std::string_view text, std::string_view name) {
  const bool is_quoted = text.size() > 1 && (text.front() == '"' || text.front() == '\'');
  if (text.find_first_of("$`") != std::string_view::npos && !text.starts_with('\''))
    throw InputError(textf("the value of {} needs a shell to work it out. Write the value itself.", name));
  return std::string(is_quoted ? text.substr(1, text.size() - 2) : text);
}

std::vector<Variable> variables_on(std::string_view line) {
  static const Regex kKeyed(
      R"re(^(?:-\s*)?(?:os\.environ\[)?["']?([A-Z][A-Za-z0-9_]*)["']?(?:\]\s*=|\s*:|\s+=)\s*("[^"]*"|'[^']*'|[^\s,"']+),?$)re");
  static const Regex kAssignment(
      R"re((?:^|[\s,;]|--env=)(["']?)([A-Za-z_]\w*)=("[^"]*"|'[^']*'|[^\s;"']*))re");
  if (const auto keyed = kKeyed.search(line))
    return {{std::string((*keyed)[1]), value_in((*keyed)[2], (*keyed)[1])}};
  std::vector<Variable> variables;
  for (auto match = kAssignment.search(line); match; match = kAssignment.search(line)) {
    variables.push_back({std::string((*match)[2]), value_in((*match)[3], (*match)[2])});
    line = text_after(line, match->front());
  }
  if (variables.empty() && !is_wrapping(line))
    throw InputError("this line sets no variable. The form is NAME=VALUE, and # starts a comment.");
  return variables;
}

}  // namespace

std::vector<Variable> read_settings_list(const std::string& path) {
  constexpr std::int64_t kMostLines = 10'000;
  TextInput input(path, open_bytes(path));
  std::vector<Variable> settings;
  while (const auto line = input.next_line()) {
    try {
      for (Variable& variable : variables_on(without_comment(line->text))) {
        std::erase_if(settings, [&](const Variable& earlier) { return earlier.name == variable.name; });
        settings.push_back(std::move(variable));
        if (settings.size() > kMostListedSettings)
          throw InputError(textf("a list has at most {} settings.", kMostListedSettings));
      }
      if (line->number > kMostLines) throw InputError(textf("a list has at most {} lines.", kMostLines));
    } catch (const InputError& error) {
      throw InputError(textf("{}:{}: {}", path, line->number, error.what()));
    }
  }
  if (settings.empty())
    throw InputError(textf("{}:1: there is no setting in it. The form is NAME=VALUE.", path));
  return settings;
}

}  // namespace commroof::readers
