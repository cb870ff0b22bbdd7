#pragma once

#include <span>
#include <vector>

#include "bench/operation.hpp"
#include "core/clock.hpp"

namespace commroof::bench {

struct Differences {
  std::uint64_t count = 0;
  std::uint64_t first = 0;  ///< An offset in the receive buffer.
  float found = 0;          ///< At `first`.
};

/// One rank's end of a collective library. Calls queue work in order; only `wait` and `compare` wait for it.
class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  [[nodiscard]] virtual Library library() const = 0;
  /// The GPU's part of the description; empty for a CPU.
  [[nodiscard]] virtual Device device() const = 0;

  /// The largest capacity that fits, when that many ranks draw on the same memory.
  virtual Bytes largest_capacity(int sharers) = 0;
  virtual void allocate(Bytes capacity) = 0;

  virtual void fill(const Segment& segment) = 0;
  virtual void poison(const Region& region) = 0;
  /// Compares segments of the receive buffer, given in ascending order, with their patterns.
  virtual Differences compare(std::span<const Segment> segments) = 0;
  /// Where the library leaves the result.
  [[nodiscard]] virtual Region result_of(const Operation& operation) const { return operation.output; }

  /// Makes this the batch that `launch` runs. Like `unload` it may wait for the whole GPU, so ranks that
  /// share one must all be idle.
  virtual void load(std::vector<Operation> batch, Launch launch) = 0;
  virtual void unload() = 0;
  virtual void launch() = 0;
  /// Notes the moment when the work queued so far is done.
  virtual void mark() = 0;
  /// Waits for all queued work, and gives the times between the marks since the last wait.
  virtual std::vector<Seconds> wait() = 0;
};

}  // namespace commroof::bench
