#include <algorithm>
#include <data/studies.hpp>

#include "study/study_file.hpp"

namespace commroof::study {

std::optional<std::string_view> built_in_study(std::string_view name) {
  const auto* const found = std::ranges::find(kBuiltInStudies, name, &DataFile::name);
  return found == kBuiltInStudies.end() ? std::nullopt : std::optional(found->text);
}

Strings built_in_names() {
  Strings names;
  for (const DataFile& study : kBuiltInStudies) names.emplace_back(study.name);
  return names;
}

}  // namespace commroof::study
