#include "cli/help.hpp"

#include <algorithm>

#include "render/document.hpp"
#include "render/escape.hpp"
#include "result/result.hpp"

namespace commroof::cli {
namespace {

struct HelpEntry {
  std::string term;
  std::string text;
};

struct HelpSection {
  std::string title;
  std::vector<HelpEntry> entries{};
};

constexpr std::string_view kFirstSteps =
    "  commroof run\n"
    "  commroof check all_reduce.log\n"
    "  commroof profile -o prof -- torchrun --nproc-per-node 8 train.py\n"
    "  commroof plan --model llama-3.1-70b --gpu h100 --gpus 8 --tpot-ms 30\n";

std::string term_of(const Option& option) {
  if (option.kind == Option::Kind::after_dashes) return fmt::format("-- {}...", option.value_name);
  if (option.is_positional()) return option.value_name + (option.kind == Option::Kind::repeated ? "..." : "");
  const auto spellings = split(option.names, ',');
  return std::string(trim(join({spellings.begin(), spellings.end()}, ", ") + " " + option.value_name));
}

std::string usage_of(const Command& command) {
  std::string usage = "commroof " + command.name;
  std::string last;
  for (const Option& option : command.options) {
    if (option.is_positional())
      (option.kind == Option::Kind::after_dashes ? last : usage) += " " + term_of(option);
  }
  return usage + " [OPTIONS]" + last;
}

std::vector<HelpSection> sections_of(const Command& command) {
  std::vector<HelpSection> sections{{"Arguments"}, {"Options"}};
  for (const Option& option : command.options) {
    if (option.hidden) continue;
    const std::string title =
        option.section.empty() ? sections[option.is_positional() ? 0 : 1].title : option.section;
    auto section = std::ranges::find(sections, title, &HelpSection::title);
    if (section == sections.end()) section = sections.insert(section, {title});
    section->entries.push_back({term_of(option), option.help});
  }
  std::erase_if(sections, [](const HelpSection& section) { return section.entries.empty(); });
  return sections;
}

HelpSection exit_codes() {
  return {"Exit codes",
          {{"0", "No problem was found"},
           {"1", "A problem was found"},
           {"2", "The usage was wrong, or a file could not be read or written"},
           {"3", "A measurement could not be started or finished"}}};
}

std::string as_columns(const HelpSection& section, std::size_t term_width, std::size_t width) {
  std::string text = fmt::format("\n{}:\n", section.title);
  const std::size_t indent = term_width + 4;
  for (const auto& [term, help] : section.entries)
    text += fmt::format("  {:<{}}  {}\n", term, term_width, render::wrap_text(help, indent, indent, width));
  return text;
}

std::string escape_roff(std::string_view text) {
  std::string escaped = "\\&";
  for (const char c : text) {
    if (c == '\\' || c == '-') escaped += '\\';
    escaped += c == '\\' ? 'e' : c;
  }
  return escaped + "\n";
}

std::string roff_list(const HelpSection& section) {
  std::string text;
  for (const auto& [term, help] : section.entries) text += ".TP\n.B " + escape_roff(term) + escape_roff(help);
  return text;
}

std::string example_lines(const Command& command, std::string (*render)(std::string_view)) {
  std::string text;
  for (const std::string_view line : split(trim(command.examples), '\n')) text += render(trim(line));
  return text;
}

}  // namespace

std::string render_overview(std::size_t width) {
  HelpSection commands{"Commands"};
  for (const Command& command : public_commands())
    commands.entries.push_back({command.name, command.summary});
  constexpr std::size_t kNameWidth = 8;
  return fmt::format(
      "{}.\n\nUsage: commroof COMMAND [OPTIONS]\n       commroof COMMAND --help\n       commroof "
      "--version\n{}{}\nExamples:\n{}",
      kPurpose, as_columns(commands, kNameWidth, width), as_columns(exit_codes(), 1, width), kFirstSteps);
}

std::string render_help(const Command& command, std::size_t width) {
  const std::vector<HelpSection> sections = sections_of(command);
  std::size_t term_width = 0;
  for (const HelpSection& section : sections) {
    for (const HelpEntry& entry : section.entries) term_width = std::max(term_width, entry.term.size());
  }
  std::string text = fmt::format("{}.\n\nUsage: {}\n", command.summary, usage_of(command));
  for (const HelpSection& section : sections) text += as_columns(section, term_width, width);
  return text + "\nExamples:\n" + command.examples;
}

std::string render_man_page() {
  std::string text = fmt::format(
      ".TH COMMROOF 1 \"\" \"{}\"\n.SH NAME\ncommroof \\- {}\n.SH SYNOPSIS\n.B commroof\n.I COMMAND\n.RI [ "
      "OPTIONS ]\n"
      ".SH DESCRIPTION\ncommroof runs real NCCL, reads the logs of nccl\\-tests and similar tools, and says "
      "how fast the collectives are, whether that is normal, what it costs a language model, and whether a "
      "change helped.\n"
      "Results go to standard output, progress and warnings to standard error.\n.SH COMMANDS\n",
      product_version(), kPurpose);
  for (const Command& command : public_commands()) {
    text += ".SS " + escape_roff(usage_of(command)) + escape_roff(command.summary + ".");
    for (const HelpSection& section : sections_of(command))
      text += ".PP\n.I " + escape_roff(section.title) + roff_list(section);
    text += ".PP\n.I Examples\n.IP\n.nf\n" + example_lines(command, escape_roff) + ".fi\n";
  }
  return text + ".SH EXIT STATUS\n" + roff_list(exit_codes()) + ".SH ENVIRONMENT\n" +
         roff_list({"",
                    {{"CUDA_VISIBLE_DEVICES", "The GPUs that may be used."},
                     {"NCCL_*", "These are passed to NCCL on every host, and recorded in the result."},
                     {"NO_COLOR", "Turns colour off."},
                     {"TMPDIR",
                      "The folder for the files through which the ranks of one host find each other."}}}) +
         ".SH SEE ALSO\nThe manual is in\n.I share/doc/commroof\nof the installation.\n";
}

std::string render_reference() {
  std::string text =
      "# Commands\n\n<!-- Written by `commroof manual reference`. -->\n\n"
      "This is what `--help` and `man commroof` say. Defaults are in brackets, and sizes take K, M and G as "
      "powers of 1024.\nResults go to standard output, progress and warnings to standard error. [Exit "
      "codes](measuring.md#exit-codes) are the same for all.\n";
  for (const Command& command : public_commands()) {
    text += fmt::format(
        "\n## `{}`\n\n{}: `{}`\n\n```sh\n{}```\n", command.name, command.summary, usage_of(command),
        example_lines(command, [](std::string_view line) { return fmt::format("{}\n", line); }));
    for (const HelpSection& section : sections_of(command)) {
      text += fmt::format("\n| {} | |\n|---|---|\n", section.title);
      for (auto [term, help] : section.entries) {
        if (const std::size_t bar = term.find('|'); bar != std::string::npos) term.insert(bar, "\\");
        text += fmt::format("| `{}` | {} |\n", term, render::escape_markdown(help));
      }
    }
  }
  return text;
}

}  // namespace commroof::cli
