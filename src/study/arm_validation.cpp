#include "study/arm_validation.hpp"

#include <algorithm>

namespace commroof::study {
namespace {

std::string bare_name(std::string_view name) {
  std::string bare = uppercase(name);
  std::erase(bare, '_');
  return bare;
}

std::string some_sizes(std::size_t count, const Run& run) {
  return count == run.points.size() ? "every size" : fmt::format("{} of {} sizes", count, run.points.size());
}

/// Only a plain list is checked, since exclusions and per-collective lists allow too many outcomes.
std::optional<std::string> ignored_choice(const Arm& arm, const Run& run, const char* variable,
                                          std::optional<std::string> Choice::* chosen) {
  const std::string forced = arm.setting(variable).value_or("");
  if (forced.empty() || forced.find_first_of("^:;") != std::string::npos) return std::nullopt;
  if (traits(arm.collective).point_to_point)
    return fmt::format("{} has no effect on sends and receives.", variable);
  const std::string allowed = "," + bare_name(forced) + ",";
  Strings others;
  std::size_t count = 0;
  for (const Point& point : run.points) {
    if (!point.choice.algorithm)
      return fmt::format("The library logs no algorithm, so nothing shows that {} took effect.", variable);
    if (contains(allowed, "," + bare_name((point.choice.*chosen).value_or("?")) + ",")) continue;
    add_unique(others, describe_choice(point.choice));
    ++count;
  }
  if (count == 0) return std::nullopt;
  return fmt::format("NCCL ignored {}={} and ran {} at {}.", variable, forced, join_in_prose(others),
                     some_sizes(count, run));
}

std::optional<std::string> ignored_registration(const Arm& arm, const Run& run) {
  const auto uses_windows = [](const Point& point) {
    return algorithm_of(point.choice) == AlgorithmKind::symmetric ||
           algorithm_of(point.choice) == AlgorithmKind::copy_engine;
  };
  if (arm.registration == Registration::symmetric && std::ranges::none_of(run.points, uses_windows))
    return "NCCL ran no symmetric kernel, and fell back to its ordinary ones.";
  if (arm.registration == Registration::local &&
      find_clue(run.clues, Clue::Kind::registered_buffer) == nullptr)
    return "NCCL logged no use of the registered buffers.";
  return std::nullopt;
}

std::optional<std::string> unread_setting(const Arm& arm, const Result& trace) {
  Strings unread;
  for (const Variable& variable : arm.environment) {
    const bool is_judged = variable.name.starts_with("NCCL_") && !variable.name.starts_with("NCCL_DEBUG") &&
                           variable.name != "NCCL_ALGO" && variable.name != "NCCL_PROTO";
    if (is_judged && find_setting(trace.runs.back(), variable.name) == nullptr)
      add_unique(unread, variable.name);
  }
  if (unread.empty()) return std::nullopt;
  return fmt::format(
      "NCCL did not log reading {}. The name may be misspelt, unknown to this version, unused here, or one "
      "of the few that NCCL never logs.",
      join_in_prose(unread));
}

/// MSCCL runs NCCL's kernels wherever no algorithm file matches.
void drop_fallbacks(Run& run, ArmState& state) {
  const auto is_fallback = [](const Point& point) {
    return algorithm_of(point.choice) != AlgorithmKind::msccl;
  };
  const auto count = static_cast<std::size_t>(std::ranges::count_if(run.points, is_fallback));
  if (count == 0) return;
  state.remark = fmt::format(
      "No MSCCL kernel was seen at {}, so those times are left out. MSCCL falls back to NCCL wherever no "
      "algorithm file matches.",
      some_sizes(count, run));
  std::erase_if(run.points, is_fallback);
  if (run.points.empty()) state.status = ArmState::Status::unsupported;
}

}  // namespace

void validate_arm(const Arm& arm, const Result& trace, Run& run, ArmState& state) {
  if (family_of(run.library) == LibraryFamily::msccl) drop_fallbacks(run, state);
  if (family_of(run.library) != LibraryFamily::nccl) return;
  Strings reasons;
  for (const auto& reason :
       {ignored_choice(arm, run, "NCCL_ALGO", &Choice::algorithm),
        ignored_choice(arm, run, "NCCL_PROTO", &Choice::protocol), ignored_registration(arm, run)}) {
    if (reason) reasons.push_back(*reason);
  }
  if (!reasons.empty()) state.status = ArmState::Status::ineffective;
  if (const auto doubt = unread_setting(arm, trace)) reasons.push_back(*doubt);
  state.remark = join(reasons, " ");
}

}  // namespace commroof::study
