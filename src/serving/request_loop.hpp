#pragma once

#include <functional>

#include "serving/openai_api.hpp"
#include "serving/reply_stats.hpp"

namespace commroof::serving {

inline constexpr int kMaxOpenRequests = 4096;

/// One measurement. It keeps `concurrency` requests in flight, or else sends each at its time in `due`.
struct Measurement {
  std::string url{};
  CompletionRequest request{};
  std::function<Prompt()> next_prompt{};
  int requests = 1;
  std::optional<int> concurrency{};
  std::vector<Seconds> due{};
  /// Further requests that are not counted spread the streams apart, and keep them all busy until the end.
  bool is_staggered = false;
  LatencyTargets targets{};
  Seconds timeout{};
  bool counts_events = false;  ///< On this server, a reply is whole once it has had as many events as tokens.
  /// It is called between the steps of the client. False interrupts the measurement.
  std::function<bool()> should_continue{};
};

/// Gives nothing if it was interrupted.
std::optional<ReplyStats> run_measurement(HttpClient& client, const Measurement& measurement);

}  // namespace commroof::serving
