#include <algorithm>
#include <cmath>

#include "analysis/server/wall.hpp"
#include "diagnosis/rules.hpp"
#include "diagnosis/rules/no_wall.hpp"
#include "result/parts.hpp"

namespace commroof::diagnosis::rules {
namespace {

using analysis::Ladder;
using analysis::Rung;
using analysis::Wall;
using analysis::WallKind;

constexpr const char* kMoreSlots =
    "Raise the limit on running requests: --max-num-seqs in vLLM, --max-running-requests in SGLang, "
    "--parallel in llama-server.";
constexpr const char* kMoreCache =
    "Give the KV cache more room: --gpu-memory-utilization in vLLM or --mem-fraction-static in SGLang, an "
    "FP8 cache, or more GPUs.";

std::string in_ms(double ms) { return format_time(1e3 * ms); }

Quote quote_rung(const Rung& rung) {
  const ServingPoint& point = rung.point;
  std::string text = fmt::format("{}: {} tokens/s", rung.name(), format_number(point.tok_s.value_or(0)));
  if (const auto ttft_ms = point.ttft.typical_ms()) text += ", TTFT " + in_ms(*ttft_ms);
  if (const auto token_ms = analysis::time_per_token_ms(point)) text += ", TPOT " + in_ms(*token_ms);
  return {{rung.level.run->source.value_or(Source{}).file, point.line}, text};
}

/// Starts the verdict, which goes on with the cause.
std::string where_it_stops(const Ladder& ladder, const Wall& wall) {
  if (wall.knee == nullptr || wall.kind == WallKind::client)
    return fmt::format("With {}, throughput is held back", ladder.back().name());
  const Rung& best = analysis::best_rung(ladder);
  if (ladder.back().point.tok_s < 0.6 * best.point.tok_s.value())
    return fmt::format("Throughput peaks at {} tokens/s with {} and then falls",
                       format_number(*best.point.tok_s), best.name());
  return fmt::format("Throughput levels off near {} tokens/s from {} on",
                     format_number(best.point.tok_s.value()), wall.knee->name());
}

/// Little's law gives a mean, so it is below the limit where a measurement ends with few requests.
int slots_of(const Rung& top, const analysis::Queue& queue) {
  // Requests that are on their way to a far server hold no slot.
  double slots = queue.running < 1.2 * queue.decoding ? queue.running : queue.decoding;
  for (const auto& seen : {top.point.peak_decoding, top.point.server_running}) {
    // A gauge can be stale, and a stream can end after the next has begun.
    if (seen >= 0.9 * queue.decoding && seen <= 1.5 * queue.running) slots = *seen;
  }
  return static_cast<int>(std::clamp(std::round(slots), 1.0, 1e9));
}

std::string describe_wait(const Rung& top, const analysis::Queue& queue) {
  const int slots = slots_of(top, queue);
  std::string text = fmt::format(
      "With {}, only about {} ran at once, and about {:.0f} more waited for their first token.", top.name(),
      counted(slots, "request"), std::max(top.is_closed_loop() ? top.load - slots : queue.waiting, 1.0));
  if (const auto ttft_ms = top.point.ttft.mean_ms; ttft_ms && queue.lone_ttft_ms)
    text +=
        fmt::format(" That raised the mean TTFT from {} to {}.", in_ms(*queue.lone_ttft_ms), in_ms(*ttft_ms));
  return text;
}

void describe_slots(Finding& finding, const Rung& top, const Wall& wall) {
  const analysis::Queue& queue = wall.queue.value();
  *finding.headline += fmt::format(", because the server runs only about {} at once.",
                                   counted(slots_of(top, queue), "request"));
  finding.message = describe_wait(top, queue) + " A faster interconnect would not end that wait.";
  finding.remedy = kMoreSlots;
  if (const auto usage = top.point.kv_cache_usage) {
    finding.message += fmt::format(" The KV cache was {} full.", format_percent(*usage));
  } else {
    *finding.remedy += fmt::format(" If that is already higher, the KV cache is full. {}", kMoreCache);
  }
  if (top.point.server_waiting && *top.point.server_waiting < 0.1 * queue.waiting)
    finding.message +=
        " The server's metrics show next to no waiting requests, so the queue may be in front of it, as in a "
        "proxy.";
  if (!queue.lone_ttft_ms)
    finding.message +=
        " A part of the wait is their own prefill, which the TTFT at concurrency 1 would show.";
  if (!top.level.run->prefill_ms && queue.lone_ttft_ms.value_or(0) * top.requests_per_s.value_or(0) > 700)
    finding.message +=
        " If a lone request's TTFT is mostly prefill, they may wait for that instead. commroof load tells "
        "the two apart.";
}

void describe_full_cache(Finding& finding, const Rung& top, const Wall& wall) {
  const ServingPoint& point = top.point;
  finding.remedy = fmt::format("{} Otherwise admit fewer requests at once.", kMoreCache);
  if (!point.preemptions && !point.kv_cache_usage) {
    *finding.headline += ", probably because the KV cache is full.";
    finding.message = fmt::format(
        "With {}, replies stood still for {} of their time, and prefill is too short to explain that. "
        "Preempted requests pause like this. The server's /metrics would confirm it, but gave nothing.",
        top.name(), format_percent(wall.paused_share));
    return;
  }
  *finding.headline += ", because the KV cache is full.";
  Strings facts;
  if (point.kv_cache_usage)
    facts.push_back(fmt::format("the cache was {} full", format_percent(*point.kv_cache_usage)));
  if (point.preemptions > 0)
    facts.push_back(fmt::format("requests were preempted {:.0f} times in a repeat", *point.preemptions));
  finding.message = fmt::format(
      "By the server's metrics, {}. {}", join_in_prose(facts),
      wall.queue ? describe_wait(top, *wall.queue) : "A preempted request has to be computed again.");
}

void describe_prefill(Finding& finding, const Rung& top, const Wall& wall) {
  *finding.headline += ", because prefill stalls the decoding.";
  finding.message = fmt::format("With {}, prompts took about {} of the server's time.", top.name(),
                                format_percent(wall.prefill_share));
  if (wall.paused_share > 0.1) {
    finding.message += fmt::format(" The usual gap between tokens was {}, but pauses raised the mean to {}.",
                                   in_ms(top.point.itl.p50_ms.value()), in_ms(top.point.itl.mean_ms.value()));
  }
  if (wall.queue)
    finding.message += fmt::format(" About {} ran at once, and the others waited.",
                                   counted(slots_of(top, *wall.queue), "request"));
  if (wall.paused_share > 0.1 && !top.level.run->prefill_ms && !top.point.preemptions)
    finding.message += " Preemptions cause such pauses too, so look for them in the server's log.";
  finding.remedy =
      "For more throughput, make prompts cheaper with prefix caching or FP8, or prefill on other GPUs. For "
      "shorter pauses, use smaller chunks: "
      "--max-num-batched-tokens in vLLM, or --chunked-prefill-size with --enable-mixed-chunk in SGLang.";
}

void describe_slow_step(Finding& finding, const Ladder& ladder, const Wall& wall) {
  const Rung& top = ladder.back();
  *finding.headline += ", because the decode step itself slows down with the batch.";
  finding.message =
      fmt::format("TPOT was {} with {}", in_ms(analysis::time_per_token_ms(top.point).value()), top.name());
  if (const auto lone_ms = analysis::time_per_token_ms(ladder.front().point))
    finding.message += fmt::format(", and {} with {}", in_ms(*lone_ms), ladder.front().name());
  finding.message +=
      wall.queue ? fmt::format(
                       ". Requests beyond about {} waited, but throughput had levelled off well before that.",
                       slots_of(top, *wall.queue))
                 : ". Nearly all requests ran at once.";
  if (top.point.request_rate && top.requests_per_s)
    finding.message +=
        fmt::format(" The server finished only {} requests/s.", format_number(*top.requests_per_s));
  finding.remedy =
      "More requests only add latency. For more throughput, use an FP8 KV cache, smaller weights, or more "
      "GPUs.";
}

void describe_client(Finding& finding, const Rung& top) {
  finding.headline = fmt::format(
      "With {}, commroof's load generator is the bottleneck, so the server's limit is unknown.", top.name());
  finding.message = fmt::format(
      "commroof was busy {} of the time{}.", format_percent(top.point.client_busy.value_or(0)),
      top.point.client_delay_ms ? ", and read a typical token " + in_ms(*top.point.client_delay_ms) + " late"
                                : "");
  finding.remedy = "Run load on a machine with an idle core, or measure each replica by itself.";
}

void describe_unexplained_wait(Finding& finding, const Rung& top, const Wall& wall) {
  finding.headline = "Requests wait for their first token, but one level cannot show for what.";
  finding.message = describe_wait(top, wall.queue.value()) +
                    " With such long prompts, they may wait for prefill or for a slot.";
  finding.remedy = "Measure concurrency 1 too, and pass both results.";
}

Finding finding_on_wall(const Ladder& ladder) {
  constexpr std::array kIdByKind{FindingId::no_wall_found,  FindingId::client_limited,
                                 FindingId::kv_cache_full,  FindingId::server_queueing,
                                 FindingId::prefill_stalls, FindingId::step_bound,
                                 FindingId::no_wall_found};
  const Wall wall = analysis::wall_of(ladder);
  const Rung& top = ladder.back();
  Finding finding{.id = kIdByKind.at(static_cast<std::size_t>(wall.kind)),
                  .headline = where_it_stops(ladder, wall)};
  if (finding.id != FindingId::no_wall_found && finding.id != FindingId::step_bound)
    finding.level = Level::warning;
  switch (wall.kind) {
    case WallKind::client: describe_client(finding, top); break;
    case WallKind::kv_cache: describe_full_cache(finding, top, wall); break;
    case WallKind::slots: describe_slots(finding, top, wall); break;
    case WallKind::prefill: describe_prefill(finding, top, wall); break;
    case WallKind::step: describe_slow_step(finding, ladder, wall); break;
    case WallKind::slots_or_prefill: describe_unexplained_wait(finding, top, wall); break;
    case WallKind::none: describe_no_wall(finding, ladder, wall); break;
  }
  // Figures that `load` has just measured stand in its table.
  if (top.level.run->source) {
    if (wall.knee != nullptr && wall.knee != &top) finding.evidence.push_back(quote_rung(*wall.knee));
    finding.evidence.push_back(quote_rung(top));
  }
  return finding;
}

std::optional<Finding> finding_on_targets(const Ladder& ladder) {
  if (!std::ranges::all_of(ladder, [](const Rung& rung) { return rung.good_share().has_value(); }))
    return std::nullopt;
  const auto missing = std::ranges::find_if(
      ladder, [](const Rung& rung) { return rung.good_share() < analysis::kShareWithinTargets; });
  Finding finding{.id = FindingId::goodput};
  const Rung& best =
      *std::ranges::max_element(ladder, {}, [](const Rung& rung) { return rung.point.goodput_rps; });
  finding.headline = missing == ladder.begin()
                         ? fmt::format("The latency targets are missed even with {}.", missing->name())
                         : fmt::format("The latency targets hold up to {}.", (missing - 1)->name());
  finding.message = fmt::format("A load meets the latency targets if {} of its requests do.",
                                format_percent(analysis::kShareWithinTargets));
  if (missing != ladder.end())
    finding.message +=
        fmt::format(" With {}, {} did.", missing->name(), format_percent(missing->good_share().value()));
  if (missing != ladder.begin() && missing != ladder.end() && missing->load > (missing - 1)->load + 1)
    finding.message += " The limit may lie anywhere between the two levels.";
  if (best.point.goodput_rps > 0)
    finding.message += fmt::format(" Goodput is highest with {}, at {} requests/s.", best.name(),
                                   format_number(*best.point.goodput_rps));
  return finding;
}

}  // namespace

Findings server_queueing(const Result& result) {
  constexpr std::size_t kMaxLadders = 20;
  // Beside a benchmark of collectives or a trace, the verdict is on those.
  if (main_part(result) != ResultPart::serving) return {};
  std::vector<Ladder> ladders = analysis::ladders_of(result);
  // The ladder with the most levels has the best evidence, so it gives the verdict.
  std::ranges::stable_sort(ladders, std::greater{}, [](const Ladder& ladder) { return ladder.size(); });
  Findings findings;
  for (const Ladder& ladder : ladders) findings.push_back(finding_on_wall(ladder));
  // Among many results, those with a wall say more than those without.
  const auto without = std::ranges::stable_partition(
      findings, [](const Finding& one) { return one.id != FindingId::no_wall_found; });
  const auto with_wall = static_cast<std::size_t>(without.begin() - findings.begin());
  findings.resize(std::min({findings.size(), std::max<std::size_t>(with_wall, 1), kMaxLadders}));
  if (ladders.size() > 1) {
    findings.front().message += fmt::format(
        " The inputs hold {} separate setups or kinds of traffic, of which {} a wall{}.", ladders.size(),
        with_wall == 0 ? "none shows" : fmt::format("{} {}", with_wall, with_wall == 1 ? "shows" : "show"),
        with_wall > kMaxLadders ? fmt::format(", and the first {} are listed", kMaxLadders) : "");
  }
  if (auto on_targets = ladders.size() == 1 ? finding_on_targets(ladders.front()) : std::nullopt)
    findings.push_back(std::move(*on_targets));
  return findings;
}

}  // namespace commroof::diagnosis::rules
