#include "serving/safe_quote.hpp"

#include "util/regex.hpp"
#include "util/secrets.hpp"

namespace commroof::serving {
namespace {

/// Escapes change only a key's punctuation, and a cut leaves its start, so a piece of it stays as it was.
bool may_hold_key(std::string_view word, const std::string& key) {
  constexpr std::size_t kPiece = 5;
  // What a mask leaves of a key, and a key in Base64 or hexadecimal.
  static const Regex kDisguised(R"(\w\*\*\*|\*\*\*\w|^[A-Za-z0-9+/]{20,}=*[.,]?$)");
  const std::string text = lowercase(word);
  const std::string secret = lowercase(key);
  for (std::size_t at = 0; at + kPiece <= secret.size(); ++at) {
    if (contains(text, secret.substr(at, kPiece))) return true;
  }
  // A short key, or "the key ending in".
  const std::string bare = letters_and_digits(text);
  const std::string bare_key = letters_and_digits(secret);
  return bare == bare_key || (bare.size() == kPiece - 1 && bare_key.ends_with(bare)) ||
         kDisguised.matches(word);
}

std::string without_key(std::string_view text, const std::string& key) {
  static const Regex kWord(R"([^\s"']+)");
  std::string clean;
  for (auto match = kWord.search(text); match; match = kWord.search(text)) {
    const std::string_view word = match->front();
    clean += fmt::format("{}{}", text_before(text, word), may_hold_key(word, key) ? "..." : word);
    text = text_after(text, word);
  }
  return clean.append(text);
}

}  // namespace

std::string safe_quote(std::string_view text, const std::optional<std::string>& api_key) {
  constexpr std::size_t kMaxSearched = 4096;
  constexpr std::size_t kMaxQuoteBytes = 200;
  text = text.substr(0, kMaxSearched);
  // Secrets go before the cut, which would leave a part of one that no longer looks like it.
  std::string quote = printable(hide_secrets(api_key ? without_key(text, *api_key) : std::string(text)));
  quote.resize(whole_characters(quote, kMaxQuoteBytes).size());
  if (quote.ends_with('.') && !quote.ends_with("...")) quote.pop_back();
  return quote;
}

}  // namespace commroof::serving
