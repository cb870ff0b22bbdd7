#include "core/secrets.hpp"

#include <algorithm>
#include <array>

#include "core/files.hpp"

namespace commroof {
namespace {

// An allow list: whatever else is in an environment is none of a result's business.
constexpr std::array<std::string_view, 11> kRecordedPrefixes{
    "NCCL_",     "CUDA_",      "RCCL_",        "MSCCL",        "UCX_",         "FI_",
    "OFI_NCCL_", "MPIR_CVAR_", "OMPI_MCA_btl", "OMPI_MCA_pml", "OMPI_MCA_coll"};

bool looks_secret(const Variable& variable) {
  constexpr std::array<std::string_view, 7> kMarks{"TOKEN", "SECRET", "PASS",   "CRED",
                                                   "AUTH",  "COOKIE", "PRIVATE"};
  std::string name = uppercase(variable.name);
  // Harmless words that hold a mark: InfiniBand's partition key, "bypass", and a request's lengths.
  for (const std::string_view harmless : {"_PKEY", "BYPASS", "PUT-TOKENS"}) {
    if (const std::size_t at = name.find(harmless); at != std::string::npos) name.erase(at, harmless.size());
  }
  const bool is_url = contains(variable.value, "://");
  return contains(name, "KEY") ||
         std::ranges::any_of(kMarks, [&](auto mark) { return contains(name, mark); }) ||
         (is_url && variable.value.find_first_of("@?") != std::string::npos);
}

/// Such as LD_PRELOAD=/lib/x.so, or a library's own name.
bool is_name_of_a_path(const Variable& variable) {
  return !looks_secret(variable) && file_exists(variable.value);
}

/// Also within a launcher's template, and after an option's own equals sign.
std::string hide_secrets_in(std::string_view text) {
  Strings parts;
  bool hides = false;
  for (const std::string_view part : split(text, ' ')) {
    // A value may hold spaces, so whatever follows a secret goes too, up to the next option.
    if (hides && !part.starts_with('-')) continue;
    const std::size_t equals = part.find('=');
    const std::size_t start =
        part.starts_with('-') && part.find('=', equals + 1) != std::string_view::npos ? equals + 1 : 0;
    const auto variable = parse_variable(part.substr(start));
    if (!variable && (part.starts_with('-') || contains(part, "://")) &&
        looks_secret({std::string(part.substr(0, part.find(':'))), std::string(part)})) {
      hides = part.starts_with('-');
      parts.push_back(hides ? textf("{} ...", part) : "...");
      continue;
    }
    hides = variable &&
            (variable->name.starts_with('-') ? looks_secret(*variable)
                                             : !is_recordable(*variable) && !is_name_of_a_path(*variable));
    parts.push_back(hides ? textf("{}{}=...", part.substr(0, start), variable->name) : std::string(part));
  }
  return join(parts, " ");
}

}  // namespace

bool is_recordable(const Variable& variable) {
  const auto starts_name = [&](std::string_view prefix) { return variable.name.starts_with(prefix); };
  // Container images label themselves with these, whatever library is really loaded.
  if (variable.name == "NCCL_VERSION" || variable.name == "CUDA_VERSION") return false;
  return std::ranges::any_of(kRecordedPrefixes, starts_name) && !looks_secret(variable);
}

Strings without_secrets(Strings words) {
  bool follows_secret_option = false;
  for (std::string& word : words) {
    const bool is_secret_option =
        word.starts_with('-') && word.find_first_of("= ") == std::string::npos && looks_secret({word, ""});
    if (!is_secret_option)
      word = follows_secret_option && !word.starts_with('-') ? "..." : hide_secrets_in(word);
    follows_secret_option = is_secret_option;
  }
  return words;
}

}  // namespace commroof
