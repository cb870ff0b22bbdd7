#include "readers/job_log/folded_messages.hpp"

#include <algorithm>

#include "readers/parsed_file.hpp"
#include "util/rank_list.hpp"
#include "util/secrets.hpp"

namespace commroof::readers {
namespace {

/// Exceptions and unknown lines are told apart by their words, and all others by their rows.
bool is_identified_by_text(const KnownLine& line) {
  return line.rows.empty() || line.rows.front()->place != catalogue::Place::anywhere;
}

std::string folding_key(const KnownLine& line, bool has_room) {
  constexpr std::size_t kMaxKeyLength = 100;
  std::string key;
  for (const catalogue::Signature* row : line.rows) key += row->name + " ";
  if (!has_room) return key.substr(0, key.find(' '));
  if (!is_identified_by_text(line)) return key;
  const std::string_view words =
      line.rows.empty() ? line.text : catalogue::capture(*line.rows.front(), line.text).words;
  return key + without_numbers(words.substr(0, kMaxKeyLength));
}

void add_name(std::set<std::string>& names, std::string_view name) {
  constexpr std::size_t kMaxNames = 10'000;
  if (!name.empty() && names.size() < kMaxNames) names.insert(quote_of({}, name).text);
}

}  // namespace

Quote quote_of(const KnownLine& line) {
  constexpr std::size_t kMaxLeadLength = 140;
  const auto start_of_words = [&](std::string_view text) {
    const std::string_view words =
        line.rows.empty() ? "" : catalogue::capture(*line.rows.front(), text).words;
    return words.empty() ? 0 : static_cast<std::size_t>(words.data() - text.data());
  };
  const std::size_t prefix = line.rows.empty()
                                 ? line.origin.prefix_length
                                 : std::min(line.origin.prefix_length, start_of_words(line.text));
  // Secrets go first, because a cut could separate one from its name.
  std::string text = hide_secrets(std::string_view(line.text).substr(prefix));
  if (const std::size_t start = start_of_words(text); start > kMaxLeadLength)
    text = "… " + printable(std::string_view(text).substr(text.rfind(' ', start - (kMaxLeadLength / 4)) + 1));
  return quote_of(line.source, text);
}

void FoldedMessages::add(const KnownLine& line) {
  constexpr std::size_t kMaxEntries = 200;
  constexpr std::size_t kMaxPrinters = 200'000;
  constexpr double kMaxAgeOfQuote = 600;
  const auto [place, is_new] = entries_.try_emplace(folding_key(line, entries_.size() < kMaxEntries));
  Entry& entry = place->second;
  LogMessage& message = entry.message;
  const bool shows_failure = line.rows.empty() || catalogue::failure_among(line.rows) != nullptr;
  // A line that is only suspicious matters by how close to the failure it came last.
  const bool is_outdated = !shows_failure && message.time_s && line.origin.time_s &&
                           seconds_between(*message.time_s, *line.origin.time_s) > kMaxAgeOfQuote;
  if (is_new || is_outdated) {
    entry = {{.first = quote_of(line), .time_s = line.origin.time_s, .lines = 0, .frame = line.frame}};
    for (const catalogue::Signature* row : line.rows) message.signatures.push_back(row->name);
  }
  ++message.lines;
  if (entry.printers.size() < kMaxPrinters) entry.printers.insert(line.origin.printer);
  if (line.rows.empty() || !contains(line.rows.front()->pattern, "(?P<")) return;
  const catalogue::Captures named = catalogue::capture(*line.rows.front(), line.text);
  for (const int rank : ranks_in(named.ranks)) entry.blamed_ranks.insert(rank);
  add_name(entry.blamed_hosts, named.host);
  add_name(entry.peers, named.peer);
}

std::vector<LogMessage> FoldedMessages::messages(const ProcessTable& processes) const {
  std::vector<LogMessage> messages;
  for (const auto& [key, entry] : entries_) {
    LogMessage& message = messages.emplace_back(entry.message);
    for (const Printer& printer : entry.printers) {
      const Printer whole = processes.complete(printer);
      if (whole.rank) message.ranks.push_back(*whole.rank);
      if (!whole.host.empty()) message.hosts.push_back(whole.host);
    }
    sort_unique(message.ranks);
    sort_unique(message.hosts);
    message.blamed_ranks.assign(entry.blamed_ranks.begin(), entry.blamed_ranks.end());
    message.blamed_hosts.assign(entry.blamed_hosts.begin(), entry.blamed_hosts.end());
    message.peers.assign(entry.peers.begin(), entry.peers.end());
  }
  std::ranges::stable_sort(messages, {}, [](const LogMessage& message) { return message.first.source.line; });
  return messages;
}

}  // namespace commroof::readers
