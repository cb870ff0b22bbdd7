#include "readers/settings_list.hpp"

#include <array>
#include <utility>

#include "util/regex.hpp"
#include "util/secrets.hpp"

namespace commroof::readers {
namespace {

/// Whether the line is only syntax that surrounds settings, such as a code fence or a YAML key.
bool is_boilerplate(std::string_view line) {
  static const Regex kWrapping(
      R"(^(?:```\w*|[-{}\[\],\s]*|(?:env|environment):|import os|(?:set -\w+|FROM |RUN |CMD |WORKDIR ).*)$)");
  return kWrapping.matches(line);
}

std::string_view without_comment(std::string_view line) {
  static const Regex kCode(R"(^(?:[^#"']|"[^"]*"|'[^']*'|\S#)*(?:["'].*)?)");
  return trim(kCode.search(line).value().front());
}

Variable variable_from(std::string_view name, std::string_view text) {
  const bool is_quoted = text.size() > 1 && (text.front() == '"' || text.front() == '\'');
  Variable variable{std::string(name), std::string(is_quoted ? text.substr(1, text.size() - 2) : text)};
  // Other variables are never applied, so their values do not matter.
  if (text.find_first_of("$`") != std::string_view::npos && !text.starts_with('\'') &&
      is_recordable(variable))
    throw InputError(
        fmt::format("the value of {} needs a shell to work it out. Write the value itself.", name));
  return variable;
}

/// A bare value ends before the next assignment of a list, and before a list's punctuation.
std::string_view without_what_follows(std::string_view value) {
  static const Regex kFollowing(R"(,[A-Z]\w*=.*$|[,\]}]+$)");
  const auto following =
      value.starts_with('"') || value.starts_with('\'') ? std::nullopt : kFollowing.search(value);
  return following ? text_before(value, following->front()) : value;
}

/// Consumes the text up to the end of its first setting. `passed` collects what stood before that.
std::optional<Variable> pop_variable(std::string_view& text, std::string& passed) {
  // Each has the name as its first group, and the value as its second. A semicolon ends a bare value, except
  // in NCCL's own `ring;allreduce:tree`.
  static const std::array kForms{
      Regex(R"re("([A-Z]\w*)=([^"]*)")re"), Regex(R"re('([A-Z]\w*)=([^']*)')re"),
      Regex(
          R"re((?:^|[\s,;\[]|--env=|--export=|\s-[ex])([A-Z][A-Z0-9]*(?:_\w*)?|[a-z][a-z0-9_]*)=("[^"]*"|'[^']*'|(?:[^\s;"']|;[A-Za-z]+:)*))re"),
      Regex(
          R"re((?:^(?:-\s*)?|[{,]\s*|os\.environ\[)["']?([A-Z][A-Z0-9]*(?:_\w*)?)["']?(?:\]\s*=|\s*:|\s+=)\s*("[^"]*"|'[^']*'|[^\s"']+))re"),
      Regex(R"re((?:^ENV|\s-g?env)\s+([A-Z]\w*)\s+("[^"]*"|[^\s"']+))re")};
  std::optional<std::vector<std::string_view>> first;
  for (const Regex& form : kForms) {
    const auto match = form.search(text);
    if (match && (!first || (*match)[1].data() < (*first)[1].data())) first = match;
  }
  if (!first) return std::nullopt;
  const std::string_view value = without_what_follows((*first)[2]);
  passed += text_before(text, first->front());
  text = text_after(text, value.size() < (*first)[2].size() ? value : first->front());
  return variable_from((*first)[1], value);
}

/// The padding of a key in base 32 or 64 among a command's words looks like an assignment.
bool is_padded_word(const Variable& variable) {
  return !contains(variable.name, "_") && variable.value.find_first_not_of('=') == std::string::npos;
}

class SettingsListParser {
 public:
  std::vector<Variable> variables_on(std::string_view line) {
    const bool is_in_command = std::exchange(continues_, line.ends_with('\\')) || line.ends_with('\\');
    if (continues_) line = trim(line.substr(0, line.size() - 1));
    if (auto pair = read_name_or_value(line)) return *pair;
    std::vector<Variable> variables;
    std::string passed;
    while (auto variable = pop_variable(line, passed)) {
      if (!is_padded_word(*variable)) variables.push_back(std::move(*variable));
    }
    passed += line;
    static const Regex kSetting(R"(NCCL_\w+)");
    if (const auto unread = kSetting.search(passed))
      throw InputError(fmt::format("{} gets no value here. The form is NAME=VALUE.", unread->front()));
    if (variables.empty() && !is_in_command && !is_boilerplate(line))
      throw InputError("this line sets no variable. The form is NAME=VALUE, and # starts a comment.");
    return variables;
  }

  void require_no_pending_name() const {
    if (!name_.empty()) throw InputError(fmt::format("no line with a value follows the name {}.", name_));
  }

 private:
  /// Kubernetes puts the name and the value on separate lines.
  std::optional<std::vector<Variable>> read_name_or_value(std::string_view line) {
    static const Regex kName(R"re(^-\s*name:\s*["']?(\w+)["']?$)re");
    if (!name_.empty() && line.starts_with("value:"))
      return {{variable_from(std::exchange(name_, {}), trim(line.substr(line.find(':') + 1)))}};
    if (!line.empty()) require_no_pending_name();
    const auto name = kName.search(line);
    if (!name) return std::nullopt;
    name_ = (*name)[1];
    return std::vector<Variable>{};
  }

  std::string name_;
  bool continues_ = false;
};

}  // namespace

std::vector<Variable> read_settings_list(InputFile input) {
  constexpr std::int64_t kMaxLines = 10'000;
  std::vector<Variable> settings;
  SettingsListParser parser;
  Source source{input.name()};
  while (const auto line = input.next_line()) {
    source.line = line->number;
    for (Variable& variable :
         locate_errors(source, [&] { return parser.variables_on(without_comment(line->text)); })) {
      std::erase_if(settings, [&](const Variable& earlier) { return earlier.name == variable.name; });
      settings.push_back(std::move(variable));
      if (settings.size() > kMaxListedSettings)
        refuse_input(source, "a list may have at most {} settings.", kMaxListedSettings);
    }
    if (line->number > kMaxLines) refuse_input(source, "a list may have at most {} lines.", kMaxLines);
  }
  locate_errors(source, [&] { parser.require_no_pending_name(); });
  if (settings.empty())
    refuse_input({input.name(), 1}, "there is no setting in this list. Write each as NAME=VALUE.");
  return settings;
}

}  // namespace commroof::readers
