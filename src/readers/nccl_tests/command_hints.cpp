#include "readers/nccl_tests/command_hints.hpp"

#include <utility>

#include "readers/parsed_file.hpp"
#include "util/regex.hpp"

namespace commroof::readers {

void CommandHints::read_line(const InputLine& line, const std::string& file) {
  static const Regex kLaunches(R"((_perf(_mpi)?|/osu_\w+|\sosu_\w+)(\s+-|\s*\\?$))");
  constexpr std::size_t kMaxCommandLength = 16 * kKiB;
  const std::string_view text = trim(without_cut_word(line));
  const bool continued = std::exchange(continues_, text.ends_with('\\'));
  const bool launches = (contains(text, "_perf") || contains(text, "osu_")) &&
                        !contains(text, "Collective test") && kLaunches.matches(text);
  if (!continued && !continues_ && !launches) return;
  if (!continued) command_.clear();
  if (command_.size() < kMaxCommandLength) command_ += fmt::format("{} ", text.substr(0, kMaxCommandLength));
  if (!continued || launches) source_ = launches ? Source{file, line.number} : Source{};
}

void CommandHints::apply_to(RunDraft& draft, std::int64_t line) {
  static const Regex kAssignment(R"(^(?:.*[,=])?([A-Z]+_[A-Z0-9_]+)=["']?([^"']*)["']?$)");
  static const Regex kProcesses(R"(\s(?:-np|-n|--ntasks)[ =]?(\d+)\s.*osu_)");
  static const Regex kNodes(R"(\s(?:-N|--nodes)[ =]?(\d+)\s.*--ntasks-per-node[ =](\d+)\s.*osu_)");
  constexpr std::int64_t kMaxLinesAbove = 60;
  const Source source = std::exchange(source_, {});
  if (!source.line || line - *source.line > kMaxLinesAbove) return;
  const auto words = split_words(command_);
  for (const std::string_view word : words) {
    if (contains(word, "_perf")) draft.mentioned = collective_in_name(word);
    if (const auto match = kAssignment.search(word)) {
      add_setting(draft.run, {std::string((*match)[1]), std::string((*match)[2]),
                              std::string(kFromEnvironment), source});
    }
  }
  label_registration(draft.run, words);
  if (const auto nodes = kNodes.search(command_)) {
    draft.run.nodes = parse_ranks((*nodes)[1]);
    draft.listed_ranks =
        as_rank_count(std::int64_t{draft.run.nodes.value_or(0)} * parse_ranks((*nodes)[2]).value_or(0));
  }
  if (const auto processes = kProcesses.search(command_)) draft.listed_ranks = parse_ranks((*processes)[1]);
}

void label_registration(Run& run, const std::vector<std::string_view>& words) {
  bool past_program = false;
  for (std::size_t i = 0; i + 1 < words.size(); ++i) {
    past_program = past_program || contains(words[i], "_perf");
    if (past_program && (words[i] == "-R" || words[i] == "--local_register") && parse_count(words[i + 1]))
      set_label(run, {std::string(kRegistrationLabel), std::string(words[i + 1])});
  }
}

std::optional<Collective> collective_in_name(std::string_view name) {
  static const Regex kName(
      "all[-_]?reduce|all[-_]?gather|reduce[-_]?scatter|all[-_]?to[-_]?allv?|broadcast|sendrecv|hypercube|"
      "reduce|gather|scatter");
  const std::string last_part = lowercase(split(name, '/').back());
  const auto match = kName.search(last_part);
  if (!match || kName.matches(text_after(last_part, (*match)[0]))) return std::nullopt;
  return find_collective((*match)[0]);
}

}  // namespace commroof::readers
