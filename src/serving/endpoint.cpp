#include "serving/endpoint.hpp"

#include <algorithm>

#include "util/error.hpp"
#include "util/text.hpp"

namespace commroof::serving {

Endpoint parse_endpoint(const std::string& url) {
  const std::size_t scheme_end = url.find("://");
  const std::string scheme = scheme_end == std::string::npos ? "" : lowercase(url.substr(0, scheme_end));
  if (scheme != "http" && scheme != "https")
    throw InputError("the URL must start with http:// or https://, as in http://localhost:8000.");
  std::string rest = url.substr(scheme_end + 3);
  const std::string authority = rest.substr(0, rest.find('/'));
  if (contains(authority, "@") || rest.find_first_of("?#") != std::string::npos) {
    throw InputError(
        "the URL must not contain a user, a password or a query, because it is stored with the result. Put "
        "an API key into OPENAI_API_KEY.");
  }
  const std::size_t colon = authority.ends_with(']') ? std::string::npos : authority.rfind(':');
  const auto port = colon == std::string::npos ? 1 : parse_count(authority.substr(colon + 1));
  if (authority.empty() || colon == 0 || !(port >= 1 && port <= 65535) ||
      std::ranges::any_of(rest, [](unsigned char c) { return c <= ' ' || c >= 0x7f; }))
    throw InputError("the URL needs a host and must not contain spaces. A port must be from 1 to 65535.");
  while (rest.ends_with('/')) rest.pop_back();
  const auto drop = [&](std::string_view ending) {
    const bool has_it = rest.ends_with(ending);
    if (has_it) rest.resize(rest.size() - ending.size());
    return has_it;
  };
  const bool is_chat = drop("/chat/completions");
  const bool is_whole = is_chat || drop("/completions");
  return {fmt::format("{}://{}{}", scheme, rest, is_whole || contains(rest, "/v1") ? "" : "/v1"), is_chat};
}

}  // namespace commroof::serving
