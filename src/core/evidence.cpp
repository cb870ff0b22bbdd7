#include "core/evidence.hpp"

#include <algorithm>

#include "core/text.hpp"

namespace commroof {

const Clue* find_clue(const std::vector<Clue>& clues, Clue::Kind kind) {
  const auto found = std::ranges::find(clues, kind, &Clue::kind);
  return found == clues.end() ? nullptr : &*found;
}

void add_clue(std::vector<Clue>& clues, Clue clue) {
  const int most = clue.kind == Clue::Kind::warning ? 16 : 3;
  if (std::ranges::count(clues, clue.kind, &Clue::kind) < most) clues.push_back(std::move(clue));
}

std::string describe_source(const Source& source) {
  return source.line ? textf("{}:{}", source.file, *source.line) : source.file;
}

}  // namespace commroof
