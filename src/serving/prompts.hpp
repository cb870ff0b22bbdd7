#pragma once

#include <random>
#include <string>

namespace commroof::serving {

/// Prompts of random common words. No two start alike, in this run or another, so no prefix cache can serve
/// them.
class Prompts {
 public:
  explicit Prompts(int tokens) : tokens_(tokens), words_(tokens) {}

  std::string next();
  /// Moves the length towards the wanted tokens, from the server's count of the last prompt.
  void correct(int counted_tokens);

 private:
  int tokens_;
  int words_;
  std::mt19937_64 random_{std::random_device{}()};
};

}  // namespace commroof::serving
