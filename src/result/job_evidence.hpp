#pragma once

// What a job that crashed or hung left behind, reduced to what a diagnosis needs.

#include "result/evidence.hpp"
#include "util/text.hpp"

namespace commroof {

/// One call of a collective, or of sends and receives, on one rank.
struct RecordedCall {
  std::int64_t sequence = 0;  ///< It counts from 1 within the group, and is 0 if unknown.
  std::string operation{};    ///< Such as all_reduce. It is empty if unknown.
  std::optional<std::uint64_t> elements{};
  std::optional<std::string> arguments{};  ///< Whatever else the ranks must agree on, such as the data type.
  bool point_to_point = false;             ///< These have sequence numbers of their own.
  std::vector<int> peers{};
  bool finished = false;
  bool unusual = false;                 ///< The rank has a history of calls, and this one is not in it.
  std::optional<std::int64_t> order{};  ///< Among the rank's calls in all groups.
  std::optional<std::string> frame{};   ///< Where the program made the call.
  std::optional<std::int64_t> line{};
};

/// How far one rank has got in one process group or communicator.
struct GroupProgress {
  std::string name{};  ///< The same on all members.
  std::optional<std::string> description{};
  std::optional<std::string> members{};  ///< As `pack_ranks` writes them.
  std::optional<int> rank_in_group{};
  std::optional<std::int64_t> last_entered{};  ///< The sequence number of its latest collective.
  /// It is set if no call was recorded. PyTorch uses this one counter for collectives and for sends and
  /// receives.
  std::optional<std::int64_t> last_enqueued{};
  std::vector<RecordedCall> calls{};  ///< The last finished ones and the first unfinished ones, in order.
};

struct RankProgress {
  Source source{};
  std::optional<int> rank{};
  std::optional<std::string> host{};
  std::optional<int> pid{};
  std::optional<double> last_call_unix_s{};
  bool running = false;  ///< Calls were still finishing when this was recorded.
  std::vector<GroupProgress> groups{};
};

/// A message of a log, with its repeats on all ranks folded into it.
struct LogMessage {
  Strings signatures{};  ///< The rows of the catalogue that match it.
  Quote first{};
  std::optional<double> time_s{};  ///< Since the start of the year, which many logs do not name.
  std::uint64_t lines = 1;
  std::vector<int> ranks{};  ///< With `hosts`, those that printed it.
  Strings hosts{};
  std::vector<int> blamed_ranks{};  ///< With `blamed_hosts`, those that its text blames.
  Strings blamed_hosts{};
  Strings peers{};                     ///< The addresses or hosts that could not be reached.
  std::optional<std::string> frame{};  ///< Where the program raised it, if it is an exception.
};

/// A stretch of a log that shows a failure. A job that was restarted has several.
struct Incident {
  std::int64_t first_line = 0;
  std::int64_t last_line = 0;
  std::optional<double> start_s{};  ///< For a timeout, this is when the wait began.
  std::optional<double> end_s{};
  std::optional<std::int64_t> lines_after{};  ///< Of ordinary output, if it is the last of its log.
  std::vector<LogMessage> messages{};
  std::vector<RankProgress> timeouts{};  ///< What PyTorch's watchdog said about each rank.
};

struct RankHost {
  int rank = 0;
  std::string host{};
};

struct HostAddress {
  std::string host{};
  std::string address{};
};

struct JobLog {
  std::string file{};
  std::optional<int> ranks{};       ///< The job has at least this many.
  std::optional<double> start_s{};  ///< The first time that it states near its top. A kernel's log has none.
  bool deduplicated = false;        ///< A log collector left out repeats, so a rank's silence means nothing.
  std::vector<RankHost> hosts{};
  std::vector<HostAddress> addresses{};
  std::vector<LogMessage> context{};  ///< Known lines that show no failure by themselves.
  std::vector<Incident> incidents{};
};

/// A rank as NCCL's RAS reports it.
struct RasRank {
  std::optional<int> rank{};  ///< In the communicator.
  std::string host{};
  std::optional<int> pid{};
  std::optional<std::int64_t> line{};
};

/// The ranks of a communicator that have launched the same number of one collective.
struct RasCount {
  std::uint64_t launched = 0;
  int ranks = 0;
  std::vector<RasRank> listed{};  ///< The text report lists only small minorities.
};

/// A communicator whose ranks disagree on a count or do not all answer.
struct RasDisagreement {
  std::string communicator{};
  std::optional<int> size{};
  std::string operation{};
  std::vector<RasCount> counts{};
  std::vector<RasRank> unresponsive{};
};

struct RasReport {
  Source source{};
  std::optional<std::string> timestamp{};
  std::optional<int> ranks{};
  std::vector<RasDisagreement> disagreements{};
};

/// The description that PyTorch gives the group of all ranks.
inline constexpr std::string_view kDefaultGroup = "default_pg";
/// The lines of one failure follow each other more closely than this, unless a timeout lies between them.
inline constexpr double kQuietSeconds = 120;
inline constexpr double kSecondsInLeapYear = 366.0 * 24 * 3600;

/// The time from one moment in a log to another, also across the turn of the year.
double seconds_between(double from_s, double to_s);

}  // namespace commroof
