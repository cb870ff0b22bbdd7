#include "serving/notes.hpp"

#include <algorithm>

#include "util/units.hpp"

namespace commroof::serving {
namespace {

void note_unknown_figures(std::vector<Note>& notes, const ReplyStats& replies, const ServingPoint& point) {
  const int concurrency = point.concurrency.value();
  if (!point.output_tokens) {
    notes.emplace_back(NoteId::no_token_counts,
                       "The server sent no token counts, or counts of 0, so tokens/s and TPOT are unknown. "
                       "Chunks cannot be counted instead, because a chunk is not always one token.");
  }
  if (replies.hides_tpot()) {
    notes.emplace_back(
        NoteId::buffered_stream,
        fmt::format(
            "TPOT is unknown at a concurrency of {}, because the stream does not show when each token was "
            "generated: the tokens came all at once or several in a chunk, or some were never sent. Look "
            "for a proxy that buffers, or that drops the request's continuous_usage_stats.",
            concurrency));
  }
  if (replies.hides_ttft()) {
    const auto first_ms = replies.first_arrivals().p50_ms;
    notes.emplace_back(
        NoteId::late_first_token,
        fmt::format(
            "TTFT is unknown at a concurrency of {}, because the first tokens may have been generated well "
            "before they were sent.{} Look for hidden reasoning, a stream interval, or a proxy that "
            "buffers.",
            concurrency,
            first_ms ? fmt::format(" The first text came after {} ms.", format_number(*first_ms)) : ""));
  }
  if (replies.left_server_idle(concurrency)) {
    notes.emplace_back(
        NoteId::late_finish,
        fmt::format(
            "Tokens/s is unknown at a concurrency of {}, because the server ended each reply long after its "
            "last token. The next request waited for that, so the server was idle meanwhile.",
            concurrency));
  }
}

void note_other_lengths(std::vector<Note>& notes, const ServingPoint& point, const LoadPlan& plan) {
  const auto each = [&](std::optional<std::uint64_t> tokens) {
    return static_cast<double>(tokens.value_or(0)) / point.ok.value();
  };
  if (point.output_tokens && plan.ignores_eos && each(point.output_tokens) < 0.9 * plan.output_tokens) {
    notes.emplace_back(NoteId::short_outputs,
                       fmt::format("The replies had {:.0f} tokens instead of {}. Either the server "
                                   "does not support ignore_eos, or its context is too short.",
                                   each(point.output_tokens), plan.output_tokens));
  }
  if (point.input_tokens &&
      std::abs(each(point.input_tokens) - plan.input_tokens) > std::max(0.1 * plan.input_tokens, 2.0)) {
    notes.emplace_back(NoteId::other_prompts,
                       fmt::format("The server counted {:.0f} tokens in a prompt instead of {}. It "
                                   "truncates prompts, or adds a chat template.",
                                   each(point.input_tokens), plan.input_tokens));
  }
}

}  // namespace

bool may_be_due_to_ignore_eos(const RequestFault& fault, const LoadPlan& plan) {
  return plan.ignores_eos &&
         (fault.kind == RequestFault::Kind::server_error || (fault.status == 500 && plan.endpoint.is_chat));
}

std::vector<Note> notes_on_faults(const ServingPoint& point, const LoadPlan& plan) {
  const auto is_suspect = [&](const RequestFault& fault) { return may_be_due_to_ignore_eos(fault, plan); };
  if (std::ranges::none_of(point.faults, is_suspect)) return {};
  return {{NoteId::ignore_eos,
           fmt::format("The server reported an error while it generated. {}", kIgnoreEosAdvice)}};
}

std::vector<Note> notes_on_figures(const ReplyStats& replies, const ServingPoint& point, const LoadPlan& plan,
                                   Seconds cpu) {
  std::vector<Note> notes;
  note_unknown_figures(notes, replies, point);
  note_other_lengths(notes, point, plan);
  if (point.wall_s && cpu.count() > 0.7 * *point.wall_s) {
    notes.emplace_back(
        NoteId::client_bound,
        fmt::format("The server may be faster than these figures, because at a concurrency of {} commroof "
                    "itself was busy {} of the time.",
                    point.concurrency.value(), format_percent(std::min(cpu.count() / *point.wall_s, 1.0))));
  }
  return notes;
}

}  // namespace commroof::serving
