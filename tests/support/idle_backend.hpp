#pragma once

#include "bench/backend.hpp"

namespace commroof::test {

/// A backend that does nothing, for tests to override the calls that they look at.
class IdleBackend : public bench::Backend {
 public:
  [[nodiscard]] Library library() const override { return {}; }
  [[nodiscard]] Device device(int /*member*/) const override { return {}; }
  [[nodiscard]] bool is_asynchronous() const override { return true; }
  Bytes largest_capacity(int /*sharers*/) override { return kGiB; }
  void allocate(Bytes /*capacity*/) override {}
  void fill(int /*member*/, const bench::Segment& /*segment*/) override {}
  bench::Differences compare(int /*member*/, const bench::Segment& /*segment*/) override { return {}; }
  void mark() override {}
  void wait() override {}
  std::vector<Seconds> take_laps() override { return {}; }
  void capture(const std::function<void()>& /*enqueue_all*/) override {}
  void replay() override {}
  void drop_graph() override {}
};

}  // namespace commroof::test
