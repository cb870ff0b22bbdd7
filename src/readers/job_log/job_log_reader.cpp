#include "readers/job_log/job_log_reader.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "readers/parsed_file.hpp"
#include "util/rank_list.hpp"
#include "util/regex.hpp"

namespace commroof::readers {
namespace {

using catalogue::Role;
using catalogue::Signature;

constexpr const char* kLastErrorHeading = R"(Last error:\s*$)";
constexpr const char* kNativeFrame = R"(frame #\d+: )";
constexpr const char* kCollectiveFrame = R"(#\d+ \S+ from \S+:\d)";
constexpr const char* kSummaryField = R"((?:host|rank|exitcode)  +: )";
constexpr const char* kWorldSize =
    R"((?:\bworld_size|WORLD_SIZE|[Ww]orld [Ss]ize|--nproc[-_]per[-_]node)['"]?[=: ] ?(\d+)\b)";
constexpr const char* kRayRepeats = R"(\[repeated \d+x across cluster\])";

/// Patterns may look anywhere in a line, but quotes are short, and a line may be a megabyte long.
constexpr std::size_t kMaxKnownLineLength = 16 * kKiB;
constexpr std::int64_t kMaxLinesToFailure = 200;
/// Ranks that wait for a dead one print next to nothing until they time out.
constexpr std::int64_t kMaxLinesToTimeout = 50;

}  // namespace

bool is_source_code(const std::string& file) {
  static const Regex kSourceName(R"(\.(py|sh|sbatch|c|cc|cpp|cu|h|hpp|toml)$)");
  return kSourceName.matches(file);
}

std::optional<double> first_time_in(std::string_view lines) {
  for (const std::string_view line : split(lines.substr(0, kMaxKnownLineLength), '\n')) {
    if (catalogue::is_kernel_line(line)) break;
    if (const auto time_s = time_in(line)) return time_s;
  }
  return std::nullopt;
}

JobLogReader::JobLogReader(const std::string& file)
    : log_{.file = file}, processes_(file), is_source_code_(is_source_code(file)) {}

Strings JobLogReader::patterns() {
  Strings patterns = Tracebacks::patterns();
  patterns.insert(patterns.end(), {"^#!", kLastErrorHeading, kNativeFrame, kCollectiveFrame, kSummaryField,
                                   kWorldSize, kRayRepeats});
  for (const Signature& row : catalogue::signatures()) {
    if (row.role != Role::harmless) patterns.push_back(row.pattern);
  }
  return patterns;
}

void JobLogReader::add_process(const Printer& process, int communicator_size) {
  processes_.add_process(process, communicator_size);
}

void JobLogReader::read_torchrun_summary(std::string_view text) {
  static const Regex kField(
      R"(host  +: ([\w.-]+)\s*$|rank  +: (\d+) \(local_rank|exitcode  +: -?\d+ \(pid: (\d+)\))");
  const auto field = kField.search(text);
  if (!field) return;
  // torchrun --standalone calls every host localhost.
  if (!(*field)[1].empty())
    summary_entry_ = {.host = (*field)[1].starts_with("localhost") ? "" : std::string((*field)[1])};
  if (const auto rank = parse_rank_number((*field)[2])) summary_entry_.rank = rank;
  if ((*field)[3].empty()) return;
  summary_entry_.pid = parse_count((*field)[3]);
  processes_.add_process(summary_entry_, kMaxRanks);
}

/// Returns true if the line belongs to the report of a failure, but cannot be its message.
bool JobLogReader::read_structure(const InputLine& line) {
  static const Regex kHeading(kLastErrorHeading);
  static const Regex kFrames(fmt::format("{}|{}", kNativeFrame, kCollectiveFrame).c_str());
  static const Regex kSize(kWorldSize);
  static const Regex kRepeats(kRayRepeats);
  const std::string_view text = line.text;
  if (contains(text, "Last error") && kHeading.matches(text)) last_error_heading_ = line.number;
  if (contains(text, "[repeated ")) log_.deduplicated = log_.deduplicated || kRepeats.matches(text);
  if (contains(text, "  : ")) read_torchrun_summary(text);
  if (contains(text, "#") && kFrames.matches(text) && !contains(text, "Error: ") &&
      !contains(text, "Watchdog")) {
    if (!incidents_.empty()) incidents_.back().watchdog.read_frame(text);
    return true;
  }
  if (const auto size = kSize.search(without_cut_word(line)))
    log_.ranks = std::max(log_.ranks, parse_ranks((*size)[1]));
  return tracebacks_.read_line(line);
}

KnownLine JobLogReader::attribute(const InputLine& line, catalogue::Matches rows) {
  KnownLine known{{log_.file, line.number},
                  std::string(line.text.substr(0, kMaxKnownLineLength)),
                  origin_of(line.text),
                  std::move(rows)};
  processes_.add_line(known.origin.printer);
  // A task that runs torchrun is a whole node, and its number can then be below that of the GPU.
  const std::optional<int> task = known.origin.printer.likely_rank;
  if (task && (contains(known.text, "elastic") || known.origin.gpu > task))
    processes_.distrust_likely_ranks();
  return known;
}

void JobLogReader::read_context(const InputLine& line, catalogue::Matches& rows) {
  for (const Signature* row : rows) {
    if (row->role == Role::context && context_seen_.insert(row).second) context_.add(attribute(line, {row}));
  }
  std::erase_if(rows, [](const Signature* row) { return row->role >= Role::harmless; });
}

void JobLogReader::count_as_unusual(std::int64_t line) {
  ordinary_lines_ += std::max<std::int64_t>(line - std::exchange(last_unusual_line_, line) - 1, 0);
}

std::optional<std::string_view> JobLogReader::read_line(const InputLine& line) {
  if (line.number == 1 && line.text.starts_with("#!")) is_source_code_ = true;
  if (is_source_code_) return std::nullopt;
  // PyTorch prints NCCL's own warning under this heading, and that is the cause.
  const bool follows_heading = std::exchange(last_error_heading_, 0) + 1 == line.number && line.number > 1;
  if (read_structure(line)) {
    count_as_unusual(line.number);
    return std::nullopt;
  }
  last_line_ = {std::string(line.text.substr(0, kMaxKnownLineLength)), line.number};
  const Tracebacks::Open* const traceback = tracebacks_.open_at(line);
  catalogue::Matches rows = catalogue::match_line(
      line.text, traceback != nullptr ? traceback->place() : catalogue::Place::anywhere);
  const bool is_harmless = std::ranges::find(rows, Role::harmless, &Signature::role) != rows.end();
  read_context(line, rows);
  const Signature* const failure = catalogue::failure_among(rows);
  if (failure == nullptr && !rows.empty()) context_.add(attribute(line, rows));
  if (failure == nullptr && (!follows_heading || is_harmless || !rows.empty())) return std::nullopt;

  const bool ends_traceback =
      traceback != nullptr && failure != nullptr && std::ranges::any_of(rows, [](const Signature* row) {
        return row->place != catalogue::Place::anywhere;
      });
  KnownLine known = attribute(line, std::move(rows));
  if (failure == nullptr && trim(line.text.substr(known.origin.prefix_length)).empty()) return std::nullopt;
  count_as_unusual(line.number);
  bool is_doubtful = false;
  if (ends_traceback) {
    known.frame = traceback->frame;
    // SGLang names the rank on a traceback's first line only.
    if (!known.origin.printer.rank) known.origin.printer.rank = traceback->rank;
    is_doubtful = failure->place == catalogue::Place::traceback && !traceback->is_uncaught;
    tracebacks_.close(line);
  }
  constexpr std::size_t kMaxDoubtfulExceptions = 64;
  constexpr std::int64_t kMaxLinesAfterFailure = 20;
  if (is_doubtful && (incidents_.empty() || ordinary_lines_ > kMaxLinesAfterFailure)) {
    if (doubtful_exceptions_.size() == kMaxDoubtfulExceptions) doubtful_exceptions_.pop_front();
    doubtful_exceptions_.push_back(std::move(known));
    return std::nullopt;
  }
  add_failure(known);
  return failure != nullptr ? catalogue::capture(*failure, line.text).words : line.text;
}

void JobLogReader::read_debug_line(const InputLine& line, const DebugLine& debug) {
  static const Regex kMember(R"(comm 0x\w+ rank (\d+) n[rR]anks (\d+) )");
  static const Regex kAddress(R"((?:Bootstrap ?: Using|OOB) (?:\[0\])?[^\s:]+:([\w.:]+)[%<])");
  constexpr std::size_t kMaxAddresses = 100'000;
  if (debug.level == "WARN") {
    read_line(line);
    return;
  }
  // Other ranks go on logging long after one has failed.
  count_as_unusual(line.number);
  if (is_source_code_) return;
  if (const auto member = contains(debug.message, "anks ") ? kMember.search(debug.message) : std::nullopt) {
    const auto size = parse_ranks((*member)[2]);
    const auto rank = parse_count((*member)[1]);
    log_.ranks = std::max(log_.ranks, size);
    if (rank < size) add_process({.rank = rank, .host = std::string(debug.host), .pid = debug.pid}, *size);
    if (!contains(debug.message, "nNodes")) return;
  }
  if (const auto address = contains(debug.message, "Using") ? kAddress.search(debug.message) : std::nullopt;
      address && !debug.host.empty() && host_of_address_.size() < kMaxAddresses) {
    // An address that several hosts use, such as that of the loopback interface, names none of them.
    const auto known = host_of_address_.try_emplace(std::string((*address)[1]), debug.host).first;
    if (known->second != debug.host) known->second.clear();
  }
  catalogue::Matches rows = catalogue::match_line(line.text);
  read_context(line, rows);
  // NCCL reports what is fatal as a warning, so an INFO line shows a failure only to a row that is about such
  // lines.
  std::erase_if(rows, [](const Signature* row) {
    return row->shows_failure() && !row->pattern.starts_with("NCCL INFO");
  });
  if (catalogue::failure_among(rows) != nullptr) {
    add_failure(attribute(line, std::move(rows)));
  } else if (!rows.empty()) {
    context_.add(attribute(line, std::move(rows)));
  }
}

bool JobLogReader::starts_another_incident(const KnownLine& line, std::optional<double> start_s) const {
  constexpr std::size_t kMaxIncidents = 1000;
  constexpr std::int64_t kQuietLines = 1000;
  constexpr std::int64_t kQuietLinesAfterTeardown = 20;
  if (incidents_.empty()) return true;
  const OpenIncident& last = incidents_.back();
  if (must_split_) return true;
  if (incidents_.size() >= kMaxIncidents) return false;
  if (start_s && last.incident.end_s && seconds_between(*last.incident.end_s, *start_s) > kQuietSeconds)
    return true;
  const bool is_aftermath = !line.rows.empty() && line.rows.front()->kind == catalogue::Involvement::teardown;
  return !is_aftermath && ordinary_lines_ > (last.is_torn_down ? kQuietLinesAfterTeardown : kQuietLines);
}

void JobLogReader::add_failure(const KnownLine& line) {
  static const Regex kDuration(R"(ran for (\d+) milliseconds)");
  const std::int64_t number = line.source.line.value();
  const bool is_timeout = !line.rows.empty() && line.rows.front()->kind == catalogue::Involvement::wait;
  std::erase_if(doubtful_exceptions_, [&](const KnownLine& exception) {
    return *exception.source.line + (is_timeout ? kMaxLinesToTimeout : kMaxLinesToFailure) < number;
  });
  std::optional<double> start_s = line.origin.time_s;
  if (const auto waited = kDuration.search(line.text); waited && start_s)
    start_s = std::fmod(*start_s + kSecondsInLeapYear -
                            std::min(parse_figure((*waited)[1]).value_or(0) / 1e3, kSecondsInLeapYear),
                        kSecondsInLeapYear);
  if (starts_another_incident(line, start_s)) {
    incidents_.push_back({.incident = {.first_line = doubtful_exceptions_.empty()
                                                         ? number
                                                         : *doubtful_exceptions_.front().source.line}});
  }
  must_split_ = false;
  ordinary_lines_ = 0;

  OpenIncident& open = incidents_.back();
  for (const KnownLine& exception : std::exchange(doubtful_exceptions_, {})) open.messages.add(exception);
  open.messages.add(line);
  open.watchdog.read_line({line.text, number}, line.origin.printer);
  open.is_torn_down = open.is_torn_down ||
                      (!line.rows.empty() && line.rows.front()->kind == catalogue::Involvement::teardown);
  Incident& incident = open.incident;
  incident.last_line = number;
  if (!start_s) return;
  if (!incident.start_s || seconds_between(*incident.start_s, *start_s) < 0) incident.start_s = start_s;
  if (!incident.end_s || seconds_between(*incident.end_s, *line.origin.time_s) > 0)
    incident.end_s = line.origin.time_s;
}

std::optional<Quote> JobLogReader::end_at(std::int64_t last_line) {
  std::optional<KnownLine> last;
  // A shell's prompt may follow.
  if (!doubtful_exceptions_.empty() && *doubtful_exceptions_.back().source.line + 1 >= last_line) {
    last = std::move(doubtful_exceptions_.back());
    doubtful_exceptions_.pop_back();
  } else if (const auto& [text, number] = last_line_; number == last_line && incidents_.empty()) {
    if (catalogue::Matches rows = catalogue::match_line(text, catalogue::Place::last_line); !rows.empty())
      last = attribute({text, number}, std::move(rows));
  }
  if (last) add_failure(*last);
  count_as_unusual(last_line + 1);
  if (!last && !incidents_.empty()) incidents_.back().incident.lines_after = ordinary_lines_;
  return last ? std::optional(quote_of(*last)) : std::nullopt;
}

JobLog JobLogReader::finish() const {
  JobLog log = log_;
  log.hosts = processes_.hosts();
  for (const auto& [address, host] : host_of_address_) {
    if (!host.empty()) log.addresses.push_back({host, address});
  }
  log.context = context_.messages(processes_);
  for (const OpenIncident& open : incidents_) {
    Incident& incident = log.incidents.emplace_back(open.incident);
    incident.messages = open.messages.messages(processes_);
    incident.timeouts = open.watchdog.progress(log.file, processes_);
    log.ranks = std::max(log.ranks, open.watchdog.largest_group());
  }
  return log;
}

}  // namespace commroof::readers
