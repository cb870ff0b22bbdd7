#include "study/pooling.hpp"

#include <algorithm>
#include <map>

#include "stats/quantiles.hpp"
#include "study/arm_validation.hpp"

namespace commroof::study {
namespace {

bool succeeded(const Result& step) {
  return step.failures.empty() && !step.runs.empty() && !step.runs.front().points.empty();
}

std::optional<Tails> pool_tails(std::vector<const Point*> points) {
  std::erase_if(points, [](const Point* point) { return !point->single; });
  if (points.empty()) return std::nullopt;
  Tails tails{.p50_us = *stats::median_of(points, [](const Point& point) { return point.single->p50_us; }),
              .p99_us = stats::median_of(points, [](const Point& point) { return point.single->p99_us; }),
              .cost_us = *stats::median_of(points, [](const Point& point) { return point.single->cost_us; })};
  for (const Point* point : points) {
    tails.samples += point->single->samples;
    tails.max_us = std::max(tails.max_us, point->single->max_us);
  }
  return tails;
}

Point pool_point(const std::vector<const Point*>& points, const Run& run) {
  const Point& first = *points.front();
  Point pooled{.bytes = first.bytes,
               .placement = first.placement,
               .samples = static_cast<int>(points.size()),
               .operations_per_sample = first.operations_per_sample};
  for (const Point* point : points) {
    pooled.repeats_us.push_back(point->time_us);
    if (point->wrong) pooled.wrong = pooled.wrong.value_or(0) + *point->wrong;
    if (!pooled.first_wrong) pooled.first_wrong = point->first_wrong;
    pooled.max_error = std::max(pooled.max_error, point->max_error);
  }
  pooled.time_us = stats::median(pooled.repeats_us);
  if (const auto interval = stats::median_interval(pooled.repeats_us)) {
    pooled.time_low_us = interval->low;
    pooled.time_high_us = interval->high;
  }
  pooled.enqueue_us = stats::median_of(points, [](const Point& point) { return point.enqueue_us; });
  pooled.counted_nvlink_gbs =
      stats::median_of(points, [](const Point& point) { return point.counted_nvlink_gbs; });
  pooled.counted_pcie_gbs =
      stats::median_of(points, [](const Point& point) { return point.counted_pcie_gbs; });
  if (std::ranges::all_of(points, [&](const Point* point) { return point->choice == first.choice; }))
    pooled.choice = first.choice;
  pooled.single = pool_tails(points);
  derive_bandwidths(pooled, run.collective.value(), run.ranks.value());
  return pooled;
}

void add_trace(const Run& traced, Run& run) {
  add_logged_facts(traced, run);
  for (Point& point : run.points) {
    const auto same_size = std::ranges::find(traced.points, point.bytes, &Point::bytes);
    if (same_size != traced.points.end()) point.choice = same_size->choice;
  }
}

bool is_unsupported(const Failure& failure) { return failure.kind == Failure::Kind::unsupported; }

/// NCCL ends its reason with the arm's own setting, which would keep equal reasons from being merged.
std::string without_setting_suffix(const std::string& reason) {
  return reason.substr(0, std::min(reason.find(" NCCL_ALGO was set"), reason.find(" NCCL_PROTO was set")));
}

void add_failures_of(const Result& step, std::vector<Failure>& failures) {
  for (const Failure& failure : step.failures) {
    if (std::ranges::find(failures, failure) == failures.end()) failures.push_back(failure);
  }
}

}  // namespace

Run pool_runs(const std::vector<const Run*>& runs) {
  Run pooled = *runs.front();
  pooled.points.clear();
  pooled.repeats.clear();
  std::map<Bytes, std::vector<const Point*>> by_size;
  for (const Run* run : runs) {
    pooled.repeats.push_back(run->repeats.at(0));
    for (const Point& point : run->points) {
      // Sizes that were rounded to the same one count once.
      std::vector<const Point*>& known = by_size[point.bytes];
      if (&point == &*std::ranges::find(run->points, point.bytes, &Point::bytes)) known.push_back(&point);
    }
  }
  for (const auto& [bytes, points] : by_size) pooled.points.push_back(pool_point(points, pooled));
  return pooled;
}

bool ArmSteps::should_skip() const {
  if (trace && !succeeded(*trace)) return true;
  const auto failed = std::ranges::count_if(repeats, std::not_fn(succeeded));
  if (failed != 1) return failed > 1;
  return !repeats.front().failures.empty() && is_unsupported(repeats.front().failures.front());
}

void add_arm(const Arm& arm, const ArmSteps& steps, Result& result) {
  ArmState& state = result.study.value().arms.emplace_back(ArmState{arm.name, arm.collective});
  std::vector<Failure> failures;
  if (steps.trace) add_failures_of(*steps.trace, failures);
  std::vector<const Run*> runs;
  for (const Result& step : steps.repeats) {
    add_failures_of(step, failures);
    for (const Note& note : step.notes) add_note(result, note);
    if (succeeded(step)) runs.push_back(&step.runs.front());
  }
  const bool is_only_unsupported =
      runs.empty() && !failures.empty() && std::ranges::all_of(failures, is_unsupported);
  if (arm.unsupported || is_only_unsupported) {
    state.status = ArmState::Status::unsupported;
    state.remark = arm.unsupported ? *arm.unsupported : without_setting_suffix(failures.front().message);
    return;
  }
  for (Failure failure : failures) {
    failure.message =
        fmt::format("in the arm '{}' of {}, {}", arm.name, name_of(arm.collective), failure.message);
    failure.arm = arm.name;
    result.failures.push_back(std::move(failure));
  }
  if (runs.empty()) {
    state.status = failures.empty() ? ArmState::Status::pending : ArmState::Status::failed;
    state.remark = failures.empty() ? "" : failures.front().message;
    return;
  }
  Run run = pool_runs(runs);
  if (std::ranges::any_of(run.points,
                          [&](const Point& point) { return point.repeats_us.size() < runs.size(); }))
    add_note(result,
             {NoteId::left_out,
              fmt::format(
                  "The arm '{}' lacks some sizes in some rounds. Those sizes are listed, but not compared.",
                  arm.name)});
  run.labels = {{std::string(kArmLabel), arm.name}, {std::string(kVariantLabel), arm.variant}};
  if (arm.registration != Registration::none)
    set_label(run, {std::string(kRegistrationLabel), fmt::format("{}", static_cast<int>(arm.registration))});
  if (arm.hidden_size > 0) set_label(run, rmsnorm_label(arm.hidden_size));
  state.status = ArmState::Status::measured;
  if (steps.trace) {
    add_trace(steps.trace->runs.front(), run);
    validate_arm(arm, *steps.trace, run, state);
  }
  if (!run.points.empty()) result.runs.push_back(std::move(run));
}

}  // namespace commroof::study
