#pragma once

#include <functional>
#include <span>
#include <vector>

#include "bench/test_data.hpp"
#include "util/clock.hpp"

namespace commroof::bench {

struct Differences {
  std::uint64_t count = 0;
  std::uint64_t first = 0;       ///< An element of the segment.
  std::uint64_t found_bits = 0;  ///< At `first`.
};

/// One thread's end of a collective library, for the members of its Seat. Calls queue work in order; only
/// `wait` and `compare` wait for it.
class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  [[nodiscard]] virtual Library library() const = 0;
  /// The GPU's part of the description; empty for a CPU.
  [[nodiscard]] virtual Device device(int member) const = 0;
  /// If not, `enqueue` does the whole work.
  [[nodiscard]] virtual bool is_asynchronous() const = 0;
  /// What the library found out for itself as it started.
  [[nodiscard]] virtual std::optional<Note> set_up_note() const { return std::nullopt; }
  /// How it runs an all-reduce, if it says so without a log.
  [[nodiscard]] virtual std::optional<Choice> choice_for(const Operation& /*operation*/) const {
    return std::nullopt;
  }

  /// The largest buffers that fit, when that many ranks draw on the same memory.
  virtual Bytes largest_capacity(int sharers) = 0;
  /// Collective.
  virtual void allocate(Bytes capacity) = 0;
  /// Collective, after success alone.
  virtual void close() {}

  virtual void fill(int member, const Segment& segment) = 0;
  virtual Differences compare(int member, const Segment& segment) = 0;
  /// Where the library leaves the result.
  [[nodiscard]] virtual Region result_of(const Call& /*call*/, const Operation& operation) const {
    return operation.output;
  }

  /// Starts the operations as one group.
  virtual void enqueue(const Call& call, std::span<const Operation> operations) = 0;
  /// Queues something tiny that no rank finishes before all have started it. `tiny` has one float a member.
  virtual void line_up(std::span<const Operation> tiny) { enqueue({}, tiny); }
  /// Whether `line_up` reaches beyond this communicator, to the other groups of a split job.
  [[nodiscard]] virtual bool lines_up_all_groups() const { return false; }
  /// Makes `wait` call the progress listener once the work so far is done. It costs a few microseconds.
  virtual void signal_progress() {}
  void set_progress_listener(std::function<void()> listener) { on_progress_ = std::move(listener); }
  /// Notes the moment when each member's work so far is done.
  virtual void mark() = 0;
  virtual void wait() = 0;
  /// After `wait`: the times between the marks since the last call, one member's after the other's.
  virtual std::vector<Seconds> take_laps() = 0;

  /// Makes a graph of what `enqueue_all` queues and marks. Like `drop_graph` it may wait for the whole GPU,
  /// so ranks that share one must all be idle.
  virtual void capture(const std::function<void()>& enqueue_all) = 0;
  /// Of a graph with marks of its own, only the last replay's laps are kept.
  virtual void replay() = 0;
  virtual void drop_graph() = 0;
  /// The name of the kernel in the last graph of one operation, where that can be told.
  [[nodiscard]] virtual std::optional<std::string> captured_kernel() const { return std::nullopt; }

 protected:
  void report_progress() const { on_progress_(); }

 private:
  std::function<void()> on_progress_ = [] {};
};

/// The most marks in one graph.
inline constexpr int kMaxGraphMarks = 1 << 14;

}  // namespace commroof::bench
