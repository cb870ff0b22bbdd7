#include "serving/http.hpp"

#include <curl/curl.h>
#include <sys/resource.h>

#include <array>
#include <csignal>
#include <map>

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
  decltype(&curl_multi_perform) multi_perform = nullptr;
  decltype(&curl_multi_wait) multi_wait = nullptr;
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
      library.find("curl_multi_perform", c.multi_perform) && library.find("curl_multi_wait", c.multi_wait) &&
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

struct HttpClient::State {
  std::unique_ptr<CURLM, MultiCleanup> multi{curl().multi_init()};
  std::unique_ptr<curl_slist, CurlCleanup> headers;
  std::map<CURL*, CurlTransfer> transfers;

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
  if (easy == nullptr || !state_->multi) throw MeasurementError("libcurl cannot start a request.");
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
}

void HttpClient::step(std::chrono::milliseconds max_wait) {
  CURLM* const multi = state_->multi.get();
  int count = 0;
  if (curl().multi_wait(multi, nullptr, 0, static_cast<int>(max_wait.count()), nullptr) != CURLM_OK ||
      curl().multi_perform(multi, &count) != CURLM_OK)
    throw MeasurementError("libcurl cannot wait for the server.");
  while (const CURLMsg* const message = curl().multi_info_read(multi, &count))
    state_->end(message->easy_handle, message->data.result);
  std::vector<CURL*> given_up;
  for (const auto& [easy, transfer] : state_->transfers) {
    if (transfer.receiver->should_abort()) given_up.push_back(easy);
  }
  for (CURL* const easy : given_up) state_->end(easy, std::nullopt);
}

void HttpClient::abandon_all() {
  for (const auto& [easy, transfer] : state_->transfers)
    curl().multi_remove_handle(state_->multi.get(), easy);
  state_->transfers.clear();
}

}  // namespace commroof::serving
