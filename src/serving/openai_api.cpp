#include "serving/openai_api.hpp"

#include <algorithm>

#include "util/json.hpp"

namespace commroof::serving {
namespace {

/// Null for what is not JSON. Deeper values are dropped, so that no reply can exhaust the stack.
Json parse_reply(std::string_view text) {
  constexpr int kMaxReplyDepth = 16;
  const auto is_shallow = [](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
    return depth < kMaxReplyDepth;
  };
  const Json json = Json::parse(text, is_shallow, false);
  return json.is_discarded() ? Json() : json;
}

std::optional<std::string> message_in(const Json& json) {
  for (const Json* holder : {&member(json, "error"), &json}) {
    if (holder->is_string()) return holder->get<std::string>();
    for (const char* key : {"message", "detail"}) {
      if (auto message = name_at(*holder, key)) return message;
    }
  }
  return std::nullopt;
}

int words_in(const Json& text) {
  if (!text.is_string() || text.get_ref<const std::string&>().empty()) return 0;
  return std::max(static_cast<int>(split_words(text.get_ref<const std::string&>()).size()), 1);
}

void add_choice(Chunk& chunk, const Json& choice) {
  const Json& delta = member(choice, "delta");
  // Some servers send the same reasoning under both names.
  const int reasoning =
      std::max(words_in(member(delta, "reasoning_content")), words_in(member(delta, "reasoning")));
  const auto words_of_call = [](const Json& function) {
    return words_in(member(function, "name")) + words_in(member(function, "arguments"));
  };
  int words = reasoning + std::max(words_in(member(choice, "text")), words_in(member(delta, "content"))) +
              words_in(member(delta, "refusal"));
  for (const Json& call : list_at(delta, "tool_calls")) words += words_of_call(member(call, "function"));
  auto reason = name_at(choice, "finish_reason");
  const bool has_text = member(choice, "text").is_string() ||
                        std::ranges::any_of(std::array{"content", "reasoning_content", "reasoning"},
                                            [&](const char* key) { return member(delta, key).is_string(); });
  chunk.words += words;
  for (const std::string& text : {text_at(choice, "text"), text_at(delta, "content"),
                                  text_at(delta, "reasoning"), text_at(delta, "reasoning_content")})
    chunk.bytes = std::max(chunk.bytes, static_cast<int>(text.size()));
  chunk.has_reasoning = chunk.has_reasoning || reasoning > 0;
  chunk.is_blank = chunk.words == 0 && has_text && !reason && member(delta, "role").is_null();
  if (reason) chunk.finish_reason = std::move(reason);
}

Usage usage_in(const Json& json) {
  const auto count_at = [](const Json& object, const char* key) {
    const auto count = parse_count(text_at(object, key));
    return count > 0 ? count : std::nullopt;
  };
  const auto reasoning = count_at(member(json, "completion_tokens_details"), "reasoning_tokens");
  Usage usage{count_at(json, "prompt_tokens"), count_at(json, "completion_tokens"),
              reasoning.value_or(count_at(json, "reasoning_tokens").value_or(0))};
  // Some servers count the reasoning beside the completion, as their total shows.
  const std::int64_t output = std::int64_t{usage.output_tokens.value_or(0)} + usage.reasoning_tokens;
  if (usage.input_tokens && output > 0 && count_at(json, "total_tokens") == *usage.input_tokens + output)
    usage.output_tokens = static_cast<int>(output);
  return usage;
}

}  // namespace

std::string request_body(const CompletionRequest& request, const std::string& prompt) {
  Json body{{"model", request.model},
            {"max_tokens", request.output_tokens},
            {"stream", true},
            {"stream_options", {{"include_usage", true}}}};
  if (request.is_chat) body["messages"] = Json::array({{{"role", "user"}, {"content", prompt}}});
  if (!request.is_chat) body["prompt"] = prompt;
  if (request.counts_in_every_event) body["stream_options"]["continuous_usage_stats"] = true;
  if (request.ignores_eos) body["ignore_eos"] = true;
  return dump_json(body, JsonLayout::one_line);
}

std::optional<Chunk> parse_chunk(std::string_view data) {
  const Json json = parse_reply(data);
  if (!json.is_object()) return std::nullopt;
  Chunk chunk{.usage = usage_in(member(json, "usage"))};
  if (!member(json, "error").is_null() || text_at(json, "object") == "error")
    chunk.error = message_in(json).value_or("no reason given");
  for (const Json& choice : list_at(json, "choices")) add_choice(chunk, choice);
  return chunk;
}

std::string error_message(std::string_view body) {
  return message_in(parse_reply(body)).value_or(std::string(trim(body)));
}

Strings parse_model_list(std::string_view body) {
  const Json json = parse_reply(body);
  Strings models;
  for (const Json& model : list_at(json, "data")) {
    if (auto id = name_at(model, "id")) models.push_back(std::move(*id));
  }
  return models;
}

}  // namespace commroof::serving
