#include "serving/closed_loop.hpp"

#include <list>

namespace commroof::serving {
namespace {

struct OpenStream {
  OpenStream(const ClosedLoopPlan& load, Seconds now) : reply(load.timeout, load.output_tokens), sent(now) {}

  StreamedReply reply;
  Seconds sent;
  bool holds_slot = true;
  std::optional<Seconds> replaced;
};

class ClosedLoop {
 public:
  ClosedLoop(HttpClient& client, const ClosedLoopPlan& load)
      : client_(client), load_(load), unsent_(load.requests), free_slots_(load.concurrency) {
    // Made before the clock starts, so that the first requests go out together.
    for (int i = 0; i < load.concurrency; ++i) bodies_.push_back(load.next_body());
  }

  std::optional<ReplyStats> run() {
    clock_.restart();
    for (bool is_closing = false; unsent_ > 0 || !open_.empty(); is_closing = free_finished_slots()) {
      for (; unsent_ > 0 && free_slots_ > 0; --unsent_, --free_slots_) send();
      is_closing ? client_.step(std::chrono::milliseconds(1)) : client_.step();
      if (load_.is_interrupted()) {
        client_.abandon_all();
        return std::nullopt;
      }
    }
    return replies_;
  }

 private:
  void send() {
    if (bodies_.empty()) bodies_.push_back(load_.next_body());
    client_.start(load_.url, bodies_.back(), open_.emplace_back(load_, clock_.elapsed()).reply);
    bodies_.pop_back();
  }

  /// Returns whether a stream is about to give up its slot.
  bool free_finished_slots() {
    // Most streams close within this time. Waiting for that spares a connection, and stays within a server's
    // limit on open requests.
    constexpr Seconds kTimeToClose{5e-3};
    bool is_closing = false;
    for (OpenStream& stream : open_) {
      if (!stream.holds_slot) continue;
      const auto complete_for = stream.reply.time_since_complete(load_.counts_events);
      if (stream.reply.has_ended() || complete_for > kTimeToClose) {
        stream.holds_slot = false;
        if (++free_slots_ <= unsent_) stream.replaced = clock_.elapsed();
      } else if (complete_for) {
        is_closing = true;
      }
    }
    open_.remove_if([&](const OpenStream& stream) {
      if (stream.reply.has_ended()) replies_.add(stream.reply, stream.sent, stream.replaced);
      return stream.reply.has_ended();
    });
    return is_closing;
  }

  HttpClient& client_;
  const ClosedLoopPlan& load_;
  int unsent_;
  int free_slots_;
  Strings bodies_;
  std::list<OpenStream> open_;
  Stopwatch clock_;
  ReplyStats replies_;
};

}  // namespace

std::optional<ReplyStats> run_closed_loop(HttpClient& client, const ClosedLoopPlan& load) {
  return ClosedLoop(client, load).run();
}

}  // namespace commroof::serving
