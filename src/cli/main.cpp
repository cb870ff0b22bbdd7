#include <CLI/CLI.hpp>
#include <algorithm>
#include <csignal>

#include "catalogue/matching.hpp"
#include "cli/command.hpp"
#include "cli/help.hpp"
#include "render/document.hpp"
#include "result/result.hpp"
#include "util/console.hpp"
#include "util/files.hpp"
#include "util/signals.hpp"
#include "worker/crash_monitor.hpp"

namespace commroof::cli {
namespace {

/// CLI11 would split a file's name such as "[a,b]" into a list. No real argument can start with this mark.
constexpr char kNoList = '\0';

void add_option(CLI::App& parser, const Option& option) {
  if (option.kind == Option::Kind::flag) {
    parser.add_flag_callback(option.names, [&option] { option.set(""); });
    return;
  }
  const auto set_all = [&option](const Strings& values) {
    try {
      for (const std::string& value : values) option.set(value.substr(value.starts_with(kNoList) ? 1 : 0));
    } catch (const InputError& error) {
      if (option.is_positional()) throw;
      throw InputError(fmt::format("{}: {}", split(option.names, ',').back(), error.what()));
    }
    return true;
  };
  const bool positional = option.is_positional();
  const bool repeats = option.kind == Option::Kind::repeated;
  CLI::Option* const added =
      parser.add_option(positional ? option.value_name : option.names, set_all)->required(positional);
  added->multi_option_policy(repeats ? CLI::MultiOptionPolicy::TakeAll : CLI::MultiOptionPolicy::TakeLast);
  if (repeats && positional) added->expected(1, -1)->allow_extra_args();
}

void take_words_after_dashes(const Option& option, Strings& words) {
  const auto dashes = std::ranges::find(words, "--");
  if (dashes != words.end()) std::for_each(dashes + 1, words.end(), option.set);
  words.erase(dashes, words.end());
}

/// Through a link named like one of nccl-tests' programs, commroof is that program.
Strings command_line_of(int argc, char** argv) {
  Strings words{"commroof"};
  const std::string_view program = argc > 0 ? split(argv[0], '/').back() : "";
  if (const std::size_t end = program.find("_perf");
      end != std::string_view::npos && parse_name<Collective>(program.substr(0, end)))
    words.insert(words.end(), {"bench", std::string(program.substr(0, end))});
  words.insert(words.end(), argv + std::min(argc, 1), argv + argc);
  return words;
}

/// A mistyped flag is the likeliest cause of whatever else the parser objects to.
std::string explain_usage_error(const Command& command, const CLI::App& parser,
                                const CLI::ParseError& error) {
  const Strings extras = parser.remaining();
  const auto flag = std::ranges::find_if(
      extras, [](const std::string& word) { return word.starts_with('-') && word != "--"; });
  std::string cause = fmt::format("{}.", error.what());
  const bool takes_a_command =
      std::ranges::count(command.options, Option::Kind::after_dashes, &Option::kind) > 0;
  if (takes_a_command && !extras.empty() && flag != extras.begin()) {
    cause = fmt::format("put two dashes before the job, as in: -- {}.", extras.front());
  } else if (flag != extras.end()) {
    const std::string_view name = split(*flag, '=').front();
    cause = fmt::format("{} has no option {}.{}", command.name, name, suggestion_for(name, command.flags()));
  } else if (!extras.empty()) {
    cause = fmt::format("{} is not expected here.", join(extras, " "));
  }
  return fmt::format("{} See: commroof {} --help", cause, command.name);
}

void refuse_options_without_effect(const Command& command, const CLI::App& parser) {
  const auto is_given = [&](const std::string& flag) { return parser.count(flag) > 0; };
  for (const Option& option : command.options) {
    const std::string name(split(option.names, ',').back());
    if (!option.needs.empty() && is_given(name) && std::ranges::none_of(option.needs, is_given))
      throw InputError(fmt::format("{} needs {}.", name, join(option.needs, " or ")));
  }
}

ExitCode parse_and_run(const Command& command, const Strings& command_line) {
  CLI::App parser;
  Strings words(command_line.begin() + 2, command_line.end());
  for (const Option& option : command.options) {
    if (option.kind == Option::Kind::after_dashes) {
      take_words_after_dashes(option, words);
    } else {
      add_option(parser, option);
    }
  }
  for (std::string& word : words) {
    if (word.starts_with('[') && word.ends_with(']') && file_exists(word)) word.insert(0, 1, kNoList);
  }
  try {
    parser.parse(Strings(words.rbegin(), words.rend()));
  } catch (const CLI::Success&) {
    print_result(render_help(command, render::style_of(STDOUT_FILENO).width));
    return ExitCode::fine;
  } catch (const CLI::ParseError& error) {
    throw InputError(explain_usage_error(command, parser, error));
  }
  refuse_options_without_effect(command, parser);
  return command.run(command_line);
}

ExitCode dispatch(Strings command_line) {
  if (command_line.size() == 1) {
    print_diagnostic(render_overview(render::style_of(STDERR_FILENO).width));
    return ExitCode::bad_input;
  }
  if (command_line.size() == 3 && command_line[1] == "help")
    command_line = {"commroof", command_line[2], "--help"};
  const std::string& name = command_line[1];
  if (name == "--help" || name == "-h" || name == "help" || name == "--version") {
    print_result(name == "--version" ? fmt::format("{}\n", product_version())
                                     : render_overview(render::style_of(STDOUT_FILENO).width));
    return ExitCode::fine;
  }
  for (const Command& command : all_commands()) {
    if (command.name == name) return parse_and_run(command, command_line);
  }
  const std::string hint = file_exists(name)
                               ? fmt::format(" Did you mean: commroof check {}?", shell_command({name}))
                               : suggestion_for(name, public_command_names());
  throw InputError(fmt::format("'{}' is not a command.{} See: commroof --help", name, hint));
}

ExitCode run_and_report_errors(int argc, char** argv) {
  const Strings command_line = command_line_of(argc, argv);
  const auto end_with = [&](const Error& error) {
    // A worker can fail before it has parsed its options.
    if (std::ranges::find(command_line, "--records") != command_line.end())
      worker::tell_supervisor(error.failure());
    (error.code() == ExitCode::cannot_measure ? catalogue::print_explained_error : print_error)(error.what());
    return error.code();
  };
  try {
    return dispatch(command_line);
  } catch (const Error& error) {
    return end_with(error);
  } catch (const std::exception& error) {
    return end_with(MeasurementError(error.what()));
  }
}

}  // namespace
}  // namespace commroof::cli

int main(int argc, char** argv) {
  const commroof::ExitCode code = commroof::cli::run_and_report_errors(argc, argv);
  if (commroof::interrupting_signal() == SIGINT) commroof::die_of_interrupt();
  return static_cast<int>(code);
}
