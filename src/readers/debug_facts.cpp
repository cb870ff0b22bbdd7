#include "readers/debug_facts.hpp"

#include <algorithm>
#include <bit>

#include "core/text.hpp"
#include "readers/nccl_selection.hpp"
#include "readers/reading.hpp"
#include "readers/regex.hpp"

namespace commroof::readers {
namespace {

using Kind = Clue::Kind;
constexpr std::size_t kMostSelections = 50'000;
constexpr std::size_t kMostOfAKind = 256;
constexpr std::size_t kMostProcesses = 100'000;

void insert_sorted(std::vector<int>& values, std::optional<int> value) {
  if (!value || values.size() >= kMostOfAKind) return;
  const auto place = std::ranges::lower_bound(values, *value);
  if (place == values.end() || *place != *value) values.insert(place, *value);
}

/// A mask such as "ff,0000ffff" with one bit, or with the two distant bits of one core's hardware threads.
bool mask_is_one_core(std::string_view mask) {
  int bits = 0;
  int digits_with_bits = 0;
  for (const char c : mask) {
    const std::size_t digit = std::string_view("0123456789abcdef").find(c);
    if (digit == std::string_view::npos || digit == 0) continue;
    bits += std::popcount(digit);
    ++digits_with_bits;
  }
  return bits == 1 || (bits == 2 && digits_with_bits == 2);
}

bool binds_to_one_core(std::string_view message) {
  static const Regex kMask(R"(Setting affinity for GPU \d+ to ([0-9a-f,]+)$)");
  static const Regex kList(R"(CPU affinity = \d+(,\d+)?\))");
  const auto mask = kMask.search(message);
  return mask ? mask_is_one_core((*mask)[1]) : kList.matches(message);
}

/// "NET/IB/0(3)/GDRDMA", "P2P/CUMEM/read", "direct shared memory".
Transport parse_transport(std::string_view via) {
  const auto parts = split(via, '/');
  Transport transport{.via = std::string(parts[0]), .gpu_direct = contains(via, "/GDRDMA")};
  if (via.starts_with("direct shared")) transport.via = "SHM";
  if ((parts[0] == "NET" || parts[0] == "COLLNET") && parts.size() >= 3) {
    transport.via = textf("{}/{}", parts[0], parts[1]);
    transport.nic = parse_count(parts[2].substr(0, parts[2].find_first_not_of("0123456789")));
  }
  return transport;
}

void add_transport(std::vector<Transport>& transports, const Transport& added) {
  auto known = std::ranges::find_if(transports, [&](const Transport& other) {
    return other.via == added.via && other.nic == added.nic && other.gpu_direct == added.gpu_direct;
  });
  if (known == transports.end()) {
    if (transports.size() < kMostOfAKind) transports.push_back(added);
    return;
  }
  for (const int channel : added.channels) insert_sorted(known->channels, channel);
  for (const int gpu : added.gpus) insert_sorted(known->gpus, gpu);
}

}  // namespace

void DebugFacts::take(const DebugLine& line, const std::string& file, std::int64_t number) {
  if (!first_line_) first_line_ = number;
  if (line.pid && processes_.size() < kMostProcesses) {
    auto host = processes_.find(line.host);
    if (host == processes_.end()) host = processes_.emplace(line.host, std::set<int>{}).first;
    if (host->second.size() < kMostOfAKind) host->second.insert(*line.pid);
  }
  const std::string_view message = line.message;
  if (line.level == "CALL" || line.level == "TRACE" || take_frequent(message)) return;

  // One pass over the message spares the many lines that say nothing of interest all other tests.
  static const Regex kOfInterest(
      " via |set (by environment )?to |Setting NCCL_|CCL version|n[rR]anks|NET/IB|Pattern "
      "4|ffinity|libibverbs|NVL|RDMA Dis|TUNER/Plugin: Using| register (buffer|userbuff)");
  if (line.level != "WARN" && !kOfInterest.matches(message)) return;
  const Quote quote = quote_of(file, number, message);
  if (contains(message, " via ")) {
    take_transport(line, quote);
    return;
  }
  take_version(message);
  take_setting(quote);
  take_shape(message);
  take_clues(line, quote);
}

/// The lines that NCCL writes for every operation.
bool DebugFacts::take_frequent(std::string_view message) {
  const std::size_t colon = message.substr(0, 16).find(':');
  if (colon != std::string_view::npos && message.substr(colon).starts_with(": opCount ")) {
    const std::string_view name = message.substr(0, colon);
    const auto* const known = std::ranges::find(kCollectives, name, &CollectiveTraits::nccl_name);
    if (known != kCollectives.end())
      collectives_.insert(static_cast<Collective>(known - kCollectives.begin()));
    if (!facts_.ranks) take_shape(message);
    return true;
  }
  if (!contains(message, "Bytes -> ")) return false;
  if (seen_selections_.size() < kMostSelections &&
      seen_selections_.insert(std::hash<std::string_view>{}(message)).second) {
    if (auto selection = parse_selection(message)) {
      if (selection->collective) collectives_.insert(*selection->collective);
      facts_.selections.push_back(std::move(*selection));
    }
  }
  return true;
}

bool DebugFacts::take_version(std::string_view text) {
  static const Regex kVersion(R"(([NR]CCL) version\s*:?\s*(\d+\.\d+\.\d+))");
  const auto match = kVersion.search(text);
  if (match) facts_.library = {.name = std::string((*match)[1]), .version = std::string((*match)[2])};
  return match.has_value();
}

void DebugFacts::take_transport(const DebugLine& line, const Quote& quote) {
  const auto words = split_words(line.message);
  const std::string_view via = line.message.substr(line.message.find(" via ") + 5);
  if (words.size() < 4 || (words[0] != "Channel" && words[0] != "Ring" && words[0] != "CollNet")) return;
  Transport transport = parse_transport(via);
  if (transport.via != "P2P" && transport.via != "SHM" && !transport.nic) return;
  transport.first = quote;
  insert_sorted(transport.channels, parse_count(split(words[1], '/').front()));
  // With a rank in brackets after the NIC, another GPU talks to it on this one's behalf.
  if (!contains(via, "(") || contains(via, "(PCI)")) insert_sorted(transport.gpus, line.gpu);
  add_transport(facts_.transports, transport);
}

void DebugFacts::take_setting(const Quote& quote) {
  static const Regex kSetting(R"(^(\w+) set (?:by environment )?to (.*?)\.?$)");
  static const Regex kByPlugin(R"(Setting (NCCL_\w+)(?: environment variable)? to "?([^"]*))");
  const auto by_plugin = kByPlugin.search(quote.text);
  const auto match = by_plugin ? by_plugin : kSetting.search(quote.text);
  if (!match || facts_.settings.size() >= kMostOfAKind) return;
  add_setting(facts_, {std::string((*match)[1]), std::string((*match)[2]),
                       std::string(by_plugin ? kFromPlugin : kFromEnvironment), quote.source});
}

/// An application has many communicators; the largest is the job.
void DebugFacts::take_shape(std::string_view message) {
  static const Regex kShape(R"(n[rR]anks[ =](\d+)(?:\]| cudaDev| nNodes (\d+) ))");
  const auto match = kShape.search(message);
  if (!match) return;
  facts_.ranks = std::max(facts_.ranks, parse_ranks((*match)[1]));
  facts_.nodes = std::max(facts_.nodes, parse_ranks((*match)[2]));
}

void DebugFacts::take_clues(const DebugLine& line, const Quote& quote) {
  static const Regex kRing(
      R"(Pattern 4, .*nChannels (\d+), (?:bw|speed) ([\d.]+)/([\d.]+), type (\w+)/(\w+),)");
  static const Regex kNic(R"(\[\d+\]([\w.+-]+):\d+/)");
  const std::string_view message = line.message;
  const auto note = [&](Kind kind, std::optional<double> value = {}) {
    add_clue(facts_.clues, {kind, quote, value});
  };

  const auto says_the_same = [&](const Clue& clue) { return clue.quote.text == quote.text; };
  if (line.level == "WARN" && std::ranges::none_of(facts_.clues, says_the_same)) note(Kind::warning);
  if (contains(message, "GPU Direct RDMA Disabled") && !contains(message, "NET/Socket"))
    note(Kind::no_gpu_direct);
  if (contains(message, "Failed to open libibverbs") || contains(message, "NET/IB : No device found"))
    note(Kind::no_verbs);
  if (contains(message, "NVLS multicast support is available") || contains(message, "+ NVL["))
    note(Kind::nvlink_seen);
  if (contains(message, "ffinity") && binds_to_one_core(message)) note(Kind::one_core);
  if (message.starts_with("rank ") && !contains(message, "failed") &&
      (contains(message, " register ") || contains(message, "successfully registered")))
    note(Kind::registered_buffer);
  if (message.starts_with("TUNER/Plugin: Using ") && !contains(message, "internal")) note(Kind::tuner_plugin);
  if (const auto ring = kRing.search(message)) {
    const double rate = std::min(parse_real((*ring)[2]).value_or(0), parse_real((*ring)[3]).value_or(0));
    note(Kind::ring_estimate, parse_count((*ring)[1]).value_or(0) * rate);
    if ((*ring)[4] == "NVL") note(Kind::nvlink_seen);
    if ((*ring)[5] == "SYS") note(Kind::distant_nic);
  }
  if (message.starts_with("NET/IB : Using") && facts_.nics.empty()) {
    std::string_view rest = message;
    for (auto nic = kNic.search(rest); nic && facts_.nics.size() < kMostOfAKind; nic = kNic.search(rest)) {
      facts_.nics.emplace_back((*nic)[1]);
      rest = text_after(rest, (*nic)[0]);
    }
  }
}

bool DebugFacts::belongs_to(const Run& run) const {
  return std::ranges::any_of(run.devices, [&](const Device& device) {
    const auto host = processes_.find(split(device.host, '.').front());
    return host != processes_.end() && host->second.contains(device.pid.value_or(-1));
  });
}

std::optional<Collective> DebugFacts::only_collective() const {
  return collectives_.size() == 1 ? std::optional(*collectives_.begin()) : std::nullopt;
}

void DebugFacts::describe(Run& run) const {
  if (!run.library.version && facts_.library.version) run.library = facts_.library;
  if (!run.ranks) run.ranks = facts_.ranks;
  // NCCL's own count of nodes outranks the host names: containers can share a name, and NCCL_HOSTID overrides
  // it.
  if (facts_.nodes && run.ranks == facts_.ranks) run.nodes = facts_.nodes;
  if (!run.nodes && run.devices.empty() && processes_.size() > 1) {
    run.nodes = static_cast<int>(processes_.size());
    add_unique(run.inferred, "nodes");
  }
  if (run.nics.empty()) run.nics = facts_.nics;
  for (const Setting& setting : facts_.settings) add_setting(run, setting);
  for (const Transport& transport : facts_.transports) add_transport(run.transports, transport);
  for (const Clue& clue : facts_.clues) add_clue(run.clues, clue);
}

void DebugFacts::attribute(Run& run) const {
  if (run.points.empty()) {
    run.selections.insert(run.selections.end(), facts_.selections.begin(), facts_.selections.end());
    return;
  }
  // Later lines win: under a graph, the timed operations come after the eager warm-up.
  std::map<Bytes, const Choice*> by_size;
  for (const Selection& selection : facts_.selections) {
    if (selection.collective && selection.collective != run.collective) continue;
    if (selection.bytes_are_per_rank && !run.ranks) continue;
    by_size[selection.bytes * static_cast<Bytes>(selection.bytes_are_per_rank ? *run.ranks : 1)] =
        &selection.choice;
  }
  for (Point& point : run.points) {
    if (const auto found = by_size.find(point.bytes); found != by_size.end()) point.choice = *found->second;
  }
}

}  // namespace commroof::readers
