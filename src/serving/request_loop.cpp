#include "serving/request_loop.hpp"

#include <algorithm>
#include <list>
#include <utility>

namespace commroof::serving {
namespace {

class OpenStream;
using Streams = std::list<OpenStream>;

/// A request in flight. It reports itself once its reply is whole, so that the loop need not look at the
/// others.
class OpenStream final : public HttpReceiver {
 public:
  OpenStream(const Measurement& plan, int max_tokens, Seconds late, std::vector<OpenStream*>& closing)
      : reply(plan.timeout, max_tokens, late), counts_events_(plan.counts_events), closing_(closing) {}

  void receive(int status, std::string_view bytes) override {
    reply.receive(status, bytes);
    if (reply.time_since_complete(counts_events_)) report();
  }
  [[nodiscard]] bool should_abort() const override { return reply.should_abort(); }
  void end(const HttpOutcome& outcome) override {
    reply.end(outcome);
    report();
  }

  StreamedReply reply;
  Streams::iterator place{};
  Seconds sent{};
  bool is_counted = true;
  bool holds_slot = true;
  std::optional<Seconds> replaced{};

 private:
  void report() {
    if (!std::exchange(is_reported_, true)) closing_.push_back(this);
  }

  bool counts_events_;
  bool is_reported_ = false;
  std::vector<OpenStream*>& closing_;
};

class RequestLoop {
 public:
  RequestLoop(HttpClient& client, const Measurement& plan)
      : client_(client),
        plan_(plan),
        free_slots_(plan.concurrency.value_or(kMaxOpenRequests)),
        replies_(plan.targets) {}

  std::optional<ReplyStats> run() {
    // A step between a few sends keeps the first tokens from waiting for the last request of a burst.
    constexpr int kMaxSendsInStep = 8;
    while (counted_ < plan_.requests || !open_.empty()) {
      for (int sends = 0; sends < kMaxSendsInStep && time_until_next_send() <= Seconds::zero(); ++sends)
        send();
      client_.step(std::min(time_until_next_send(), is_closing_ ? Seconds(1e-3) : kLongestWait));
      if (!plan_.should_continue()) {
        client_.abandon_all();
        return std::nullopt;
      }
      free_finished_slots();
    }
    return replies_;
  }

 private:
  static constexpr Seconds kLongestWait{0.02};

  [[nodiscard]] bool wants_more() const {
    return counted_ < plan_.requests || (plan_.is_staggered && counted_in_slots_ > 0);
  }

  [[nodiscard]] Seconds time_until_next_send() const {
    if (free_slots_ == 0 || !wants_more()) return kLongestWait;
    return plan_.concurrency ? Seconds::zero()
                             : plan_.due.at(static_cast<std::size_t>(counted_)) - clock_.elapsed();
  }

  void send() {
    Prompt prompt = plan_.next_prompt();
    const bool is_opening = plan_.is_staggered && openings_ < plan_.concurrency;
    // Each stream's first reply is of another length, so their later requests start at different times.
    if (is_opening)
      prompt.output_tokens = std::max(
          static_cast<int>(std::int64_t{prompt.output_tokens.value()} * ++openings_ / *plan_.concurrency), 1);
    const std::string body = request_body(plan_.request, prompt);
    const Seconds now = clock_.elapsed();
    const Seconds due = plan_.concurrency ? now : plan_.due.at(static_cast<std::size_t>(counted_));
    OpenStream& stream = open_.emplace_back(plan_, prompt.output_tokens.value(), now - due, closing_);
    stream.place = std::prev(open_.end());
    stream.sent = due;
    stream.is_counted = !is_opening && counted_ < plan_.requests;
    counted_ += stream.is_counted ? 1 : 0;
    counted_in_slots_ += stream.is_counted ? 1 : 0;
    --free_slots_;
    client_.start(plan_.url, body, stream);
  }

  void free_slot_of(OpenStream& stream) {
    stream.holds_slot = false;
    counted_in_slots_ -= stream.is_counted ? 1 : 0;
    if (++free_slots_ <= plan_.requests - counted_ && plan_.concurrency) stream.replaced = clock_.elapsed();
  }

  void free_finished_slots() {
    // Most streams close within this time. Waiting for that spares a connection, and stays within a server's
    // limit on open requests.
    constexpr Seconds kTimeToClose{5e-3};
    is_closing_ = false;
    std::erase_if(closing_, [&](OpenStream* stream) {
      const bool has_ended = stream->reply.has_ended();
      if (stream->holds_slot &&
          (has_ended || stream->reply.time_since_complete(plan_.counts_events) > kTimeToClose))
        free_slot_of(*stream);
      is_closing_ = is_closing_ || stream->holds_slot;
      if (!has_ended) return false;
      // A failure counts wherever it happens, since it changes the load.
      if (stream->is_counted || stream->reply.fault())
        replies_.add(stream->reply, stream->sent, stream->replaced);
      open_.erase(stream->place);
      return true;
    });
  }

  HttpClient& client_;
  const Measurement& plan_;
  int free_slots_;
  int counted_ = 0;  ///< These have been sent.
  int counted_in_slots_ = 0;
  int openings_ = 0;
  bool is_closing_ = false;
  Streams open_;
  std::vector<OpenStream*> closing_;
  Stopwatch clock_;
  ReplyStats replies_;
};

}  // namespace

std::optional<ReplyStats> run_measurement(HttpClient& client, const Measurement& measurement) {
  return RequestLoop(client, measurement).run();
}

}  // namespace commroof::serving
