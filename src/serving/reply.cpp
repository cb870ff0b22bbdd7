#include "serving/reply.hpp"

#include <utility>

#include "serving/openai_api.hpp"
#include "util/units.hpp"

namespace commroof::serving {
namespace {

using FaultKind = RequestFault::Kind;

constexpr Bytes kMaxReplyBytes = 4 * kMiB;

bool is_success(int status) { return status >= 200 && status < 300; }

}  // namespace

void PlainReply::receive(int /*status*/, std::string_view bytes) {
  body_ += bytes.substr(0, kMaxReplyBytes - body_.size());
}

bool PlainReply::should_abort() const {
  return fault_ || (timeout_ > Seconds::zero() && silence_.elapsed() > timeout_);
}

void PlainReply::fail(RequestFault::Kind kind, std::string what, std::optional<int> status) {
  if (!fault_) fault_ = {kind, 1, std::move(what), status};
}

void PlainReply::end(const HttpOutcome& outcome) {
  has_ended_ = true;
  if (outcome.status != 0 && !is_success(outcome.status)) {
    const std::string message = error_message(body_);
    fail(FaultKind::http_error,
         fmt::format("HTTP {}{}{}", outcome.status, message.empty() ? "" : ": ", message), outcome.status);
  }
  if (outcome.kind == HttpOutcome::Kind::no_connection) fail(FaultKind::no_connection, outcome.detail);
  if (outcome.kind == HttpOutcome::Kind::abandoned)
    fail(FaultKind::stalled, fmt::format("nothing came for {:g} s, {}", timeout_.count(), progress()));
  if (outcome.kind == HttpOutcome::Kind::broken)
    fail(FaultKind::cut_stream, fmt::format("the connection broke {} ({})", progress(), outcome.detail));
}

void StreamedReply::receive(int status, std::string_view bytes) {
  // Until an event has come, this may be an error's body or a reply that is no stream.
  if (events_ == 0) PlainReply::receive(status, bytes);
  if (!is_success(status)) return;
  // The events of one read are handed on one by one, and the time to parse them is not the server's.
  constexpr Seconds kWithinOneRead{50e-6};
  if (const Seconds now = age(); !last_received_ || now - *last_received_ > kWithinOneRead) arrived_ = now;
  while (!bytes.empty() && !fault() && !is_done_) {
    if (std::exchange(follows_return_, false) && bytes.starts_with('\n')) bytes.remove_prefix(1);
    const std::string_view up_to_feed = bytes.substr(0, bytes.find('\n'));
    const std::string_view part = up_to_feed.substr(0, up_to_feed.find('\r'));
    line_ += part;
    if (line_.size() + event_.size() > kMaxReplyBytes)
      fail(FaultKind::bad_reply, fmt::format("an event is longer than {}", format_size(kMaxReplyBytes)));
    if (part.size() == bytes.size()) break;
    follows_return_ = bytes[part.size()] == '\r';
    bytes.remove_prefix(part.size() + 1);
    parse_line(line_);
    line_.clear();
  }
  last_received_ = age();
}

bool StreamedReply::should_abort() const {
  // A connection that is left to end by itself can be used again.
  constexpr Seconds kMaxTimeToClose{1};
  return PlainReply::should_abort() || (is_done_ && silence() > kMaxTimeToClose);
}

void StreamedReply::parse_line(std::string_view line) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (std::exchange(is_first_line_, false) && line.starts_with(kByteOrderMark))
    line.remove_prefix(kByteOrderMark.size());
  if (line.empty()) {
    parse_event(trim(event_));
    event_.clear();
  }
  if (line.starts_with("data:")) event_.append(line.substr(line.find(':') + 1)).append(" ");
  // Some versions of llama.cpp send an error in a field of its own.
  if (line.starts_with("error:"))
    fail(FaultKind::server_error, error_message(line.substr(line.find(':') + 1)));
}

void StreamedReply::parse_event(std::string_view data) {
  if (data.empty()) return;
  // A token can take several events, but not this many.
  if (++events_ > (4 * max_tokens_) + 1000)
    fail(FaultKind::bad_reply, "the stream goes on far beyond max_tokens");
  if (data == "[DONE]") {
    is_done_ = true;
    note_progress();
    if (!transcript_.finish) transcript_.finish = arrived_;
    return;
  }
  const auto chunk = parse_chunk(data);
  if (!chunk) {
    fail(FaultKind::bad_reply, fmt::format("an event is not JSON: {}", data));
    return;
  }
  if (chunk->error) fail(FaultKind::server_error, *chunk->error);
  if (chunk->finish_reason == "abort" || chunk->finish_reason == "error")
    fail(FaultKind::server_error,
         fmt::format("it ended with the reason '{}', {}", *chunk->finish_reason, progress()));
  record_chunk(*chunk);
}

void StreamedReply::record_chunk(const Chunk& chunk) {
  Usage& usage = transcript_.usage;
  // The total that follows the last token is no arrival of one.
  const bool counts_more =
      !has_finished_ && usage.output_tokens && chunk.usage.output_tokens > usage.output_tokens;
  if (chunk.usage.input_tokens) usage.input_tokens = chunk.usage.input_tokens;
  if (chunk.usage.output_tokens) usage.output_tokens = chunk.usage.output_tokens;
  usage.reasoning_tokens = std::max(usage.reasoning_tokens, chunk.usage.reasoning_tokens);
  const bool may_bring_tokens = chunk.words > 0 || counts_more || (chunk.is_blank && !has_finished_);
  // Pings are no progress.
  if (may_bring_tokens || chunk.finish_reason) note_progress();
  if (may_bring_tokens)
    transcript_.arrivals.push_back({arrived_, chunk.words, chunk.usage.output_tokens, chunk.bytes});
  if (chunk.words > 0) ++chunks_;
  if (chunk.finish_reason) transcript_.has_stop_token = chunk.finish_reason != "length";
  transcript_.shows_reasoning = transcript_.shows_reasoning || chunk.has_reasoning;
  if (chunk.finish_reason && !std::exchange(has_finished_, true)) transcript_.finish = arrived_;
}

void StreamedReply::end(const HttpOutcome& outcome) {
  if (outcome.kind == HttpOutcome::Kind::whole && is_success(outcome.status) &&
      trim(event_ + line_).ends_with("[DONE]"))
    is_done_ = true;
  // What becomes of the connection after the last event does not matter.
  PlainReply::end(is_done_ ? HttpOutcome{HttpOutcome::Kind::whole, outcome.status} : outcome);
  if (events_ == 0 && !contains(body(), "data:"))
    fail(FaultKind::bad_reply, fmt::format("the reply is no event stream: {}",
                                           body().empty() ? "it is empty" : error_message(body())));
  if (!is_done_ && (!has_finished_ || !line_.empty()))
    fail(FaultKind::cut_stream, "the stream ended " + progress());
  // Far more events than tokens: the server sent each event's own count, and no total.
  if (chunks_ > 4 * std::int64_t{transcript_.usage.output_tokens.value_or(0)})
    transcript_.usage.output_tokens.reset();
  if (chunks_ == 0 && !transcript_.usage.output_tokens)
    fail(FaultKind::bad_reply, "the stream ended without a token");
}

std::string StreamedReply::progress() const {
  return chunks_ == 0 ? "before the first token" : "after " + counted(chunks_, "chunk");
}

std::optional<Seconds> StreamedReply::time_since_complete(bool counts_events) const {
  const std::vector<TokenEvent>& arrivals = transcript_.arrivals;
  const bool has_all =
      (counts_events && chunks_ >= max_tokens_) || transcript_.usage.output_tokens >= max_tokens_;
  if (has_all && !arrivals.empty()) return age() - arrivals.back().time;
  return transcript_.finish ? std::optional(age() - *transcript_.finish) : std::nullopt;
}

}  // namespace commroof::serving
