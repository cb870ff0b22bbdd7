#pragma once

#include <string>

namespace commroof::serving {

struct Endpoint {
  std::string base;  ///< Such as http://host:8000/v1.
  bool is_chat = false;

  [[nodiscard]] std::string completions() const {
    return base + (is_chat ? "/chat/completions" : "/completions");
  }
  [[nodiscard]] std::string models() const { return base + "/models"; }
};

/// A server, its /v1, or one of the two endpoints. Throws InputError, and never quotes what may be a secret.
Endpoint parse_endpoint(const std::string& url);

}  // namespace commroof::serving
