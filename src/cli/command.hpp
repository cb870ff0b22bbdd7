#pragma once

// Commands describe their options as data, so that only main.cpp pays for compiling CLI11.

#include <functional>
#include <limits>

#include "result/sweep.hpp"
#include "util/clock.hpp"
#include "util/enum_names.hpp"
#include "util/error.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace commroof::cli {

struct Option {
  enum class Kind : std::uint8_t { flag, value, repeated, after_dashes };

  std::string names{};       ///< "-o,--output"; without dashes, a positional argument.
  std::string value_name{};  ///< As in the help.
  std::string help{};
  Kind kind = Kind::value;
  std::function<void(const std::string&)> set{};  ///< Throws InputError for a bad value.
  bool hidden = false;
  std::string section{};  ///< Its section in the help. Empty for a command's own options.
  std::function<Strings()> choices = [] { return Strings{}; };  ///< For the shell to complete.
  Strings needs{};  ///< It would have no effect without one of these flags.

  [[nodiscard]] bool is_positional() const { return !names.starts_with('-'); }
};

struct Command {
  std::string name{};
  std::string summary{};  ///< Empty for a command that only commroof and its scripts run.
  std::string examples{};
  std::vector<Option> options{};
  std::function<ExitCode(const Strings& command_line)> run{};

  /// Each spelling of each option that the help shows.
  [[nodiscard]] Strings flags() const;
  /// Null if the command has no such option.
  [[nodiscard]] const Option* find_option(std::string_view word) const;
};

inline constexpr std::string_view kPurpose = "Measure GPU collectives, and say what the figures mean";

std::vector<Command> all_commands();
/// Those that the help shows.
std::vector<Command> public_commands();
Strings public_command_names();

Command run_command();
Command bench_command();
Command study_command();
Command tune_command();
Command profile_command();
Command compare_command();
Command import_command();
Command report_command();
Command check_command();
Command expect_command();
Command decode_command();
Command plan_command();
Command load_command();
Command selftest_command();
Command stress_command();
Command probe_command();
Command manual_command();
Command complete_command();

Option flag(std::string names, std::string help, bool& target);
/// Everything after "--", which is not parsed.
Option words_after_dashes(std::string value_name, std::string help, Strings& target);
Option hidden(Option option);
Option needing(Strings flags, Option option);
Option offering(std::function<Strings()> choices, Option option);
void add_section(std::vector<Option>& options, const std::string& section, std::vector<Option> more);

/// The names of an enum, also within an optional or a list.
template <class Target>
Strings choices_for() {
  if constexpr (NamedEnum<Target>) {
    return all_names<Target>();
  } else if constexpr (requires { typename Target::value_type; }) {
    return choices_for<typename Target::value_type>();
  } else {
    return {};
  }
}

template <class Target, class Parse>
Option value(std::string names, std::string value_name, std::string help, Target& target,
             const Parse& parse) {
  return offering(choices_for<Target>,
                  {std::move(names), std::move(value_name), std::move(help), Option::Kind::value,
                   [&target, parse](const std::string& text) { target = parse(text); }});
}

template <class Item, class Parse>
Option repeated(std::string names, std::string value_name, std::string help, std::vector<Item>& target,
                const Parse& parse) {
  return {std::move(names), std::move(value_name), std::move(help), Option::Kind::repeated,
          [&target, parse](const std::string& text) { target.push_back(parse(text)); }};
}

// Parsers for options' values.

std::string as_text(const std::string& text);
Bytes as_size(const std::string& text);
/// In seconds, or with the unit ms, s, m or h.
Seconds as_time(const std::string& text);
/// Not negative.
double as_real(const std::string& text);
/// "5" or "5%" as 0.05.
double as_percentage(const std::string& text);
/// Sizes and ranges of them, with commas.
std::vector<SizeRange> as_size_ranges(const std::string& text);
std::function<int(const std::string&)> as_integer(int min, int max = std::numeric_limits<int>::max());
/// Distinct whole numbers from 1, with commas.
std::function<std::vector<int>(const std::string&)> as_counts(int max);
/// Distinct, comma-separated GPU indices.
std::vector<int> as_devices(const std::string& text);

template <class Enum>
std::vector<Enum> as_names(const std::string& text) {
  std::vector<Enum> values;
  for (const std::string_view name : split(text, ','))
    values.push_back(require_name<Enum>(std::string(name)));
  return values;
}

}  // namespace commroof::cli
