#pragma once

#include <functional>
#include <span>
#include <vector>

#include "bench/epilogue.hpp"
#include "bench/test_data.hpp"
#include "util/clock.hpp"
#include "util/error.hpp"

namespace commroof::bench {

struct Mismatches {
  std::uint64_t count = 0;
  std::uint64_t first = 0;       ///< The index of the first wrong element within the segment.
  std::uint64_t found_bits = 0;  ///< What that element holds.
};

/// One thread's connection to a collective library, for its LocalRanks. Calls enqueue work in order, and only
/// `wait` and `compare` block.
class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  /// Describes the rank's GPU. The result is empty for a CPU.
  [[nodiscard]] virtual Device device(int local_id) const = 0;
  /// If this is false, `enqueue` returns only when the operation is done.
  [[nodiscard]] virtual bool is_asynchronous() const = 0;
  /// Reports what the library measured or decided while it started.
  [[nodiscard]] virtual std::optional<Note> setup_note(const Call& /*call*/) const { return std::nullopt; }
  /// Returns the algorithm and protocol of an operation, if the library tells them without a log.
  [[nodiscard]] virtual std::optional<Choice> choice_for(const Call& /*call*/,
                                                         const Operation& /*operation*/) const {
    return std::nullopt;
  }

  /// Returns the largest buffer size that fits when that many ranks share the same memory.
  virtual Bytes max_capacity(int sharers) = 0;
  /// Collective.
  virtual void allocate(Bytes capacity) = 0;
  /// Adds the buffers of an RMSNorm. Only backends on GPUs are asked for one.
  virtual void allocate_epilogue(Bytes /*capacity*/, Bytes /*row*/) { refuse_epilogue(); }
  /// Collective. It is called only after success.
  virtual void close() {}

  virtual void fill(int local_id, const Segment& segment) = 0;
  virtual Mismatches compare(int local_id, const Segment& segment) = 0;
  /// Compares an operation's output with the RMSNorm of its new residual, to within one rounding.
  virtual Mismatches compare_normalised(const Call& /*call*/, const Operation& /*operation*/) {
    refuse_epilogue();
  }
  /// Returns the region in which the library leaves the result.
  [[nodiscard]] virtual Region result_of(const Call& /*call*/, const Operation& operation) const {
    return operation.output;
  }

  /// Starts the operations as one group.
  virtual void enqueue(const Call& call, std::span<const Operation> operations) = 0;
  /// Enqueues an operation that no rank finishes before all have started. `tiny` has one float for each rank.
  virtual void device_barrier(std::span<const Operation> tiny) { enqueue({}, tiny); }
  /// Whether `device_barrier` also includes the other groups of a split job.
  [[nodiscard]] virtual bool barrier_spans_groups() const { return false; }
  /// Makes `wait` call the progress listener once the work so far is done. It costs a few microseconds.
  virtual void signal_progress() {}
  void set_progress_listener(std::function<void()> listener) { on_progress_ = std::move(listener); }
  /// Records the time at which each rank's work so far is done, like cudaEventRecord.
  virtual void record_event() = 0;
  virtual void wait() = 0;
  /// Call it after `wait`. Returns the times between the events since the last call, rank by rank.
  virtual std::vector<Seconds> collect_elapsed() = 0;

  /// Captures the operations and events of `enqueue_all` in a graph. Like `drop_graph`, it may wait for the
  /// whole GPU, so all ranks that share one must be idle. Only backends on GPUs are asked for graphs.
  virtual void capture(const std::function<void()>& /*enqueue_all*/) { refuse_graphs(); }
  /// If the graph holds events, only the times of the last replay are kept.
  virtual void replay() { refuse_graphs(); }
  virtual void drop_graph() {}
  /// Returns the name of the kernel in the last graph of one operation, if the driver tells it.
  [[nodiscard]] virtual std::optional<std::string> captured_kernel() const { return std::nullopt; }

 protected:
  void report_progress() const { on_progress_(); }

 private:
  [[noreturn]] static void refuse_epilogue() { throw InputError("this backend cannot run an RMSNorm."); }
  static void refuse_graphs() { throw InputError("this backend cannot capture graphs."); }

  std::function<void()> on_progress_ = [] {};
};

inline constexpr int kMaxGraphEvents = 1 << 14;

}  // namespace commroof::bench
