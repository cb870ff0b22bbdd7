#pragma once

#include <deque>
#include <unordered_map>

#include "readers/input/input_file.hpp"
#include "readers/nccl_log/debug_line.hpp"
#include "result/job_evidence.hpp"

namespace commroof::readers {

/// The collectives that each process called on each communicator, from the lines of NCCL_DEBUG_SUBSYS=COLL.
class CallLog {
 public:
  struct LoggedCall {
    std::uint32_t kind = 0;  ///< An index into `kinds`.
    std::uint32_t op_count = 0;
    std::int64_t line = 0;
  };

  /// One rank's side of a communicator.
  struct Member {
    std::string host{};
    std::optional<int> pid{};
    std::optional<int> gpu{};
    std::string communicator{};  ///< The same on all ranks. It is empty if the log does not show it.
    std::optional<int> rank{};   ///< In the communicator.
    int size = 0;
    bool is_from_the_start = false;
    bool has_transfers = false;  ///< Sends and receives advance opCount on some ranks only.
    bool is_destroyed = false;
    std::optional<std::int64_t>
        starting_at{};  ///< The line of its "Init START", until the start is complete.
    std::vector<LoggedCall> calls{};
  };

  explicit CallLog(std::string file) : file_(std::move(file)) {}

  void read_line(const InputLine& line, const DebugLine& debug);
  /// NCCL prints its version before anything else, so no call is missing before this line.
  void note_start() { has_start_ = true; }

  [[nodiscard]] const std::string& file() const { return file_; }
  [[nodiscard]] const std::deque<Member>& members() const { return members_; }
  /// Each distinct call, with its operation and arguments.
  [[nodiscard]] const std::vector<RecordedCall>& kinds() const { return kinds_; }
  /// Processes that share a file write over each other's lines.
  [[nodiscard]] bool may_have_lost_lines() const { return may_have_lost_lines_; }

 private:
  bool read_call(const InputLine& line, const DebugLine& debug);
  void read_communicator(const DebugLine& debug, std::int64_t line);
  Member*& slot_of(const DebugLine& debug, std::string_view pointer);
  Member* add_member(const DebugLine& debug);

  std::string file_;
  std::deque<Member> members_;
  std::unordered_map<std::string, Member*> by_pointer_;
  std::vector<RecordedCall> kinds_;
  std::unordered_map<std::string, std::uint32_t> kind_by_text_;
  std::string key_;  ///< Its memory is used again for every line.
  std::size_t calls_ = 0;
  bool has_start_ = false;
  bool may_have_lost_lines_ = false;
};

/// Compares the ranks of each communicator, and keeps the calls around the place where they diverge. It
/// returns nothing if they never do.
std::vector<RankProgress> compare_call_logs(const std::vector<const CallLog*>& logs);

}  // namespace commroof::readers
