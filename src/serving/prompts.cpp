#include "serving/prompts.hpp"

#include <algorithm>
#include <cmath>

#include "util/text.hpp"

namespace commroof::serving {

std::string Prompts::next() {
  // Each is one token in the usual vocabularies.
  static const auto kWords = split_words(
      "time year way day man world life hand part child eye place work week case point group number night "
      "home water room area money story fact month book word side kind head house friend father power hour "
      "game line end law car city name team idea body back face door art war party level office health "
      "person result change reason girl air force foot boy age music market sense plan college death field "
      "role rate heart drug show light voice wife mind price report son view town road arm value action "
      "model season tax player record paper space ground form event table court star oil cost image phone "
      "data wall land tree window fire future source bank river");
  std::uniform_int_distribution<std::size_t> pick(0, kWords.size() - 1);
  std::string prompt(kWords[pick(random_)]);
  for (int word = 1; word < words_; ++word) prompt.append(" ").append(kWords[pick(random_)]);
  return prompt;
}

void Prompts::correct(int counted_tokens) {
  const double words = std::round(static_cast<double>(words_) * tokens_ / std::max(counted_tokens, 1));
  words_ = static_cast<int>(std::clamp<double>(words, 1, tokens_));
}

}  // namespace commroof::serving
