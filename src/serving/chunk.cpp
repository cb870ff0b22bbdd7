// A thousand streams bring 50,000 events a second, so no tree is built of them.

#include "serving/chunk.hpp"

#include <rapidjson/memorystream.h>
#include <rapidjson/reader.h>

#include <algorithm>
#include <utility>

#include "serving/openai_api.hpp"

namespace commroof::serving {
namespace {

/// A text of white space alone counts as one word.
int words_in(std::string_view text) {
  return text.empty() ? 0 : std::max(static_cast<int>(split_words(text).size()), 1);
}

/// What one choice of an event has brought so far.
struct ChoiceParts {
  // Some servers send the same text under two names, so these two are the larger count.
  int text_words = 0;
  int reasoning_words = 0;
  int other_words = 0;
  bool has_text = false;
  bool opens_or_closes = false;
};

/// Knows each value by the keys that lead to it, as in "/choices/delta/content". Lists add nothing to that
/// path.
class ChunkBuilder : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, ChunkBuilder> {
 public:
  // NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): RapidJSON's handlers have no virtual methods.
  static bool Null() { return true; }
  bool Default() {
    has_error = has_error || path_ == std::string_view("/error");
    return true;
  }
  bool StartObject() {
    starts_.push_back(path_.size());
    return Default();
  }
  bool Key(const char* key, rapidjson::SizeType length, bool /*is_temporary*/) {
    path_.resize(starts_.back());
    path_.append("/").append(key, length);
    return true;
  }
  bool EndObject(rapidjson::SizeType /*members*/) {
    path_.resize(starts_.back());
    starts_.pop_back();
    if (path_ == std::string_view("/choices")) end_choice();
    return true;
  }

  bool RawNumber(const char* text, rapidjson::SizeType length, bool /*is_temporary*/) {
    if (path_.starts_with("/usage/")) add_count({text, length});
    return Default();
  }
  bool String(const char* text, rapidjson::SizeType length, bool is_temporary) {
    constexpr std::string_view kInChoice = "/choices/";
    if (path_.starts_with(kInChoice))
      add_text(std::string_view(path_).substr(kInChoice.size()), {text, length});
    has_error = has_error || (std::string_view(text, length) == "error" && path_ == "/object");
    return RawNumber(text, length, is_temporary);
  }
  // NOLINTEND(bugprone-derived-method-shadowing-base-method)

  Chunk take() {
    Usage& usage = chunk_.usage;
    // Some servers count the reasoning beside the completion, as their total shows.
    const std::int64_t output = std::int64_t{usage.output_tokens.value_or(0)} + usage.reasoning_tokens;
    if (usage.input_tokens && output > 0 && total_tokens_ == *usage.input_tokens + output)
      usage.output_tokens = static_cast<int>(output);
    return std::move(chunk_);
  }

  bool has_error = false;

 private:
  void add_count(std::string_view text) {
    const auto number = parse_real(text);
    // Servers that do not count send 0.
    if (!(number >= 1 && number <= INT32_MAX)) return;
    const int count = static_cast<int>(*number);
    const std::string_view path = path_;
    if (path == "/usage/prompt_tokens") chunk_.usage.input_tokens = count;
    if (path == "/usage/completion_tokens") chunk_.usage.output_tokens = count;
    if (path == "/usage/total_tokens") total_tokens_ = count;
    if (path == "/usage/reasoning_tokens" || path == "/usage/completion_tokens_details/reasoning_tokens")
      chunk_.usage.reasoning_tokens = count;
  }

  void add_text(std::string_view key, std::string_view text) {
    const bool is_reasoning = key == "delta/reasoning_content" || key == "delta/reasoning";
    if (is_reasoning || key == "text" || key == "delta/content") {
      int& words = is_reasoning ? choice_.reasoning_words : choice_.text_words;
      words = std::max(words, words_in(text));
      chunk_.bytes = std::max(chunk_.bytes, static_cast<int>(trim(text).size()));
      choice_.has_text = true;
    } else if (key == "delta/refusal" || key == "delta/tool_calls/function/name" ||
               key == "delta/tool_calls/function/arguments") {
      choice_.other_words += words_in(text);
    } else if (key == "finish_reason" && !text.empty()) {
      chunk_.finish_reason = text;
      choice_.opens_or_closes = true;
    } else if (key == "delta/role") {
      choice_.opens_or_closes = true;
    }
  }

  void end_choice() {
    const ChoiceParts choice = std::exchange(choice_, {});
    chunk_.words += choice.text_words + choice.reasoning_words + choice.other_words;
    chunk_.has_reasoning = chunk_.has_reasoning || choice.reasoning_words > 0;
    chunk_.is_blank = chunk_.words == 0 && choice.has_text && !choice.opens_or_closes;
  }

  std::string path_;
  std::vector<std::size_t> starts_;
  Chunk chunk_;
  ChoiceParts choice_;
  std::optional<int> total_tokens_;
};

}  // namespace

std::optional<Chunk> parse_chunk(std::string_view data) {
  // The iterative parser lets no depth exhaust the stack.
  constexpr unsigned kFlags = rapidjson::kParseIterativeFlag | rapidjson::kParseNumbersAsStringsFlag;
  rapidjson::MemoryStream stream(data.data(), data.size());
  ChunkBuilder builder;
  if (!trim(data).starts_with('{') || rapidjson::Reader().Parse<kFlags>(stream, builder).IsError())
    return std::nullopt;
  Chunk chunk = builder.take();
  if (builder.has_error) chunk.error = stated_error(data).value_or("no reason given");
  return chunk;
}

}  // namespace commroof::serving
