#pragma once

#include "result/serving.hpp"
#include "serving/http.hpp"
#include "serving/token_times.hpp"

namespace commroof::serving {

/// A reply that is read whole, up to a limit.
class PlainReply : public HttpReceiver {
 public:
  explicit PlainReply(Seconds timeout) : timeout_(timeout) {}

  void receive(int status, std::string_view bytes) override;
  [[nodiscard]] bool should_abort() const override;
  void end(const HttpOutcome& outcome) override;

  [[nodiscard]] bool has_ended() const { return has_ended_; }
  [[nodiscard]] const std::optional<RequestFault>& fault() const { return fault_; }
  [[nodiscard]] const std::string& body() const { return body_; }

 protected:
  /// Only the first fault is kept.
  void fail(RequestFault::Kind kind, std::string what, std::optional<int> status = std::nullopt);
  void note_progress() { silence_.restart(); }
  [[nodiscard]] Seconds silence() const { return silence_.elapsed(); }
  /// How far the reply had come, for a fault's explanation.
  [[nodiscard]] virtual std::string progress() const { return "before the reply was whole"; }

 private:
  Seconds timeout_;
  Stopwatch silence_;
  std::string body_;
  std::optional<RequestFault> fault_;
  bool has_ended_ = false;
};

/// One streamed completion, timed from when it was due, which is `late` before its construction.
class StreamedReply final : public PlainReply {
 public:
  StreamedReply(Seconds timeout, int max_tokens, Seconds late = {})
      : PlainReply(timeout), max_tokens_(max_tokens), late_(late) {}

  void receive(int status, std::string_view bytes) override;
  [[nodiscard]] bool should_abort() const override;
  void end(const HttpOutcome& outcome) override;

  [[nodiscard]] const Transcript& transcript() const { return transcript_; }
  [[nodiscard]] Seconds age() const { return late_ + clock_.elapsed(); }
  /// Whether a token may have taken several events. Then counting them does not show a reply's end.
  [[nodiscard]] bool splits_tokens() const { return !(chunks_ <= transcript_.usage.output_tokens); }
  /// How long ago the last token came, once it is sure that no other will. The stream may still be open.
  [[nodiscard]] std::optional<Seconds> time_since_complete(bool counts_events) const;

 private:
  [[nodiscard]] std::string progress() const override;
  void parse_line(std::string_view line);
  void parse_event(std::string_view data);
  void record_chunk(const Chunk& chunk);

  std::int64_t max_tokens_;
  Seconds late_;
  Stopwatch clock_;
  Seconds arrived_{};                     ///< When the bytes in hand came.
  std::optional<Seconds> last_received_;  ///< When those before them had been dealt with.
  std::string line_;
  bool is_first_line_ = true;
  bool follows_return_ = false;
  std::string event_;
  std::int64_t events_ = 0;
  std::int64_t chunks_ = 0;  ///< Events with text.
  Transcript transcript_;
  bool has_finished_ = false;
  bool is_done_ = false;
};

}  // namespace commroof::serving
