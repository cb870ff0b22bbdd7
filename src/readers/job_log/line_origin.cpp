#include "readers/job_log/line_origin.hpp"

#include <array>

#include "util/rank_list.hpp"
#include "util/regex.hpp"

namespace commroof::readers {
namespace {

constexpr std::size_t kMaxProcessesKnown = 200'000;

/// The first group that took part in the match.
std::string_view first_group(const Regex& pattern, std::string_view text) {
  for (const auto groups = pattern.search(text); std::size_t i : {1U, 2U, 3U, 4U, 5U, 6U, 7U}) {
    if (groups && i < groups->size() && !(*groups)[i].empty()) return (*groups)[i];
  }
  return {};
}

std::optional<int> rank_in(const Regex& pattern, std::string_view text) {
  return parse_rank_number(first_group(pattern, text));
}

}  // namespace

std::optional<double> time_in(std::string_view text) {
  // The forms of glog, whose month PyTorch does not pad, of ISO 8601 with or without its year, and of syslog.
  static const Regex kTime(
      R"((?:[IWEF](\d?\d)(\d\d) |(\d\d)[-/](\d\d)[ T_]|\b([A-Z][a-z][a-z]) +(\d\d?) )(\d\d):(\d\d):(\d\d))");
  constexpr std::string_view kMonths = "JanFebMarAprMayJunJulAugSepOctNovDec";
  constexpr std::array kDaysBeforeMonth{0, 31, 60, 91, 121, 152, 182, 213, 244, 274, 305, 335};
  const auto match = kTime.search(text);
  if (!match) return std::nullopt;
  const auto number = [&](std::size_t group) { return parse_count((*match)[group]).value_or(0); };
  const std::size_t month = (*match)[5].empty() ? static_cast<std::size_t>(number(1) + number(3) - 1)
                                                : kMonths.find((*match)[5]) / 3;
  const int day = number(2) + number(4) + number(6);
  if (month >= kDaysBeforeMonth.size() || day < 1) return std::nullopt;
  return ((((kDaysBeforeMonth.at(month) + day - 1) * 24.0) + number(7)) * 3600) + (number(8) * 60) +
         number(9);
}

LineOrigin origin_of(std::string_view line) {
  // torchrun --tee puts the local rank before PyTorch's global one, so the last tag counts.
  static const Regex kRank(
      R"(^.*\[rank[:=]? ?(\d+)\]|\[\d+,(\d+)\]<std|)"
      R"(\((?:VllmWorker (?:rank=|TP)|Worker_TP)(\d+)(?:_EP\d+)? pid=|:\d\d(?:\.\d+)? TP(\d+)(?: EP\d+)?\])");
  static const Regex kLikelyRank(R"(^ *(\d+): |\[(?:PG (?:ID )?0\b[^\]]*)?Rank (\d+)\])");
  static const Regex kHost(
      R"(([\w.-]+):\d+:\d+ \[\d+\] |^\[pod/([^/\]]+)/|, ip=([\d.]+)\)|:\d\d\S* ([\w.-]+) kernel: |)"
      R"(^\[([\w.-]+):\d+(?::\d+)*\] |^ \.\. (\S+) pid \d+:|^((?:[a-z][a-z.]*[\d-]|\d+\.\d+\.\d+\.)[\w.-]*): )");
  static const Regex kPid(
      R"(:(\d+):\d+ \[\d+\] |\bpid[=: ] ?(\d+)|^\[[\w.-]+:(\d+)(?::\d+)*\] |by PID (\d+))");
  static const Regex kGpu(R"(:\d+:\d+ \[(\d+)\] )");
  static const Regex kPrefix(
      R"(^(?: *(?:\d+: |\[(?:rank|default)\d+\]:|\[\d+,\d+\]<std\w+>:|\[pod/[^\]]*\]|\([\w =-]+ pid=[^)]*\)|)"
      R"(\[[IWEF]\d* [^\]]*\]|[IWEF]\d+ [\d:.]+ +\d+ [^\]]*\]|\[?\d\d\d\d-\d\d-\d\d[ T][\d:.,]+Z?(?: [A-Z]P\d+)*\]|)"
      R"([\w.-]+:\d+:\d+ \[\d+\] |(?:ERROR|WARNING|INFO) \d\d-\d\d [\d:]+ \[[^\]]*\]))*)");
  constexpr std::size_t kMaxPrefixLength = 240;
  const std::string_view start = line.substr(0, kMaxPrefixLength);
  return {.printer = {.rank = rank_in(kRank, start),
                      .likely_rank = rank_in(kLikelyRank, start),
                      .host = std::string(first_group(kHost, start)),
                      .pid = parse_count(first_group(kPid, start))},
          .gpu = parse_count(first_group(kGpu, start)),
          .time_s = time_in(start),
          .prefix_length = kPrefix.search(start).value().front().size()};
}

ProcessTable::ProcessTable(const std::string& file) {
  static const Regex kRankInName(R"((?i)rank[-_.]?(\d+)(?:[^/]*|/std(?:out|err)[^/]*)$)");
  static const Regex kOtherRank("(?i)(node|local|machine)[-_.]?rank");
  if (!kOtherRank.matches(file)) rank_of_file_ = rank_in(kRankInName, file);
}

void ProcessTable::add_process(const Printer& process, int communicator_size) {
  if (!process.rank || !process.pid || by_pid_and_host_.size() >= kMaxProcessesKnown) return;
  KnownRank& known = by_pid_and_host_[{*process.pid, process.host}];
  if (communicator_size > known.communicator_size) known = {*process.rank, communicator_size};
}

void ProcessTable::add_line(const Printer& printer) {
  if (!printer.rank) return;
  if (printer.rank != rank_of_file_) rank_of_file_.reset();
  if (printer.likely_rank && printer.likely_rank != printer.rank) trusts_likely_ranks_ = false;
  if (!printer.host.empty()) host_of_rank_.try_emplace(*printer.rank, printer.host);
}

Printer ProcessTable::complete(Printer printer) const {
  if (printer.pid) {
    // Process ids repeat between hosts, so one without its host counts only if it is unique.
    const auto first = by_pid_and_host_.lower_bound({*printer.pid, printer.host});
    const auto has_pid = [&](auto known) {
      return known != by_pid_and_host_.end() && known->first.first == printer.pid;
    };
    const auto agrees = [&](auto known) {
      return !has_pid(known) || known->second.rank == first->second.rank;
    };
    if (has_pid(first) &&
        (printer.host.empty() ? agrees(std::next(first)) : first->first.second == printer.host)) {
      printer.host = first->first.second;
      if (!printer.rank) printer.rank = first->second.rank;
    }
  }
  if (!printer.rank) printer.rank = rank_of_file_;
  if (!printer.rank && trusts_likely_ranks_) printer.rank = printer.likely_rank;
  return printer;
}

std::vector<RankHost> ProcessTable::hosts() const {
  std::map<int, std::string> by_rank = host_of_rank_;
  for (const auto& [process, known] : by_pid_and_host_) {
    if (!process.second.empty()) by_rank.try_emplace(known.rank, process.second);
  }
  std::vector<RankHost> hosts;
  hosts.reserve(by_rank.size());
  for (const auto& [rank, host] : by_rank) hosts.push_back({rank, host});
  return hosts;
}

}  // namespace commroof::readers
