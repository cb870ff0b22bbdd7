#include "serving/load.hpp"

#include <algorithm>
#include <ctime>

#include "serving/closed_loop.hpp"
#include "serving/notes.hpp"
#include "serving/prompts.hpp"
#include "serving/safe_quote.hpp"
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

/// The most frequent kind of fault decides.
Failure::Kind failure_kind_of(const ServingPoint& point) {
  const RequestFault::Kind usual = std::ranges::max(point.faults, {}, &RequestFault::count).kind;
  if (usual == RequestFault::Kind::stalled) return Failure::Kind::hung;
  const bool is_gone = usual == RequestFault::Kind::no_connection || usual == RequestFault::Kind::cut_stream;
  return is_gone ? Failure::Kind::crashed : Failure::Kind::other;
}

class LoadRunner {
 public:
  LoadRunner(const LoadPlan& plan, const LoadHooks& hooks, Result& result)
      : plan_(plan),
        hooks_(hooks),
        result_(result),
        client_(headers_for(plan)),
        prompts_(plan.input_tokens),
        request_{"", plan.endpoint.is_chat, plan.output_tokens, plan.ignores_eos} {}

  void run() {
    request_.model = plan_.model ? *plan_.model : first_model();
    calibrate_prompt_length();
    // A short key, such as "x", is a placeholder that any name may hold.
    const bool holds_key =
        plan_.api_key && plan_.api_key->size() > 5 && contains(request_.model, *plan_.api_key);
    result_.serving.push_back({.model = safe_quote(request_.model, holds_key ? plan_.api_key : std::nullopt),
                               .url = plan_.endpoint.completions()});
    hooks_.on_ready();
    sweep("warming up", 1, false);
    // Whole sweeps are repeated, so that drift in the server spreads over all levels alike.
    for (int repeat = 1; repeat <= plan_.repeats && !hooks_.is_interrupted(); ++repeat)
      sweep(fmt::format("repeat {} of {}", repeat, plan_.repeats), plan_.requests_per_stream, true);
    if (hooks_.is_interrupted())
      result_.failures.push_back({Failure::Kind::interrupted, "it was interrupted."});
  }

 private:
  [[noreturn]] void give_up(const std::string& url, const RequestFault& fault,
                            const std::string& advice) const {
    throw MeasurementError(fmt::format("{}: {}. {}", url, safe_quote(fault.example, plan_.api_key), advice));
  }

  void stop_if_interrupted() const {
    if (hooks_.is_interrupted()) throw MeasurementError("it was interrupted before the server answered.");
  }

  std::string first_model() {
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
      add_note(
          result_,
          {NoteId::first_model,
           fmt::format("The server lists {} models, and the first was measured. Choose another with --model.",
                       models.size())});
    }
    return models.front();
  }

  /// Sends a single request, and throws if it fails.
  ServingPoint probe() {
    auto replies = measure(1, 1);
    stop_if_interrupted();
    if (std::ranges::any_of(replies->point(1).faults, is_bad_request) && request_.counts_in_every_event) {
      request_.counts_in_every_event = false;
      replies = measure(1, 1);
      stop_if_interrupted();
    }
    const ServingPoint point = replies->point(1);
    if (!point.faults.empty())
      give_up(plan_.endpoint.completions(), point.faults.front(), advice_on(point.faults.front(), plan_));
    counts_events_ = !replies->has_split_tokens();
    return point;
  }

  /// Only the server knows its tokenizer. Its first answers also show whether it works at all.
  void calibrate_prompt_length() {
    constexpr int kMaxTries = 3;
    for (int tries = 0; tries < kMaxTries; ++tries) {
      const auto counted = probe().input_tokens;
      if (!counted || std::abs((static_cast<double>(*counted) / plan_.input_tokens) - 1) < 0.02) return;
      prompts_.correct(static_cast<int>(*counted));
    }
  }

  /// Nothing if it was interrupted.
  std::optional<ReplyStats> measure(int concurrency, int requests) {
    return run_closed_loop(client_, {.url = plan_.endpoint.completions(),
                                     .next_body = [&] { return request_body(request_, prompts_.next()); },
                                     .concurrency = concurrency,
                                     .requests = requests,
                                     .output_tokens = plan_.output_tokens,
                                     .timeout = Seconds(plan_.timeout_s),
                                     .counts_events = counts_events_,
                                     .is_interrupted = hooks_.is_interrupted});
  }

  void sweep(const std::string& stage, int requests_per_stream, bool counts) {
    const double rounds = static_cast<double>(plan_.levels.size()) *
                          (1 + plan_.repeats * static_cast<double>(plan_.requests_per_stream));
    for (const int level : plan_.levels) {
      hooks_.on_progress(stage, level, rounds_done_ / rounds);
      rounds_done_ += requests_per_stream;
      if (dead_level_ && level >= *dead_level_) continue;
      const std::clock_t cpu_before = std::clock();
      const auto replies = measure(level, level * requests_per_stream);
      if (!replies) return;
      const Seconds cpu(static_cast<double>(std::clock() - cpu_before) / CLOCKS_PER_SEC);
      ServingPoint point = replies->point(level);
      for (RequestFault& fault : point.faults) fault.example = safe_quote(fault.example, plan_.api_key);
      add_first_of_each(notes_on_faults(point, plan_));
      // One request of the warm-up is too little to give up on.
      const bool is_dead = point.ok == 0 && (counts || level > 1);
      if (is_dead) {
        give_up_level(point);
      } else if (counts) {
        add_first_of_each(notes_on_figures(*replies, point, plan_, cpu));
      } else if (point.failed > 0) {
        add_note(result_, {NoteId::warm_up_failures,
                           fmt::format("While warming up at a concurrency of {}, {} failed: {}.", level,
                                       counted(static_cast<std::uint64_t>(*point.failed), "request"),
                                       point.faults.front().example)});
      }
      if (!counts && !is_dead) continue;
      result_.serving.back().points.push_back(point);
      hooks_.on_point();
    }
  }

  void give_up_level(const ServingPoint& point) {
    dead_level_ = point.concurrency;
    // This replaces what was said of a higher level.
    result_.failures = {
        {failure_kind_of(point), fmt::format("every request failed at a concurrency of {}, so neither that "
                                             "concurrency nor any higher one was measured.",
                                             *dead_level_)}};
  }

  void add_first_of_each(const std::vector<Note>& notes) {
    for (const Note& note : notes) {
      if (std::ranges::find(result_.notes, note.id, &Note::id) == result_.notes.end())
        result_.notes.push_back(note);
    }
  }

  const LoadPlan& plan_;
  const LoadHooks& hooks_;
  Result& result_;
  HttpClient client_;
  Prompts prompts_;
  CompletionRequest request_;
  bool counts_events_ = false;
  double rounds_done_ = 0;
  std::optional<int> dead_level_;
};

}  // namespace

void run_load(const LoadPlan& plan, const LoadHooks& hooks, Result& result) {
  LoadRunner(plan, hooks, result).run();
}

}  // namespace commroof::serving
