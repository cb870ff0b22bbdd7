#include "plugins/tuner/rules.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <stdexcept>

namespace commroof::tuner_plugin {
namespace {

constexpr std::size_t kMaxFileBytes = std::size_t{1} << 20;

std::string read_rule_file(const std::string& path) {
  // The open must not block, since a pipe would hold up the application for ever.
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) throw std::runtime_error(path + ": " + std::strerror(errno));
  struct stat status{};
  const bool is_fit = fstat(file, &status) == 0 && S_ISREG(status.st_mode) &&
                      static_cast<std::size_t>(status.st_size) <= kMaxFileBytes;
  std::string text(is_fit ? static_cast<std::size_t>(status.st_size) : 0, '\0');
  const bool is_whole = is_fit && read(file, text.data(), text.size()) == status.st_size;
  close(file);
  if (!is_whole) throw std::runtime_error(path + ": it is not a readable file of at most 1 MiB");
  return text;
}

std::vector<std::string_view> words_of(std::string_view line) {
  constexpr std::string_view kBlanks = " \t\r";
  line = line.substr(0, line.find('#'));
  std::vector<std::string_view> words;
  for (std::size_t start = 0; (start = line.find_first_not_of(kBlanks, start)) != std::string_view::npos;) {
    words.push_back(line.substr(start, line.find_first_of(kBlanks, start) - start));
    start += words.back().size();
  }
  return words;
}

// The messages quote nothing of the file, which could be any that the variable happens to name.

std::uint64_t number_in(std::string_view word, const std::string& column,
                        std::uint64_t max = ~std::uint64_t{0}) {
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
  if (error != std::errc{} || end != word.data() + word.size())
    throw std::invalid_argument("'" + column + "' is not a whole number");
  if (number > max) throw std::invalid_argument("'" + column + "' is above " + std::to_string(max));
  return number;
}

template <class Names>
int position_in(std::string_view word, const std::string& column, const Names& names) {
  const auto is_same = [&](std::string_view name) {
    return name.size() == word.size() && strncasecmp(name.data(), word.data(), word.size()) == 0;
  };
  const auto found = std::ranges::find_if(names, is_same);
  if (found != names.end()) return static_cast<int>(found - names.begin());
  std::string known;
  for (const std::string_view name : names) known.append(known.empty() ? "" : ", ").append(name);
  throw std::invalid_argument("the " + column + " is not one of " + known);
}

PluginRule rule_of(const std::vector<std::string_view>& words) {
  if (words.size() != 8)
    throw std::invalid_argument(
        "a rule has 8 columns: collective, ranks, nodes, from, to, algorithm, protocol, channels");
  const PluginRule rule{
      position_in(words[0], "collective", kTunableCollectives),
      number_in(words[1], "ranks"),
      number_in(words[2], "nodes"),
      number_in(words[3], "from"),
      number_in(words[4], "to"),
      force_algorithm(
          static_cast<TunerAlgorithm>(position_in(words[5], "algorithm", names_of(TunerAlgorithm{}))),
          static_cast<Protocol>(position_in(words[6], "protocol", names_of(Protocol{}))),
          static_cast<int>(number_in(words[7], "channels", kMaxChannels)))};
  if (rule.from_bytes > rule.to_bytes) throw std::invalid_argument("'from' is larger than 'to'");
  return rule;
}

}  // namespace

std::vector<PluginRule> read_rules(const std::string& path) {
  return parse_rules(read_rule_file(path), path);
}

std::vector<PluginRule> parse_rules(std::string_view text, const std::string& path) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  std::string_view rest = text;
  if (rest.starts_with(kByteOrderMark)) rest.remove_prefix(kByteOrderMark.size());
  std::vector<PluginRule> rules;
  bool has_header = false;
  int number = 1;
  try {
    for (; !rest.empty(); ++number) {
      const std::string_view line = rest.substr(0, rest.find('\n'));
      rest.remove_prefix(std::min(line.size() + 1, rest.size()));
      const auto words = words_of(line);
      if (words.empty()) continue;
      if (has_header) rules.push_back(rule_of(words));
      if (!has_header && words != words_of(kRulesHeader)) break;
      has_header = true;
    }
    if (!has_header)
      throw std::invalid_argument("a rule file starts with '" + std::string(kRulesHeader) + "'");
  } catch (const std::invalid_argument& cause) {
    throw std::runtime_error(path + ":" + std::to_string(number) + ": " + cause.what());
  }
  return rules;
}

}  // namespace commroof::tuner_plugin
