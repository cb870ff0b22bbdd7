#include "readers/nccl_log/selection.hpp"

#include <span>

#include "util/text.hpp"

namespace commroof::readers {
namespace {

using Words = std::span<const std::string_view>;

constexpr std::int64_t kMaxLoggedChannels = 1024;

/// Older versions of NCCL log a number in place of the name.
std::string name_or_id(std::string_view word, Words names) {
  const auto id = static_cast<std::size_t>(parse_integer(word).value_or(-1));
  return id < names.size() ? uppercase(names[id]) : std::string(word);
}

std::optional<int> as_channel_count(std::optional<std::int64_t> count) {
  return count > 0 && count <= kMaxLoggedChannels ? std::optional(static_cast<int>(*count)) : std::nullopt;
}

/// Counts the channels in a word such as "channel{Lo..Hi}={0..23}".
std::optional<int> parse_channel_range(std::string_view word) {
  constexpr std::string_view kOpening = "channel{Lo..Hi}={";
  if (!word.starts_with(kOpening) || !word.ends_with('}')) return std::nullopt;
  const auto ends = split(word.substr(kOpening.size(), word.size() - kOpening.size() - 1), '.');
  const std::int64_t low = parse_integer(ends.front()).value_or(-1);
  const std::int64_t high = parse_integer(ends.back()).value_or(-1);
  if (low < 0 || high < low || high > kMaxLoggedChannels) return std::nullopt;
  return as_channel_count(high - low + 1);
}

/// A word counts only if another follows it, since a log can be cut anywhere.
std::optional<Choice> parse_choice(Words words) {
  if (words.size() >= 5 && words[0] == "Algo" && words[2] == "proto") {
    return Choice{name_or_id(words[1], names_of(TunerAlgorithm{})),
                  name_or_id(words[3], names_of(Protocol{})), parse_channel_range(words[4])};
  }
  if (words.size() >= 5 && words[0] == "Kernel" && words[2] == "nchannels") {
    return Choice{.algorithm = std::string(words[1]), .channels = as_channel_count(parse_integer(words[3]))};
  }
  if (!words.empty() && words[0].starts_with("cudaMemcpy")) return Choice{.algorithm = "Copy Engine"};
  if (words.size() >= 2 && words[0] == "RMA") return Choice{.algorithm = "Hierarchical CE"};
  return std::nullopt;
}

}  // namespace

std::optional<Selection> parse_selection(std::string_view message) {
  constexpr std::string_view kArrow = " Bytes -> ";
  const std::size_t arrow = message.find(kArrow);
  if (arrow == std::string_view::npos) return std::nullopt;
  const auto before = split_words(message.substr(0, arrow));
  const auto after = split_words(message.substr(arrow + kArrow.size()));
  const std::int64_t bytes = before.empty() ? -1 : parse_integer(before.back()).value_or(-1);
  auto choice = parse_choice(after);
  if (bytes < 0 || !choice) return std::nullopt;

  Selection selection{.bytes = static_cast<Bytes>(bytes), .choice = std::move(*choice)};
  if (before.size() == 1) return selection;
  selection.collective = find_collective(split(before.front(), ':').front());
  if (!selection.collective) return std::nullopt;
  const bool numeric_form = after[0] == "Algo" && parse_integer(after[1]);
  selection.bytes_are_per_rank = !numeric_form && is_shared_out(*selection.collective);
  return selection;
}

Choice last_choice_in(std::string_view log) {
  constexpr std::string_view kInfo = " NCCL INFO ";
  Choice choice;
  for (const std::string_view line : split(log, '\n')) {
    const std::size_t info = line.find(kInfo);
    if (info == std::string_view::npos) continue;
    if (auto selection = parse_selection(line.substr(info + kInfo.size())))
      choice = std::move(selection->choice);
  }
  return choice;
}

}  // namespace commroof::readers
