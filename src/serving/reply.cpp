#include "serving/reply.hpp"

#include <utility>

#include "core/units.hpp"

namespace commroof::serving {
namespace {

using Fault = RequestFault::Kind;

constexpr Bytes kLongestReply = 4 * kMiB;

bool is_success(int status) { return status >= 200 && status < 300; }

}  // namespace

void PlainReply::take(int /*status*/, std::string_view bytes) {
  body_ += bytes.substr(0, kLongestReply - body_.size());
}

bool PlainReply::gives_up() const {
  return fault_ || (patience_ > Seconds::zero() && silence_.elapsed() > patience_);
}

void PlainReply::fail(RequestFault::Kind kind, std::string what) {
  if (!fault_) fault_ = {kind, 1, std::move(what)};
}

void PlainReply::end(const Ending& ending) {
  has_ended_ = true;
  if (ending.status != 0 && !is_success(ending.status)) {
    const std::string message = error_message(body_);
    fail(Fault::http_error, textf("HTTP {}{}{}", ending.status, message.empty() ? "" : ": ", message));
  }
  if (ending.kind == Ending::Kind::no_connection) fail(Fault::no_connection, ending.detail);
  if (ending.kind == Ending::Kind::abandoned)
    fail(Fault::stalled, textf("nothing came for {:g} s, {}", patience_.count(), progress()));
  if (ending.kind == Ending::Kind::broken)
    fail(Fault::cut_stream, textf("the connection broke {} ({})", progress(), ending.detail));
}

void StreamedReply::take(int status, std::string_view bytes) {
  // Until an event has come, this may be an error's body or a reply that is no stream.
  if (events_ == 0) PlainReply::take(status, bytes);
  if (!is_success(status)) return;
  for (const char c : bytes) {
    const bool ends_a_pair = std::exchange(follows_return_, c == '\r') && c == '\n';
    if (ends_a_pair || fault()) continue;
    if (c == '\r' || c == '\n') {
      take_line(std::exchange(line_, {}));
    } else {
      line_ += c;
    }
    if (line_.size() + event_.size() > kLongestReply)
      fail(Fault::bad_reply, textf("an event is longer than {}", format_size(kLongestReply)));
  }
}

void StreamedReply::take_line(std::string_view line) {
  if (line.empty() && !event_.empty()) take_event(trim(std::exchange(event_, {})));
  if (line.starts_with("data:")) event_ += textf("{} ", line.substr(line.find(':') + 1));
  // Older llama.cpp's own field.
  if (line.starts_with("error:")) fail(Fault::server_error, error_message(line.substr(line.find(':') + 1)));
}

void StreamedReply::take_event(std::string_view data) {
  if (data.empty()) return;
  // A token can take several events, but not this many.
  if (++events_ > (4 * most_tokens_) + 1000)
    fail(Fault::bad_reply, "the stream goes on far beyond max_tokens");
  if (data == "[DONE]") {
    is_done_ = true;
    return;
  }
  const auto chunk = parse_chunk(data);
  if (!chunk) {
    fail(Fault::bad_reply, textf("an event is not JSON: {}", data));
    return;
  }
  if (chunk->error) fail(Fault::server_error, *chunk->error);
  if (chunk->finish_reason == "abort" || chunk->finish_reason == "error")
    fail(Fault::server_error, textf("it ended with the reason '{}', {}", *chunk->finish_reason, progress()));
  if (chunk->usage.output_tokens) usage_ = chunk->usage;
  // Pings and empty events are no progress.
  if (!chunk->has_token && !chunk->finish_reason) return;
  note_progress();
  last_token_ = clock_.elapsed();
  has_finished_ = has_finished_ || chunk->finish_reason;
  if (chunk->has_token && ++chunks_ == 1) first_token_ = last_token_;
}

void StreamedReply::end(const Ending& ending) {
  if (ending.kind == Ending::Kind::whole && is_success(ending.status) &&
      trim(event_ + line_).ends_with("[DONE]"))
    is_done_ = true;
  // What becomes of the connection after the last event does not matter.
  PlainReply::end(is_done_ ? Ending{Ending::Kind::whole, ending.status} : ending);
  if (events_ == 0 && !contains(body(), "data:"))
    fail(Fault::bad_reply,
         textf("the reply is no event stream: {}", body().empty() ? "it is empty" : error_message(body())));
  if (!is_done_ && (!has_finished_ || !line_.empty()))
    fail(Fault::cut_stream, "the stream ended " + progress());
  if (chunks_ == 0 && !(has_finished_ && usage_.output_tokens > 0))
    fail(Fault::bad_reply, "the stream ended without a token");
}

std::string StreamedReply::progress() const {
  return chunks_ == 0 ? "before the first token"
                      : "after " + counted(static_cast<std::uint64_t>(chunks_), "chunk");
}

std::optional<Seconds> StreamedReply::time_per_token() const {
  constexpr Seconds kFasterThanAnyModel{50e-6};
  if (chunks_ < 2 || !(usage_.output_tokens > 1)) return std::nullopt;
  const Seconds each = (last_token_ - first_token_.value()) / (*usage_.output_tokens - 1);
  // A reply that came in one piece, or was held back, shows nothing of the time between its tokens.
  return each < kFasterThanAnyModel ? std::nullopt : std::optional(each);
}

}  // namespace commroof::serving
