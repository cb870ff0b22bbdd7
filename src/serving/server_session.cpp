#include "serving/server_session.hpp"

#include <algorithm>
#include <cmath>

#include "serving/notes.hpp"
#include "serving/safe_quote.hpp"
#include "stats/quantiles.hpp"
#include "util/error.hpp"

namespace commroof::serving {
namespace {

Strings headers_for(const LoadPlan& plan) {
  Strings headers{"Content-Type: application/json", fmt::format("User-Agent: {}", product_version())};
  if (plan.api_key) headers.push_back("Authorization: Bearer " + *plan.api_key);
  return headers;
}

bool is_bad_request(const RequestFault& fault) { return fault.status == 400 || fault.status == 422; }

std::string advice_on(const RequestFault& fault, const LoadPlan& plan) {
  if (fault.status == 401 || fault.status == 403)
    return plan.api_key ? "The server rejects the key." : "Put the server's key into OPENAI_API_KEY.";
  if (fault.status == 404 || fault.status == 405)
    return "Check the URL's path and --model. If the server has only a chat endpoint, pass --chat.";
  if (is_bad_request(fault)) {
    return fmt::format(
        "Check that the prompt and the output fit the model's context.{}",
        plan.ignores_eos ? " If the server does not support ignore_eos, pass --stop-at-eos." : "");
  }
  if (fault.status >= 300 && fault.status < 400)
    return "commroof does not follow redirects. Give the final URL.";
  if (may_be_due_to_ignore_eos(fault, plan)) return fmt::format("See the server's log. {}", kIgnoreEosAdvice);
  return std::string(remedy_for(fault.kind));
}

/// Servers quote the request that they refuse, and a user's prompts may be private.
std::string storable_example(const RequestFault& fault, const LoadPlan& plan) {
  using Kind = RequestFault::Kind;
  const bool has_servers_words =
      fault.kind == Kind::http_error || fault.kind == Kind::server_error || fault.kind == Kind::bad_reply;
  if (plan.traffic.prompts.empty() || !has_servers_words) return safe_quote(fault.example, plan.api_key);
  return fmt::format("{}the server's words are left out, since they may quote a prompt",
                     fault.status ? fmt::format("HTTP {}; ", *fault.status) : "");
}

void add_effort(ServingPoint& point, const ClientEffort& effort, Seconds elapsed) {
  constexpr std::size_t kMinSamples = 10;
  point.client_busy = std::max(1 - (effort.waited / elapsed), 0.0);
  if (effort.delays_ms.size() >= kMinSamples) point.client_delay_ms = stats::median(effort.delays_ms);
}

}  // namespace

ServerSession::ServerSession(const LoadPlan& plan, std::function<bool()> is_interrupted)
    : plan_(plan),
      is_interrupted_(std::move(is_interrupted)),
      client_(headers_for(plan)),
      metrics_(client_, plan.endpoint.metrics()),
      traffic_(plan.traffic),
      request_{"", plan.endpoint.is_chat, plan.ignores_eos} {}

std::string ServerSession::open(std::vector<Note>& notes) {
  request_.model = plan_.model ? *plan_.model : first_model(notes);
  calibrate_prompt_length();
  // A short key, such as "x", is a placeholder that any name may hold.
  const bool holds_key =
      plan_.api_key && plan_.api_key->size() > 5 && contains(request_.model, *plan_.api_key);
  return safe_quote(request_.model, holds_key ? plan_.api_key : std::nullopt);
}

void ServerSession::give_up(const std::string& url, const RequestFault& fault,
                            const std::string& advice) const {
  throw MeasurementError(fmt::format("{}: {}. {}", url, safe_quote(fault.example, plan_.api_key), advice));
}

void ServerSession::stop_if_interrupted() const {
  if (is_interrupted_()) throw MeasurementError("it was interrupted before the server answered.");
}

std::string ServerSession::first_model(std::vector<Note>& notes) {
  const std::string url = plan_.endpoint.models();
  PlainReply reply{Seconds(plan_.timeout_s)};
  client_.start(url, std::nullopt, reply);
  while (!reply.has_ended()) {
    stop_if_interrupted();
    client_.step();
  }
  const char* const name_one = "Check the URL, or name the model with --model.";
  if (const auto& fault = reply.fault())
    give_up(url, *fault, fault->status == 404 ? name_one : advice_on(*fault, plan_));
  const Strings models = parse_model_list(reply.body());
  if (models.empty()) give_up(url, {.example = "the reply lists no model"}, name_one);
  if (models.size() > 1) {
    notes.emplace_back(
        NoteId::first_model,
        fmt::format("The server lists {} models, and the first was measured. Choose another with --model.",
                    models.size()));
  }
  return models.front();
}

Measurement ServerSession::measurement_of(int requests) {
  return {.url = plan_.endpoint.completions(),
          .request = request_,
          .next_prompt = [this] { return traffic_.next(); },
          .requests = requests,
          .concurrency = 1,
          .targets = plan_.targets,
          .timeout = Seconds(plan_.timeout_s),
          .counts_events = counts_events_,
          .should_continue = [this] { return !is_interrupted_(); }};
}

std::optional<ReplyStats> ServerSession::send_one(const Prompt& prompt) {
  Measurement one = measurement_of(1);
  one.next_prompt = [&] { return prompt; };
  return run_measurement(client_, one);
}

/// Sends a single request of the mean length, and throws if it fails.
ServingPoint ServerSession::probe() {
  traffic_.begin(1);
  const Prompt prompt = traffic_.next();
  auto replies = send_one(prompt);
  stop_if_interrupted();
  if (std::ranges::any_of(replies->point(1).faults, is_bad_request) && request_.counts_in_every_event) {
    request_.counts_in_every_event = false;
    replies = send_one(prompt);
    stop_if_interrupted();
  }
  const ServingPoint point = replies->point(1);
  if (!point.faults.empty())
    give_up(plan_.endpoint.completions(), point.faults.front(), advice_on(point.faults.front(), plan_));
  counts_events_ = !replies->has_split_tokens();
  return point;
}

/// Only the server knows its tokenizer. Its first answers also show whether it works at all.
void ServerSession::calibrate_prompt_length() {
  constexpr int kMaxTries = 3;
  const double wanted = plan_.traffic.input_tokens.mean();
  for (int tries = 0; tries < kMaxTries; ++tries) {
    const auto counted = probe().input_tokens;
    if (!counted || !plan_.traffic.prompts.empty() ||
        std::abs((static_cast<double>(*counted) / wanted) - 1) < 0.02)
      return;
    traffic_.correct(wanted, static_cast<double>(*counted));
  }
}

std::optional<MeasuredLevel> ServerSession::measure(const Level& level, bool is_trial) {
  const Seconds duration = plan_.duration / (is_trial ? 4 : 1);
  const int requests = level.rate ? std::max(static_cast<int>(std::lround(*level.rate * duration.count())), 1)
                                  : level.concurrency.value() * (is_trial ? 1 : plan_.requests_per_stream);
  traffic_.begin(requests);
  Measurement measurement = measurement_of(requests);
  measurement.concurrency = level.concurrency;
  if (level.rate) measurement.due = traffic_.arrivals(requests, duration);
  measurement.is_staggered = plan_.is_staggered && level.concurrency > 1;
  measurement.should_continue = [this] {
    metrics_.poll();
    return !is_interrupted_();
  };
  metrics_.begin();
  client_.take_effort();
  const Stopwatch clock;
  auto replies = run_measurement(client_, measurement);
  if (!replies) return std::nullopt;
  const Seconds elapsed = clock.elapsed();
  ServingPoint point = replies->point(level.concurrency, measurement.is_staggered);
  point.request_rate = level.rate;
  if (!plan_.traffic.prompts.empty() || !plan_.ignores_eos) point.has_free_lengths = true;
  for (RequestFault& fault : point.faults) fault.example = storable_example(fault, plan_);
  add_effort(point, client_.take_effort(), elapsed);
  metrics_.end(point);
  return MeasuredLevel{std::move(*replies), std::move(point)};
}

std::optional<double> ServerSession::time_prefill_ms() {
  constexpr int kTries = 5;
  std::array<std::vector<double>, 2> first_ms;
  traffic_.begin(1);
  for (int i = 0; i < 2 * kTries; ++i) {
    Prompt prompt = i % 2 == 0 ? traffic_.next() : traffic_.tiny();
    // Some replies open with a few tokens that have no text.
    prompt.output_tokens = std::min(plan_.traffic.output_tokens.low, 8);
    const auto replies = send_one(prompt);
    const auto ms = replies ? replies->first_arrivals().p50_ms : std::nullopt;
    if (!ms) return std::nullopt;
    first_ms.at(static_cast<std::size_t>(i % 2)).push_back(*ms);
  }
  return std::max(stats::median(first_ms[0]) - stats::median(first_ms[1]), 0.0);
}

}  // namespace commroof::serving
