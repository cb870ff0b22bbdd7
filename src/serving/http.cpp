#include "serving/http.hpp"

#include <curl/curl.h>
#include <sys/resource.h>

#include <array>
#include <csignal>
#include <map>
#include <utility>

#include "serving/socket_poller.hpp"
#include "util/environment.hpp"
#include "util/error.hpp"
#include "util/shared_library.hpp"

namespace commroof::serving {
namespace {

/// Loaded at run time: linked in, it would bring thirty libraries that a cluster's may not match.
struct Curl {
  decltype(&curl_easy_init) easy_init = nullptr;
  CURLcode (*easy_setopt)(CURL*, CURLoption, ...) = nullptr;
  CURLcode (*easy_getinfo)(CURL*, CURLINFO, ...) = nullptr;
  decltype(&curl_easy_strerror) easy_strerror = nullptr;
  decltype(&curl_easy_cleanup) easy_cleanup = nullptr;
  decltype(&curl_slist_append) slist_append = nullptr;
  decltype(&curl_slist_free_all) slist_free_all = nullptr;
  decltype(&curl_multi_init) multi_init = nullptr;
  decltype(&curl_multi_add_handle) multi_add_handle = nullptr;
  decltype(&curl_multi_remove_handle) multi_remove_handle = nullptr;
  CURLMcode (*multi_setopt)(CURLM*, CURLMoption, ...) = nullptr;
  decltype(&curl_multi_socket_action) multi_socket_action = nullptr;
  decltype(&curl_multi_info_read) multi_info_read = nullptr;
  decltype(&curl_multi_cleanup) multi_cleanup = nullptr;
};

std::optional<Curl> load_curl() {
  SharedLibrary library("libcurl.so.4");
  if (!library) library = SharedLibrary("libcurl-gnutls.so.4");
  Curl c;
  if (library && library.find("curl_easy_init", c.easy_init) &&
      library.find("curl_easy_setopt", c.easy_setopt) && library.find("curl_easy_getinfo", c.easy_getinfo) &&
      library.find("curl_easy_strerror", c.easy_strerror) &&
      library.find("curl_easy_cleanup", c.easy_cleanup) &&
      library.find("curl_slist_append", c.slist_append) &&
      library.find("curl_slist_free_all", c.slist_free_all) &&
      library.find("curl_multi_init", c.multi_init) &&
      library.find("curl_multi_add_handle", c.multi_add_handle) &&
      library.find("curl_multi_remove_handle", c.multi_remove_handle) &&
      library.find("curl_multi_setopt", c.multi_setopt) &&
      library.find("curl_multi_socket_action", c.multi_socket_action) &&
      library.find("curl_multi_info_read", c.multi_info_read) &&
      library.find("curl_multi_cleanup", c.multi_cleanup))
    return c;
  return std::nullopt;
}

const std::optional<Curl>& loaded_curl() {
  static const std::optional<Curl> kCurl = load_curl();
  return kCurl;
}

/// An HttpClient exists only if libcurl was loaded.
const Curl& curl() { return *loaded_curl(); }

struct CurlCleanup {
  void operator()(CURL* easy) const { curl().easy_cleanup(easy); }
  void operator()(curl_slist* list) const { curl().slist_free_all(list); }
};
struct MultiCleanup {
  void operator()(CURLM* multi) const { curl().multi_cleanup(multi); }
};

struct CurlTransfer {
  std::unique_ptr<CURL, CurlCleanup> easy;
  HttpReceiver* receiver = nullptr;
  std::array<char, CURL_ERROR_SIZE> error{};

  [[nodiscard]] long number(CURLINFO which) const {
    long value = 0;
    curl().easy_getinfo(easy.get(), which, &value);
    return value;
  }

  [[nodiscard]] int status() const { return static_cast<int>(number(CURLINFO_RESPONSE_CODE)); }

  [[nodiscard]] HttpOutcome outcome(std::optional<CURLcode> code) const {
    const bool was_sent = number(CURLINFO_REQUEST_SIZE) > 0;
    if (code == CURLE_OK) return {HttpOutcome::Kind::whole, status()};
    if (!code)
      return {was_sent ? HttpOutcome::Kind::abandoned : HttpOutcome::Kind::no_connection, status(),
              "no answer in time"};
    return {was_sent ? HttpOutcome::Kind::broken : HttpOutcome::Kind::no_connection, status(),
            error.front() != 0 ? error.data() : curl().easy_strerror(*code)};
  }
};

std::size_t on_body_bytes(char* bytes, std::size_t size, std::size_t count, void* target) noexcept {
  const CurlTransfer& transfer = *static_cast<CurlTransfer*>(target);
  transfer.receiver->receive(transfer.status(), {bytes, size * count});
  return size * count;
}

/// Every stream is a socket, and the usual soft limit is 1,024.
void allow_many_sockets() {
  if (rlimit limit{}; getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
  }
}

}  // namespace

// libcurl says which sockets to watch, so a step costs nothing for the streams that are silent.
struct HttpClient::State {
  SocketPoller poller;
  std::optional<Clock::time_point> timer;
  Stopwatch since_abort_check;
  std::unique_ptr<CURLM, MultiCleanup> multi{curl().multi_init()};
  std::unique_ptr<curl_slist, CurlCleanup> headers;
  std::map<CURL*, CurlTransfer> transfers;
  ClientEffort effort;
  unsigned reads = 0;

  static int on_socket(CURL* /*easy*/, curl_socket_t socket, int what, void* state, void* /*own*/) noexcept {
    static_cast<State*>(state)->poller.watch(socket, what == CURL_POLL_IN || what == CURL_POLL_INOUT,
                                             what == CURL_POLL_OUT || what == CURL_POLL_INOUT);
    return 0;
  }

  static int on_timer(CURLM* /*multi*/, long ms, void* state) noexcept {
    static_cast<State*>(state)->timer =
        ms < 0 ? std::nullopt : std::optional(Clock::now() + std::chrono::milliseconds(ms));
    return 0;
  }

  void act(curl_socket_t socket, int events) const {
    int running = 0;
    if (curl().multi_socket_action(multi.get(), socket, events, &running) != CURLM_OK)
      throw MeasurementError("libcurl cannot wait for the server.");
  }

  void run_due_timer() {
    if (!timer || *timer > Clock::now()) return;
    timer.reset();
    act(CURL_SOCKET_TIMEOUT, 0);
  }

  void serve(const SocketEvent& event) {
    // Looking costs a system call, so only some reads are timed.
    constexpr unsigned kReadsPerSample = 17;
    if (const auto age = event.can_read && ++reads % kReadsPerSample == 0 ? age_of_unread_bytes(event.socket)
                                                                          : std::nullopt)
      effort.delays_ms.push_back(1e3 * age->count());
    act(event.socket, (event.can_read ? CURL_CSELECT_IN : 0) | (event.can_write ? CURL_CSELECT_OUT : 0));
  }

  void end_aborted() {
    std::vector<CURL*> aborted;
    for (const auto& [easy, transfer] : transfers) {
      if (transfer.receiver->should_abort()) aborted.push_back(easy);
    }
    for (CURL* const easy : aborted) end(easy, std::nullopt);
    since_abort_check.restart();
  }

  void end(CURL* easy, std::optional<CURLcode> code) {
    const HttpOutcome outcome = transfers.at(easy).outcome(code);
    HttpReceiver* const receiver = transfers.at(easy).receiver;
    curl().multi_remove_handle(multi.get(), easy);
    transfers.erase(easy);
    receiver->end(outcome);
  }
};

HttpClient::HttpClient(const Strings& headers) {
  if (!loaded_curl())
    throw MeasurementError(
        "load needs libcurl.so.4, of version 7.28 or later. Install it (apt install libcurl4).");
  state_ = std::make_unique<State>();
  if (!state_->multi) throw MeasurementError("libcurl cannot start a request.");
  const auto set = [&](CURLMoption option, auto value) {
    curl().multi_setopt(state_->multi.get(), option, value);
  };
  set(CURLMOPT_SOCKETFUNCTION, State::on_socket);
  set(CURLMOPT_SOCKETDATA, state_.get());
  set(CURLMOPT_TIMERFUNCTION, State::on_timer);
  set(CURLMOPT_TIMERDATA, state_.get());
  allow_many_sockets();
  (void)std::signal(SIGPIPE, SIG_IGN);
  for (const std::string& header : headers)
    state_->headers.reset(curl().slist_append(state_->headers.release(), header.c_str()));
  // Otherwise a long prompt waits a round trip for "100 Continue".
  state_->headers.reset(curl().slist_append(state_->headers.release(), "Expect:"));
}

HttpClient::~HttpClient() { abandon_all(); }

void HttpClient::start(const std::string& url, const std::optional<std::string>& body,
                       HttpReceiver& receiver) {
  CURL* const easy = curl().easy_init();
  if (easy == nullptr) throw MeasurementError("libcurl cannot start a request.");
  CurlTransfer& transfer = state_->transfers[easy];
  transfer.easy.reset(easy);
  transfer.receiver = &receiver;
  const auto set = [&](CURLoption option, auto value) { curl().easy_setopt(easy, option, value); };
  set(CURLOPT_URL, url.c_str());
  set(CURLOPT_PROXY, "");
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_TCP_NODELAY, 1L);
  set(CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_1_1));
  set(CURLOPT_HTTPHEADER, state_->headers.get());
  set(CURLOPT_ERRORBUFFER, transfer.error.data());
  set(CURLOPT_WRITEFUNCTION, on_body_bytes);
  set(CURLOPT_WRITEDATA, &transfer);
  if (const auto authorities = environment_value("CURL_CA_BUNDLE")) set(CURLOPT_CAINFO, authorities->c_str());
  if (body) set(CURLOPT_COPYPOSTFIELDS, body->c_str());
  if (curl().multi_add_handle(state_->multi.get(), easy) != CURLM_OK)
    throw MeasurementError("libcurl cannot start a request.");
  state_->run_due_timer();
}

void HttpClient::step(Seconds max_wait) {
  constexpr Seconds kAbortCheckInterval{0.02};
  State& state = *state_;
  const auto end_finished = [&] {
    int left = 0;
    bool has_ended_one = false;
    while (const CURLMsg* const message = curl().multi_info_read(state.multi.get(), &left)) {
      state.end(message->easy_handle, message->data.result);
      has_ended_one = true;
    }
    return has_ended_one;
  };
  if (end_finished()) max_wait = Seconds::zero();
  if (state.timer) max_wait = std::min<Seconds>(max_wait, *state.timer - Clock::now());
  for (const SocketEvent& event : state.poller.wait(max_wait, state.effort.waited)) state.serve(event);
  state.run_due_timer();
  end_finished();
  if (state.since_abort_check.elapsed() >= kAbortCheckInterval) state.end_aborted();
}

ClientEffort HttpClient::take_effort() { return std::exchange(state_->effort, {}); }

void HttpClient::abandon_all() {
  for (const auto& [easy, transfer] : state_->transfers)
    curl().multi_remove_handle(state_->multi.get(), easy);
  state_->transfers.clear();
}

}  // namespace commroof::serving
