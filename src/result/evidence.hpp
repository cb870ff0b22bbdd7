#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace commroof {

struct Source {
  std::string file{};
  std::optional<std::int64_t> line{};
};

struct Quote {
  Source source{};
  std::string text{};
};

/// A line of an input that a diagnosis may rest on.
struct Clue {
  enum class Kind : std::uint8_t {
    failure,          ///< The tool gave up.
    warning,          ///< NCCL WARN, which healthy runs print too.
    cut_short,        ///< The table stops before its end.
    failed_checks,    ///< The footer says FAILED.
    passed_checks,    ///< The footer says OK.
    separate_copies,  ///< Several jobs' tables are mixed.
    no_gpu_direct,
    no_verbs,
    ring_estimate,  ///< The value is NCCL's own estimate in GB/s.
    nvlink_seen,
    distant_nic,
    one_core,
    acs_on,
    iommu_translating,
    pcie_downgraded,
    nvlinks_inactive,
    registered_buffer,  ///< A transport uses the caller's buffer directly.
    tuner_plugin,
  };

  Kind kind = Kind::failure;
  Quote quote{};
  std::optional<double> value{};
};

constexpr std::array<std::string_view, 18> names_of(Clue::Kind /*tag*/) {
  return {"failure",          "warning",           "cut_short",   "failed_checks",     "passed_checks",
          "separate_copies",  "no_gpu_direct",     "no_verbs",    "ring_estimate",     "nvlink_seen",
          "distant_nic",      "one_core",          "acs_on",      "iommu_translating", "pcie_downgraded",
          "nvlinks_inactive", "registered_buffer", "tuner_plugin"};
}

/// The first of that kind, or null.
const Clue* find_clue(const std::vector<Clue>& clues, Clue::Kind kind);
/// What stays the same when many ranks print one message.
std::string without_numbers(std::string_view line);

/// Whether add_clue would keep another of this kind. There is always room for a warning.
bool has_room_for(const std::vector<Clue>& clues, Clue::Kind kind);

/// Keeps only a few of a kind, so that no log can fill the memory. Warnings are counted by their severity, so
/// that harmless ones never crowd out an error.
void add_clue(std::vector<Clue>& clues, Clue clue);

/// "sweep.log:41".
std::string describe_source(const Source& source);

}  // namespace commroof
