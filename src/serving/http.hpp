#pragma once

#include <memory>
#include <optional>

#include "util/clock.hpp"
#include "util/text.hpp"

namespace commroof::serving {

/// How a transfer ended, below the level of what was said in it.
struct HttpOutcome {
  enum class Kind : std::uint8_t { whole, no_connection, broken, abandoned };
  Kind kind;
  int status;  ///< 0 without an answer.
  std::string detail{};
};

class HttpReceiver {
 public:
  HttpReceiver() = default;
  HttpReceiver(const HttpReceiver&) = delete;
  HttpReceiver& operator=(const HttpReceiver&) = delete;
  virtual ~HttpReceiver() = default;

  virtual void receive(int status, std::string_view bytes) = 0;
  /// Asked every few milliseconds. True abandons the transfer.
  [[nodiscard]] virtual bool should_abort() const = 0;
  virtual void end(const HttpOutcome& outcome) = 0;
};

/// How well the client kept up with the server.
struct ClientEffort {
  Seconds waited{};
  /// For a sample of the reads, how long their bytes had been in the kernel.
  std::vector<double> delays_ms{};
};

/// Many HTTP/1.1 transfers at once on one thread, through the system's libcurl. It uses no proxy and follows
/// no redirect, so that the times and the key are the named server's alone.
class HttpClient {
 public:
  /// Throws MeasurementError without a libcurl.
  explicit HttpClient(const Strings& headers);
  HttpClient(const HttpClient&) = delete;
  HttpClient& operator=(const HttpClient&) = delete;
  ~HttpClient();

  /// A POST, or without a body a GET. The receiver must live until it has ended, or until `abandon_all`.
  void start(const std::string& url, const std::optional<std::string>& body, HttpReceiver& receiver);
  /// Waits for something to come, and hands it on.
  void step(Seconds max_wait = std::chrono::milliseconds(20));
  /// Gives what was counted since the last call.
  ClientEffort take_effort();
  /// Tells no receiver.
  void abandon_all();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace commroof::serving
