// What the shells' completion scripts call: `commroof complete -- commroof WORD...`, whose last word is
// unfinished.

#include <algorithm>
#include <memory>

#include "cli/command.hpp"
#include "util/console.hpp"

namespace commroof::cli {
namespace {

Strings candidates_after(const Strings& words) {
  if (words.size() <= 2) return public_command_names();
  const std::vector<Command> commands = public_commands();
  const auto command = std::ranges::find(commands, words[1], &Command::name);
  if (command == commands.end()) return {};
  if (const Option* const option = command->find_option(words[words.size() - 2]);
      option != nullptr && option->kind != Option::Kind::flag)
    return option->choices();
  const auto positional = std::ranges::find_if(command->options, &Option::is_positional);
  if (words.back().starts_with('-') || positional == command->options.end()) return command->flags();
  return positional->choices();
}

}  // namespace

Command complete_command() {
  auto words = std::make_shared<Strings>();
  return {.name = "complete",
          .options = {repeated("words", "WORD", "", *words, [](const std::string& word) { return word; })},
          .run = [words](const Strings& /*command_line*/) {
            const std::string& typed = words->back();
            const std::string finished = typed.substr(0, typed.rfind(',') + 1);
            for (const std::string& candidate : candidates_after(*words)) {
              if ((finished + candidate).starts_with(typed)) print_result(finished + candidate + "\n");
            }
            return ExitCode::fine;
          }};
}

}  // namespace commroof::cli
