#include "serving/quote.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <vector>

#include "core/text.hpp"

namespace commroof::serving {
namespace {

/// A character that an escape stands for, and the escape's length.
struct Unescaped {
  char value;
  std::size_t length;
};

/// `digits` is 0 where a semicolon ends the number.
std::optional<Unescaped> numeric_escape(std::string_view text, std::string_view prefix, int base,
                                        std::size_t digits) {
  if (!text.starts_with(prefix)) return std::nullopt;
  const std::string_view number = text.substr(prefix.size(), digits > 0 ? digits : std::string_view::npos);
  unsigned char value = 0;
  const auto [end, error] = std::from_chars(number.data(), number.data() + number.size(), value, base);
  const auto length = static_cast<std::size_t>(end - number.data());
  if (error != std::errc() || length < digits) return std::nullopt;
  const bool has_semicolon = digits == 0 && number.substr(length).starts_with(';');
  return Unescaped{static_cast<char>(value), prefix.size() + length + (has_semicolon ? 1 : 0)};
}

/// Of JSON, C, URLs and HTML. The text is in lower case, and not empty.
Unescaped first_character(std::string_view text) {
  constexpr std::array<std::pair<std::string_view, char>, 16> kEntities{{{"&amp;", '&'},
                                                                         {"&lt;", '<'},
                                                                         {"&gt;", '>'},
                                                                         {"&quot;", '"'},
                                                                         {"&apos;", '\''},
                                                                         {"&sol;", '/'},
                                                                         {"&bsol;", '\\'},
                                                                         {"&plus;", '+'},
                                                                         {"&equals;", '='},
                                                                         {"&lowbar;", '_'},
                                                                         {"&period;", '.'},
                                                                         {"&colon;", ':'},
                                                                         {"&num;", '#'},
                                                                         {"&dollar;", '$'},
                                                                         {"&percnt;", '%'},
                                                                         {"&commat;", '@'}}};
  for (const auto& escape : {numeric_escape(text, "\\u", 16, 4), numeric_escape(text, "\\x", 16, 2),
                             numeric_escape(text, "%", 16, 2), numeric_escape(text, "&#x", 16, 0),
                             numeric_escape(text, "&#", 10, 0)}) {
    if (escape) return *escape;
  }
  for (const auto& [name, value] : kEntities) {
    if (text.starts_with(name)) return {value, name.size()};
  }
  return text.size() > 1 && text.front() == '\\' ? Unescaped{text[1], 2} : Unescaped{text.front(), 1};
}

/// A reading of the server's text in lower case, which knows where each character came from.
struct Decoded {
  std::string text;
  std::vector<std::size_t> origins;  ///< With one more for the end.

  [[nodiscard]] Decoded unescaped() const {
    Decoded next;
    for (std::size_t at = 0; at < text.size();) {
      const Unescaped character = first_character(std::string_view(text).substr(at));
      next.text += character.value;
      next.origins.push_back(origins[at]);
      at += character.length;
    }
    next.origins.push_back(origins.back());
    next.text = lowercase(next.text);
    return next;
  }
};

/// As it appears within the Base64 of a longer text, after that many bits of other bytes.
std::string base64_within(std::string_view key, unsigned bits) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string encoded;
  const bool shares_a_digit = bits > 0;
  unsigned pending = 0;
  for (const char c : key) {
    pending = (pending << 8U) | static_cast<unsigned char>(c);
    for (bits += 8; bits >= 6; bits -= 6) encoded += kDigits[(pending >> (bits - 6)) & 63U];
  }
  return encoded.erase(0, shares_a_digit ? 1 : 0);
}

class KeyFinder {
 public:
  explicit KeyFinder(const std::string& key) : key_(lowercase(key)) {
    std::string hexadecimal;
    for (const char c : key) hexadecimal += textf("{:02x}", static_cast<unsigned char>(c));
    forms_ = {key_, hexadecimal};
    for (const unsigned bits : {0U, 2U, 4U}) forms_.push_back(lowercase(base64_within(key, bits)));
  }

  /// How much of the key stands at that place, or 0 for what may be chance.
  [[nodiscard]] std::size_t piece_at(std::string_view text, std::size_t at) const {
    constexpr std::size_t kBeyondChance = 8;
    std::size_t longest = 0;
    for (const std::string& form : forms_) {
      std::size_t length = kBeyondChance;
      for (; at + length <= text.size() && contains(form, text.substr(at, length)); ++length)
        longest = std::max(longest, length);
    }
    for (std::size_t length = 1; length < kBeyondChance && at + length <= text.size(); ++length) {
      if (is_short_piece(text.substr(0, at), text.substr(at, length), text.substr(at + length)))
        longest = std::max(longest, length);
    }
    return longest;
  }

 private:
  /// A short key, or what a server leaves of a key when it masks or cuts it.
  [[nodiscard]] bool is_short_piece(std::string_view before, std::string_view piece,
                                    std::string_view after) const {
    constexpr std::size_t kShortestUnmasked = 4;
    const auto is_in_word = [](char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0; };
    const bool starts_word = before.empty() || !is_in_word(before.back());
    const bool ends_word = after.empty() || !is_in_word(after.front());
    if (piece == key_) return piece.size() >= kShortestUnmasked || (starts_word && ends_word);
    const bool is_start = starts_word && key_.starts_with(piece);
    const bool is_end = ends_word && key_.ends_with(piece);
    for (const std::string_view mask : {"*", "..", "…", "•", "xxx"}) {
      if ((is_start && after.starts_with(mask)) || (is_end && before.ends_with(mask))) return true;
    }
    const bool is_plain_word = std::ranges::all_of(piece, [](char c) { return c >= 'a' && c <= 'z'; });
    return (is_start || is_end) && starts_word && ends_word && piece.size() >= kShortestUnmasked &&
           !is_plain_word;
  }

  std::string key_;
  Strings forms_;
};

std::string without_key(std::string_view text, const std::string& key) {
  // A gateway that quotes another's error escapes it once more.
  constexpr int kMostLayers = 4;
  const KeyFinder finder(key);
  std::vector<bool> is_hidden(text.size());
  Decoded decoded{lowercase(text), {}};
  for (std::size_t at = 0; at <= text.size(); ++at) decoded.origins.push_back(at);
  for (int layer = 0; layer <= kMostLayers; ++layer) {
    for (std::size_t at = 0; at < decoded.text.size();) {
      const std::size_t length = finder.piece_at(decoded.text, at);
      for (std::size_t i = decoded.origins[at]; i < decoded.origins[at + length]; ++i) is_hidden[i] = true;
      at += std::max<std::size_t>(length, 1);
    }
    decoded = decoded.unescaped();
  }
  std::string clean;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (!is_hidden[i]) clean += text[i];
    if (is_hidden[i] && (i == 0 || !is_hidden[i - 1])) clean += "...";
  }
  return clean;
}

}  // namespace

std::string safe_quote(std::string_view text, const std::optional<std::string>& api_key) {
  constexpr std::size_t kMostSearched = 4096;
  constexpr std::size_t kLongestQuote = 200;
  text = text.substr(0, kMostSearched);
  // Secrets go before the cut, which would leave a part of one that no longer looks like it.
  std::string quote = printable(api_key ? without_key(text, *api_key) : std::string(text));
  std::size_t length = std::min(quote.size(), kLongestQuote);
  while (length < quote.size() && is_continuation(quote[length])) --length;
  quote.resize(length);
  if (quote.ends_with('.') && !quote.ends_with("...")) quote.pop_back();
  return quote;
}

}  // namespace commroof::serving
