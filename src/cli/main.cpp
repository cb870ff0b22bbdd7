#include <CLI/CLI.hpp>

#include "cli/command.hpp"
#include "cli/console.hpp"
#include "core/result.hpp"

namespace commroof::cli {
namespace {

void add_option(CLI::App& parser, const Option& option) {
  const auto take_all = [&option](const Strings& values) {
    try {
      for (const std::string& value : values) option.take(value);
    } catch (const InputError& error) {
      throw InputError(textf("{}: {}", split(option.names, ',').back(), error.what()));
    }
    return true;
  };
  const bool positional = !option.names.starts_with('-');
  CLI::Option* added = nullptr;
  if (option.kind == Option::Kind::flag) {
    added = parser.add_flag_callback(option.names, [&option] { option.take(""); }, option.help);
  } else {
    const bool repeats = option.kind == Option::Kind::repeated;
    added = parser.add_option(option.names, take_all, option.help)
                ->type_name(option.value_name)
                ->required(positional);
    added->multi_option_policy(repeats ? CLI::MultiOptionPolicy::TakeAll : CLI::MultiOptionPolicy::TakeLast);
    if (repeats && positional) added->expected(1, -1)->allow_extra_args();
  }
  if (option.hidden) added->group("");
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

ExitCode dispatch(const Strings& command_line) {
  const std::vector<Command> commands{run_command(),    bench_command(),  study_command(), tune_command(),
                                      import_command(), report_command(), check_command(), compare_command(),
                                      decode_command(), load_command(),   probe_command()};
  CLI::App parser("Measures collective communication between GPUs, and says what the figures mean.",
                  "commroof");
  parser.set_version_flag("--version", std::string(product_version()));
  parser.require_subcommand(0, 1);
  parser.footer("Start with: commroof run");
  for (const Command& command : commands) {
    CLI::App* const subcommand = parser.add_subcommand(command.name, command.summary);
    subcommand->footer("Examples:\n" + command.examples);
    if (command.summary.empty()) subcommand->group("");
    for (const Option& option : command.options) add_option(*subcommand, option);
  }

  try {
    parser.parse(Strings(command_line.rbegin(), command_line.rend() - 1));
  } catch (const CLI::Success& help_or_version) {
    parser.exit(help_or_version);
    return ExitCode::fine;
  } catch (const CLI::ExtrasError&) {
    const auto chosen = parser.get_subcommands();
    throw InputError(textf("{} is not expected here. See: commroof {}--help",
                           join(parser.remaining(true), " "),
                           chosen.empty() ? "" : chosen.front()->get_name() + " "));
  } catch (const CLI::ParseError& error) {
    const auto chosen = parser.get_subcommands();
    throw InputError(textf("{}. See: commroof {}--help", error.what(),
                           chosen.empty() ? "" : chosen.front()->get_name() + " "));
  }

  for (const Command& command : commands) {
    if (parser.got_subcommand(command.name)) return command.run(command_line);
  }
  print_diagnostic(parser.help());
  return ExitCode::bad_input;
}

}  // namespace
}  // namespace commroof::cli

int main(int argc, char** argv) {
  using commroof::ExitCode;
  try {
    return static_cast<int>(commroof::cli::dispatch(commroof::cli::command_line_of(argc, argv)));
  } catch (const commroof::Error& error) {
    commroof::cli::print_error(error.what());
    return static_cast<int>(error.code());
  } catch (const std::exception& error) {
    commroof::cli::print_error(error.what());
    return static_cast<int>(ExitCode::cannot_measure);
  }
}
