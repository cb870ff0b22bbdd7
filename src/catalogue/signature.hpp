#pragma once

#include <array>
#include <functional>

#include "util/text.hpp"

namespace commroof::catalogue {

enum class Role : std::uint8_t { cause, symptom, warning, notice, harmless, context };
constexpr std::array<std::string_view, 6> names_of(Role /*tag*/) {
  return {"cause", "symptom", "warning", "notice", "harmless", "context"};
}

/// How a line's process is involved in the failure.
enum class Involvement : std::uint8_t { fault, process, witness, peer, wait, teardown };
constexpr std::array<std::string_view, 6> names_of(Involvement /*tag*/) {
  return {"fault", "process", "witness", "peer", "wait", "teardown"};
}

/// Where a line stands. The end of a traceback through a collective is also the end of a traceback.
enum class Place : std::uint8_t { anywhere, traceback, collective_traceback, last_line };
constexpr std::array<std::string_view, 4> names_of(Place /*tag*/) {
  return {"anywhere", "traceback", "collective-traceback", "last-line"};
}

/// A row of data/signatures.toml, which explains the keys.
struct Signature {
  std::string name{};
  std::string id{};
  Role role = Role::cause;
  Involvement kind = Involvement::fault;
  std::string pattern{};
  std::string unless{};
  Place place = Place::anywhere;
  std::vector<Strings> needs{};  ///< One name of each list must have been seen.
  Strings replaces{};
  std::string explanation{};
  std::string fix{};
  std::string confirm{};
  Strings sources{};
  std::string example{};
  std::string near_miss{};

  /// Whether such a line shows by itself that something failed.
  [[nodiscard]] bool shows_failure() const { return role <= Role::symptom && needs.empty(); }
  /// Whether it is worth a finding although the job went on.
  [[nodiscard]] bool is_notice() const { return role == Role::warning || role == Role::notice; }
  /// Whether the process that prints it failed because of another one.
  [[nodiscard]] bool is_of_a_victim() const { return kind == Involvement::peer || kind == Involvement::wait; }
  /// Whether it suggests a cause, and not only that the job failed.
  [[nodiscard]] bool names_a_cause() const { return role <= Role::symptom && id != "run-aborted"; }
  [[nodiscard]] bool applies(const std::function<bool(std::string_view name)>& was_seen) const;
};

// The names that `needs` may use beside those of rows.
inline constexpr std::string_view kAnyFailure = "failure";
inline constexpr std::string_view kNcclFailure = "nccl-failure";  ///< A general error of NCCL or CUDA.
inline constexpr std::string_view kStalledInit = "stalled-init";
inline constexpr std::string_view kStalledTable = "stalled-table";
inline constexpr std::string_view kSeveralHosts = "several-hosts";

// The rows that the reasoning across ranks refers to.
inline constexpr std::string_view kCollectiveTimeout = "collective-timeout";
inline constexpr std::string_view kLaunchersReport = "launcher-reports-failure";
inline constexpr std::string_view kStoppedFromOutside = "job-terminated";

/// Throws InputError, naming the line of a row that is wrong.
std::vector<Signature> parse_signatures(std::string_view toml_text);

/// All rows in their order, so that comparing their addresses compares their precedence.
const std::vector<Signature>& signatures();
const Signature* find_signature(std::string_view name);
/// The row of the first name. It is null if there are no names, or if that one is unknown.
const Signature* first_signature(const Strings& names);

/// The manual's page on the causes of failures, as Markdown.
std::string render_causes_page();

}  // namespace commroof::catalogue
