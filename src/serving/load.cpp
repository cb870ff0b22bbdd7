#include "serving/load.hpp"

#include <algorithm>
#include <ctime>
#include <list>
#include <utility>

#include "core/error.hpp"
#include "core/units.hpp"
#include "serving/prompts.hpp"
#include "serving/tally.hpp"

namespace commroof::serving {
namespace {

Strings headers_for(const LoadPlan& plan) {
  Strings headers{"Content-Type: application/json", textf("User-Agent: {}", product_version())};
  if (plan.api_key) headers.push_back("Authorization: Bearer " + *plan.api_key);
  return headers;
}

std::string advice_on(const RequestFault& fault, const LoadPlan& plan) {
  const auto is_status = [&](std::string_view status) {
    return fault.example.starts_with(textf("HTTP {}", status));
  };
  if (is_status("401") || is_status("403"))
    return plan.api_key ? "The server does not take the key." : "Put the server's key into OPENAI_API_KEY.";
  if (is_status("404") || is_status("405"))
    return "Check the path and --model; a server with chat alone needs --chat.";
  if (is_status("400") || is_status("422"))
    return "Prompt and output must fit its context, and a server that does not know ignore_eos needs "
           "--stop-at-eos.";
  if (is_status("3")) return "commroof follows no redirect: give the final URL.";
  return std::string(remedy_for(fault.kind));
}

class LoadRunner {
 public:
  LoadRunner(const LoadPlan& plan, const LoadHooks& hooks, Result& result)
      : plan_(plan),
        hooks_(hooks),
        result_(result),
        client_(headers_for(plan)),
        prompts_(plan.input_tokens),
        ask_{"", plan.endpoint.is_chat, plan.output_tokens, plan.ignores_eos} {}

  void run() {
    ask_.model = plan_.model ? *plan_.model : first_model();
    settle_prompt_length();
    result_.serving.push_back({.model = hide_key(ask_.model), .url = plan_.endpoint.completions()});
    hooks_.on_ready();
    sweep("warming up", 1, false);
    // Whole sweeps are repeated, so that drift in the server spreads over all levels alike.
    for (int repeat = 1; repeat <= plan_.repeats && !hooks_.is_interrupted(); ++repeat)
      sweep(textf("repeat {} of {}", repeat, plan_.repeats), plan_.requests_per_stream, true);
    if (hooks_.is_interrupted())
      result_.failures.push_back({Failure::Kind::interrupted, "it was interrupted."});
  }

 private:
  /// Servers quote a wrong key back.
  [[nodiscard]] std::string hide_key(std::string text) const {
    constexpr std::size_t kLongestQuote = 200;
    for (std::size_t at = 0; plan_.api_key && (at = text.find(*plan_.api_key, at)) != std::string::npos;
         at += 3)
      text.replace(at, plan_.api_key->size(), "...");
    text = printable(text.substr(0, kLongestQuote));
    return text.ends_with('.') && !text.ends_with("...") ? text.substr(0, text.size() - 1) : text;
  }

  [[noreturn]] void give_up(const std::string& url, const RequestFault& fault,
                            const std::string& advice) const {
    throw MeasurementError(textf("{}: {}. {}", url, hide_key(fault.example), advice));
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
      give_up(url, *fault, fault->example.starts_with("HTTP 404") ? name_one : advice_on(*fault, plan_));
    const Strings models = parse_model_list(reply.body());
    if (models.empty()) give_up(url, {.example = "the reply lists no model"}, name_one);
    if (models.size() > 1) {
      add_note(result_,
               {"first-model",
                textf("The server lists {} models, and the first was measured. --model names another.",
                      models.size())});
    }
    return models.front();
  }

  /// Only the server knows its tokenizer. Its first answers also show whether it works at all.
  void settle_prompt_length() {
    constexpr int kMostTries = 3;
    for (int tries = 0; tries < kMostTries; ++tries) {
      const auto point = measure(1, 1);
      stop_if_interrupted();
      if (!point->faults.empty())
        give_up(plan_.endpoint.completions(), point->faults.front(), advice_on(point->faults.front(), plan_));
      if (!point->input_tokens ||
          std::abs((static_cast<double>(*point->input_tokens) / plan_.input_tokens) - 1) < 0.02)
        return;
      prompts_.correct(static_cast<int>(*point->input_tokens));
    }
  }

  /// Nothing if it was interrupted.
  std::optional<ServingPoint> measure(int concurrency, int requests) {
    Strings bodies(static_cast<std::size_t>(concurrency));
    for (std::string& body : bodies) body = request_body(ask_, prompts_.next());
    Tally tally;
    std::list<StreamedReply> open;
    const Stopwatch clock;
    for (int left = requests; left > 0 || !open.empty();) {
      for (; left > 0 && std::cmp_less(open.size(), concurrency); --left) {
        if (bodies.empty()) bodies.push_back(request_body(ask_, prompts_.next()));
        client_.start(plan_.endpoint.completions(), bodies.back(),
                      open.emplace_back(Seconds(plan_.timeout_s), plan_.output_tokens));
        bodies.pop_back();
      }
      client_.step();
      open.remove_if([&](const StreamedReply& reply) {
        if (reply.has_ended()) tally.add(reply, clock.elapsed());
        return reply.has_ended();
      });
      if (hooks_.is_interrupted()) {
        client_.abandon_all();
        return std::nullopt;
      }
    }
    ServingPoint point = tally.point(concurrency);
    for (RequestFault& fault : point.faults) fault.example = hide_key(fault.example);
    return point;
  }

  void sweep(const std::string& stage, int requests_per_stream, bool counts) {
    const double rounds = static_cast<double>(plan_.levels.size()) *
                          (1 + plan_.repeats * static_cast<double>(plan_.requests_per_stream));
    for (const int level : plan_.levels) {
      hooks_.on_progress(stage, level, rounds_done_ / rounds);
      rounds_done_ += requests_per_stream;
      if (dead_level_ && level >= *dead_level_) continue;
      const std::clock_t cpu_before = std::clock();
      const auto point = measure(level, level * requests_per_stream);
      if (!point) return;
      if (point->ok == 0) {
        dead_level_ = level;
        result_.failures.clear();  // What was said of a higher level.
        result_.failures.push_back(
            {.message = textf(
                 "every request failed at a concurrency of {}, so that and higher levels were given up.",
                 level)});
      } else if (counts) {
        note_conditions(*point, static_cast<double>(std::clock() - cpu_before) / CLOCKS_PER_SEC);
      } else if (point->failed > 0) {
        add_note(result_,
                 {"warm-up-failures", textf("While warming up at a concurrency of {}, {} failed: {}.", level,
                                            counted(static_cast<std::uint64_t>(*point->failed), "request"),
                                            point->faults.front().example)});
      }
      if (!counts && point->ok > 0) continue;
      result_.serving.back().points.push_back(*point);
      hooks_.on_point();
    }
  }

  void note_conditions(const ServingPoint& point, double cpu_s) {
    const auto note = [&](const char* id, std::string text) {
      if (std::ranges::find(result_.notes, id, &Note::id) == result_.notes.end())
        result_.notes.push_back({id, std::move(text)});
    };
    if (!point.output_tokens) {
      note("no-token-counts",
           "The server sent no token counts, so tokens per second and time per token are unknown: a "
           "chunk of a stream is not always one token.");
    } else if (const double each = static_cast<double>(*point.output_tokens) / *point.ok;
               plan_.ignores_eos && each < 0.9 * plan_.output_tokens) {
      note("short-outputs", textf("Replies had {:.0f} tokens, not {}: the server ignores ignore_eos, or its "
                                  "context is too short.",
                                  each, plan_.output_tokens));
    }
    if (point.output_tokens > static_cast<std::uint64_t>(*point.ok) && !point.tpot.p50_ms) {
      note("buffered-stream",
           "The tokens of each reply came all at once, so the time per token is unknown and TTFT is the "
           "whole latency. "
           "Look for a proxy that buffers.");
    }
    if (const double each = static_cast<double>(point.input_tokens.value_or(0)) / *point.ok;
        point.input_tokens && std::abs(each - plan_.input_tokens) > std::max(0.1 * plan_.input_tokens, 2.0)) {
      note("other-prompts",
           textf("The server counted {:.0f} tokens in a prompt, not {}: it cuts prompts, or adds a template.",
                 each, plan_.input_tokens));
    }
    if (cpu_s > 0.7 * point.wall_s.value()) {
      note(
          "client-bound",
          textf("At a concurrency of {} commroof itself was busy {} of the time, so the server may be faster "
                "than these figures.",
                *point.concurrency, format_percent(std::min(cpu_s / *point.wall_s, 1.0))));
    }
  }

  const LoadPlan& plan_;
  const LoadHooks& hooks_;
  Result& result_;
  HttpClient client_;
  Prompts prompts_;
  Ask ask_;
  double rounds_done_ = 0;
  std::optional<int> dead_level_;
};

}  // namespace

void run_load(const LoadPlan& plan, const LoadHooks& hooks, Result& result) {
  LoadRunner(plan, hooks, result).run();
}

}  // namespace commroof::serving
