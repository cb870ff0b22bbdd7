#include "serving/tally.hpp"

#include <algorithm>

#include "stats/difference.hpp"
#include "stats/quantiles.hpp"

namespace commroof::serving {
namespace {

Durations durations_of(const std::vector<double>& ms) {
  return ms.empty() ? Durations{} : Durations{stats::mean(ms), stats::median(ms), stats::quantile(ms, 0.99)};
}

void add_tokens(std::optional<std::uint64_t>& sum, std::optional<int> count) {
  sum = sum && count ? std::optional(*sum + static_cast<std::uint64_t>(*count)) : std::nullopt;
}

}  // namespace

void Tally::add(const StreamedReply& reply, Seconds now) {
  if (reply.fault()) {
    add_fault(faults_, *reply.fault());
    return;
  }
  last_success_ = now;
  latency_ms_.push_back(reply.latency().count() * 1e3);
  if (const auto first = reply.time_to_first_token()) ttft_ms_.push_back(first->count() * 1e3);
  if (const auto each = reply.time_per_token()) tpot_ms_.push_back(each->count() * 1e3);
  add_tokens(input_tokens_, reply.usage().input_tokens);
  add_tokens(output_tokens_, reply.usage().output_tokens);
}

ServingPoint Tally::point(int concurrency) const {
  ServingPoint point{.concurrency = concurrency,
                     .ok = static_cast<int>(latency_ms_.size()),
                     .failed = 0,
                     .latency = durations_of(latency_ms_),
                     .ttft = durations_of(ttft_ms_),
                     .tpot = durations_of(tpot_ms_),
                     .faults = faults_};
  for (const RequestFault& fault : faults_) *point.failed += fault.count;
  if (latency_ms_.empty()) return point;
  // Waiting out a stalled request after the others have ended is not the server's time.
  point.wall_s = last_success_.count();
  point.input_tokens = input_tokens_;
  point.output_tokens = output_tokens_;
  if (output_tokens_) point.tok_s = static_cast<double>(*output_tokens_) / *point.wall_s;
  return point;
}

}  // namespace commroof::serving
