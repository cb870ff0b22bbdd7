#pragma once

#include "bench/backend.hpp"

namespace commroof::test {

/// A backend that does nothing, for tests to override the calls that they look at.
class IdleBackend : public bench::Backend {
 public:
  [[nodiscard]] Device device(int /*local_id*/) const override { return {}; }
  [[nodiscard]] bool is_asynchronous() const override { return true; }
  Bytes max_capacity(int /*sharers*/) override { return kGiB; }
  void allocate(Bytes /*capacity*/) override {}
  void fill(int /*local_id*/, const bench::Segment& /*segment*/) override {}
  bench::Mismatches compare(int /*local_id*/, const bench::Segment& /*segment*/) override { return {}; }
  void record_event() override {}
  void wait() override {}
  std::vector<Seconds> collect_elapsed() override { return {}; }
};

}  // namespace commroof::test
