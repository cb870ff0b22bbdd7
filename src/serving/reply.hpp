#pragma once

#include "core/serving.hpp"
#include "serving/http.hpp"
#include "serving/protocol.hpp"

namespace commroof::serving {

/// A reply that is read whole, up to a limit.
class PlainReply : public Receiver {
 public:
  explicit PlainReply(Seconds patience) : patience_(patience) {}

  void take(int status, std::string_view bytes) override;
  [[nodiscard]] bool gives_up() const override;
  void end(const Ending& ending) override;

  [[nodiscard]] bool has_ended() const { return has_ended_; }
  [[nodiscard]] const std::optional<RequestFault>& fault() const { return fault_; }
  [[nodiscard]] const std::string& body() const { return body_; }

 protected:
  /// Only the first counts.
  void fail(RequestFault::Kind kind, std::string what);
  void note_progress() { silence_.restart(); }
  /// How far the reply had come, for a fault's explanation.
  [[nodiscard]] virtual std::string progress() const { return "before the reply was whole"; }

 private:
  Seconds patience_;
  Stopwatch silence_;
  std::string body_;
  std::optional<RequestFault> fault_;
  bool has_ended_ = false;
};

/// One streamed completion, timed from its construction.
class StreamedReply final : public PlainReply {
 public:
  StreamedReply(Seconds patience, int most_tokens) : PlainReply(patience), most_tokens_(most_tokens) {}

  void take(int status, std::string_view bytes) override;
  void end(const Ending& ending) override;

  /// By the server's own count.
  [[nodiscard]] const Usage& usage() const { return usage_; }
  [[nodiscard]] Seconds latency() const { return last_token_; }
  [[nodiscard]] std::optional<Seconds> time_to_first_token() const { return first_token_; }
  /// After the first.
  [[nodiscard]] std::optional<Seconds> time_per_token() const;

 private:
  [[nodiscard]] std::string progress() const override;
  void take_line(std::string_view line);
  void take_event(std::string_view data);

  std::int64_t most_tokens_;
  Stopwatch clock_;
  std::string line_;
  bool follows_return_ = false;
  std::string event_;
  std::int64_t events_ = 0;
  std::int64_t chunks_ = 0;
  std::optional<Seconds> first_token_;
  Seconds last_token_{};
  Usage usage_;
  bool has_finished_ = false;
  bool is_done_ = false;
};

}  // namespace commroof::serving
