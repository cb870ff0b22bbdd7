#include "protocol/trial.hpp"

#include "util/enum_names.hpp"
#include "util/error.hpp"
#include "util/files.hpp"
#include "util/text.hpp"

namespace commroof {

std::string describe_override(const TunerOverride& forced) {
  if (forced.kind != TunerOverride::Kind::forced)
    return forced.kind == TunerOverride::Kind::nccl_decides ? "nccl" : "rules";
  return fmt::format("{}:{}:{}", name_of(forced.algorithm), name_of(forced.protocol), int{forced.channels});
}

std::string tuner_plugin_path() {
  return required_companion("the tuner plugin", "libnccl-tuner-commroof.so");
}

std::string encode_trials(const std::vector<Trial>& trials) {
  Strings words;
  for (const Trial& trial : trials)
    words.push_back(fmt::format("{}:{}:{}", name_of(trial.collective), trial.bytes,
                                describe_override(trial.tuner_override)));
  return join(words, ",");
}

std::vector<Trial> parse_trials(const std::string& text) {
  std::vector<Trial> trials;
  for (const std::string_view word : split(text, ',')) {
    const auto parts = split(word, ':');
    const auto bytes = parts.size() > 1 ? parse_size(parts[1]) : std::nullopt;
    const int channels = parts.size() == 5 ? parse_count(parts[4]).value_or(-1) : -1;
    const bool is_unforced = parts.size() == 3 && (parts[2] == "nccl" || parts[2] == "rules");
    if (!bytes || (!is_unforced && (channels < 0 || channels > kMaxChannels)))
      throw InputError(
          fmt::format("'{}' is not a trial, such as all_reduce:16K:ring:ll:4 or all_reduce:16K:nccl.", word));
    Trial& trial = trials.emplace_back(Trial{require_name<Collective>(std::string(parts[0])), *bytes});
    if (parts[2] == "rules") trial.tuner_override.kind = TunerOverride::Kind::rules_decide;
    if (!is_unforced)
      trial.tuner_override = force_algorithm(require_name<TunerAlgorithm>(std::string(parts[2])),
                                             require_name<Protocol>(std::string(parts[3])), channels);
  }
  return trials;
}

}  // namespace commroof
