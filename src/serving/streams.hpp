#pragma once

#include <functional>

#include "serving/tally.hpp"

namespace commroof::serving {

/// One measurement: that many requests in all, and that many at once.
struct StreamLoad {
  std::string url;
  std::function<std::string()> next_body;
  int concurrency;
  int requests;
  int output_tokens;
  Seconds patience;
  bool counts_events;  ///< On this server, a reply is whole once it has had as many events as tokens.
  std::function<bool()> is_interrupted;
};

/// Sends the next request whenever one has all its tokens. Nothing if it was interrupted.
std::optional<Tally> keep_streams_busy(HttpClient& client, const StreamLoad& load);

}  // namespace commroof::serving
