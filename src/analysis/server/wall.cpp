#include "analysis/server/wall.hpp"

#include <algorithm>
#include <cmath>

namespace commroof::analysis {
namespace {

/// Prefill is the limit if it takes kLargeShare of the time. Beside a queue it may need kDominantShare.
constexpr double kLargeShare = 0.4;
constexpr double kDominantShare = 0.7;
constexpr double kFullCache = 0.9;

double throughput_of(const Rung& rung) { return rung.point.tok_s.value_or(0); }

const Rung* knee_of(const Ladder& ladder) {
  const Rung& top = ladder.back();
  // Levels that lie close together differ by little more than their noise.
  const auto below = std::ranges::subrange(ladder.begin(),
                                           std::ranges::upper_bound(ladder, top.load / 1.5, {}, &Rung::load));
  if (below.empty()) return nullptr;
  // A level that leaves slots empty in its last round is slower than a lower one.
  const double reached = throughput_of(best_rung(below));
  if (!has_flattened(below.back().load, reached, top.load, throughput_of(top))) return nullptr;
  const double most = throughput_of(best_rung(ladder));
  return &*std::ranges::find_if(
      ladder, [&](const Rung& rung) { return throughput_of(rung) >= kNearlyAllThroughput * most; });
}

/// The usual gap between tokens is a step, and what the mean has beyond it is pauses.
double paused_share_of(const ServingPoint& point) {
  const Durations& itl = point.itl;
  return itl.p50_ms && itl.mean_ms > itl.p50_ms ? 1 - (*itl.p50_ms / *itl.mean_ms) : 0;
}

double paused_share_beyond_lone(const Ladder& ladder) {
  // Tokens that come in bursts look like pauses under any load, and then the usual gap is next to none.
  constexpr double kShortestStepMs = 0.5;
  if (!(ladder.back().point.itl.p50_ms >= kShortestStepMs)) return 0;
  const bool has_lone = ladder.size() > 1 && ladder.front().is_closed_loop() && ladder.front().load == 1;
  return std::max(
      paused_share_of(ladder.back().point) - (has_lone ? paused_share_of(ladder.front().point) : 0), 0.0);
}

/// The share of the server's time that the prompts would take one by one.
std::optional<double> share_of_lone_prefills(const Rung& top) {
  // Far more than all of the time means several replicas, or prefill on other GPUs.
  constexpr double kMostPlausible = 1.5;
  const auto prefill_ms = top.level.run->prefill_ms;
  if (!prefill_ms || !top.requests_per_s) return std::nullopt;
  const double share = *prefill_ms * *top.requests_per_s / 1e3;
  return share <= kMostPlausible ? std::optional(std::min(share, 1.0)) : std::nullopt;
}

/// The share of a request's time that it lost to others: in pauses, and before its first token.
double stalled_share(const Ladder& ladder, double paused_share) {
  const Rung& top = ladder.back();
  const auto token_ms = time_per_token_ms(top.point);
  const auto ttft_ms = top.point.ttft.mean_ms;
  const auto lone_ms = ladder.front().point.ttft.typical_ms();
  // A late first token counts only beside pauses, since it has many other causes.
  if (!token_ms || !ttft_ms || !lone_ms || !top.lengths.output || ladder.size() == 1) return paused_share;
  const double decoding_ms = *token_ms * *top.lengths.output;
  const double paused_ms = paused_share * decoding_ms;
  return (paused_ms + std::clamp(*ttft_ms - *lone_ms, 0.0, paused_ms)) / (*ttft_ms + decoding_ms);
}

bool has_full_cache(const Rung& top, const Wall& wall) {
  const double requests =
      static_cast<double>(top.point.ok.value_or(0)) / static_cast<double>(top.level.points.size());
  return top.point.preemptions > 0.02 * requests || (wall.queue && top.point.kv_cache_usage >= kFullCache);
}

/// Whether waiting for the first token, beyond what a lone request does, is a good part of a request's time.
bool has_late_first_tokens(const Ladder& ladder) {
  const ServingPoint& point = ladder.back().point;
  const auto lone_ms = ladder.front().point.ttft.typical_ms();
  return ladder.size() > 1 && lone_ms && point.latency.mean_ms &&
         point.ttft.mean_ms > *lone_ms + (0.25 * *point.latency.mean_ms);
}

bool has_slower_steps(const Ladder& ladder, double factor = 1.25) {
  return time_per_token_ms(ladder.back().point) >
         factor * time_per_token_ms(ladder.front().point).value_or(0);
}

/// Whether requests arrived faster than they left. The last one ends a request's time after it came, even on
/// an idle server.
bool falls_behind(const Ladder& ladder) {
  const ServingPoint& point = ladder.back().point;
  const auto light_ms = ladder.front().point.latency.typical_ms();
  if (!point.request_rate || !ladder.back().requests_per_s || !point.wall_s || !light_ms) return false;
  const double arriving_s = *ladder.back().requests_per_s * *point.wall_s / *point.request_rate;
  return point.latency.typical_ms() > 3 * *light_ms && arriving_s < 0.8 * (*point.wall_s - (*light_ms / 1e3));
}

/// Long pauses that prefill is too short for are preemptions, unless the server's metrics deny it.
bool suggests_preemptions(const ServingPoint& point) {
  return !point.preemptions && point.kv_cache_usage.value_or(1) >= kFullCache;
}

/// Requests wait, which they also do where the server cannot prefill any faster.
void name_cause_of_queue(const Ladder& ladder, Wall& wall) {
  const Rung& top = ladder.back();
  wall.kind = WallKind::slots;
  if (const auto share = share_of_lone_prefills(top)) {
    wall.prefill_share = *share;
    // Chunks of prompts lengthen every step, and then take less than their lone time.
    const auto lone_step_ms = ladder.front().point.itl.p50_ms;
    const bool slows_steps = lone_step_ms && top.point.itl.p50_ms > 1.5 * *lone_step_ms;
    if (*share >= (slows_steps ? kLargeShare : kDominantShare)) {
      wall.kind = WallKind::prefill;
    } else if (wall.paused_share >= 0.3 && *share < wall.paused_share / 3 &&
               suggests_preemptions(top.point)) {
      wall.kind = WallKind::kv_cache;
    }
    return;
  }
  const auto lone_ms = wall.queue.value().lone_ttft_ms;
  // A lone TTFT may be the network's. It is prefill if the replies slow down with it.
  const bool slows_replies = has_slower_steps(ladder, 1.5);
  const double by_ttft =
      slows_replies ? std::min(lone_ms.value_or(0) * top.requests_per_s.value_or(0) / 1e3, 1.0) : 0;
  const double by_pauses = stalled_share(ladder, wall.paused_share);
  if (by_ttft >= kDominantShare || by_pauses >= kLargeShare) {
    wall.kind = WallKind::prefill;
    wall.prefill_share = std::max(by_ttft, by_pauses);
  } else if (!lone_ms && top.lengths.output && top.lengths.input >= 4 * *top.lengths.output) {
    wall.kind = WallKind::slots_or_prefill;
  }
}

void name_cause_without_queue(const Ladder& ladder, Wall& wall) {
  const Rung& top = ladder.back();
  const double stalled = stalled_share(ladder, wall.paused_share);
  const auto by_lone = share_of_lone_prefills(top);
  wall.prefill_share = by_lone.value_or(stalled);
  const bool has_stopped_rising = wall.knee != nullptr || falls_behind(ladder);
  const bool is_held_back = has_stopped_rising || has_late_first_tokens(ladder);
  const bool has_company = !top.is_closed_loop() || top.load > 1;
  if (by_lone && stalled >= kLargeShare && *by_lone < stalled / 3) {
    if (suggests_preemptions(top.point)) wall.kind = WallKind::kv_cache;
  } else if (has_company && (stalled >= kLargeShare || (is_held_back && wall.prefill_share >= kLargeShare))) {
    wall.kind = WallKind::prefill;
    wall.prefill_share = std::max(wall.prefill_share, stalled);
  }
  if (wall.kind == WallKind::none && has_stopped_rising && has_slower_steps(ladder))
    wall.kind = WallKind::step;
}

}  // namespace

Wall wall_of(const Ladder& ladder) {
  const Rung& top = ladder.back();
  Wall wall{.knee = knee_of(ladder),
            .queue = queue_at(top, std::span(ladder).first(ladder.size() - 1)),
            .paused_share = paused_share_beyond_lone(ladder)};
  if (is_limited_by_client(top.point)) {
    wall.kind = WallKind::client;
  } else if (has_full_cache(top, wall)) {
    wall.kind = WallKind::kv_cache;
  } else if (wall.queue) {
    name_cause_of_queue(ladder, wall);
    // More slots would not help where half of them already gave nearly all of the throughput.
    if (wall.kind == WallKind::slots && wall.knee != nullptr && wall.knee->is_closed_loop() &&
        2 * wall.knee->load <= std::round(wall.queue->decoding) && has_slower_steps(ladder))
      wall.kind = WallKind::step;
  } else {
    name_cause_without_queue(ladder, wall);
  }
  return wall;
}

bool may_be_prefill(const Ladder& ladder) {
  const Wall wall = wall_of(ladder);
  return wall.kind != WallKind::client &&
         (wall.kind != WallKind::none || wall.knee != nullptr || has_late_first_tokens(ladder));
}

}  // namespace commroof::analysis
