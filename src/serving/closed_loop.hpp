#pragma once

#include <functional>

#include "serving/reply_stats.hpp"

namespace commroof::serving {

/// One measurement, which sends `requests` requests and keeps `concurrency` of them in flight.
struct ClosedLoopPlan {
  std::string url;
  std::function<std::string()> next_body;
  int concurrency;
  int requests;
  int output_tokens;
  Seconds timeout;
  bool counts_events;  ///< On this server, a reply is whole once it has had as many events as tokens.
  std::function<bool()> is_interrupted;
};

/// Sends the next request whenever one has all its tokens. Nothing if it was interrupted.
std::optional<ReplyStats> run_closed_loop(HttpClient& client, const ClosedLoopPlan& load);

}  // namespace commroof::serving
