#include "serving/protocol.hpp"

#include <algorithm>

#include "core/json.hpp"

namespace commroof::serving {
namespace {

/// Null for what is not JSON. Deeper values are dropped, so that no reply can exhaust the stack.
Json parse_reply(std::string_view text) {
  constexpr int kDeepestReply = 16;
  const auto is_shallow = [](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
    return depth < kDeepestReply;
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

/// Special tokens and parts of a character have empty text, but so have a stream's opening and closing
/// events.
bool carries_token(const Json& choice) {
  const Json& delta = member(choice, "delta");
  const bool is_framing = !member(delta, "role").is_null() || name_at(choice, "finish_reason");
  const auto is_token = [&](const Json* text) {
    return text->is_string() && (!is_framing || !text->get_ref<const std::string&>().empty());
  };
  return std::ranges::any_of(std::array{&member(choice, "text"), &member(delta, "content"),
                                        &member(delta, "reasoning_content"), &member(delta, "reasoning")},
                             is_token);
}

}  // namespace

std::string request_body(const Ask& ask, const std::string& prompt) {
  Json body{{"model", ask.model},
            {"max_tokens", ask.output_tokens},
            {"stream", true},
            {"stream_options", {{"include_usage", true}}}};
  if (ask.is_chat) body["messages"] = Json::array({{{"role", "user"}, {"content", prompt}}});
  if (!ask.is_chat) body["prompt"] = prompt;
  if (ask.ignores_eos) body["ignore_eos"] = true;
  return dump_json(body, JsonLayout::one_line);
}

std::optional<Chunk> parse_chunk(std::string_view data) {
  const Json json = parse_reply(data);
  if (!json.is_object()) return std::nullopt;
  const Json& usage = member(json, "usage");
  Chunk chunk{.usage = {parse_count(text_at(usage, "prompt_tokens")),
                        parse_count(text_at(usage, "completion_tokens"))}};
  if (!member(json, "error").is_null() || text_at(json, "object") == "error")
    chunk.error = message_in(json).value_or("no reason given");
  for (const Json& choice : list_at(json, "choices")) {
    chunk.has_token = chunk.has_token || carries_token(choice);
    if (auto reason = name_at(choice, "finish_reason")) chunk.finish_reason = std::move(reason);
  }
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
