#include "diagnosis/rules/no_wall.hpp"

#include <algorithm>

namespace commroof::diagnosis::rules {
namespace {

using analysis::Ladder;
using analysis::Rung;

std::optional<std::string> first_failing_above(const Rung& top) {
  std::optional<std::pair<double, std::string>> lowest;
  for (const ServingPoint& point : top.level.run->points) {
    const std::pair level{analysis::size_of_load(point), analysis::describe_load(point)};
    if (point.failed > 0 && level.first > top.load) lowest = std::min(level, lowest.value_or(level));
  }
  return lowest && top.level.run->is_of_one_setup() ? std::optional(lowest->second) : std::nullopt;
}

/// Describes a sign of a limit that the levels cannot confirm. Returns false if there is no such sign.
bool describe_doubt(Finding& finding, const Ladder& ladder) {
  const Rung& top = ladder.back();
  const ServingPoint& point = top.point;
  if (top.is_closed_loop() && point.peak_decoding >= 1 && point.peak_decoding < 0.9 * top.load) {
    finding.headline =
        fmt::format("With {}, at most {:.0f} requests decoded at once, which may be the server's limit.",
                    top.name(), *point.peak_decoding);
    finding.message =
        fmt::format("Too few waited to be sure. Concurrency {:.0f} would show it.", 2 * top.load);
    return true;
  }
  // A burst is not meant to be served as fast as it comes.
  const bool came_over_time = point.request_rate && point.ok >= *point.request_rate;
  if (ladder.size() > 1 || !came_over_time || !top.requests_per_s || *top.requests_per_s > 0.8 * top.load)
    return false;
  finding.headline = fmt::format("Of {}, the server finished only {} a second.", top.name(),
                                 format_number(*top.requests_per_s));
  finding.message =
      "Either it is overloaded, or the measurement was short beside a request's time. A much lower rate "
      "beside this one would tell.";
  return true;
}

void describe_rise(Finding& finding, const Ladder& ladder) {
  const Rung& top = ladder.back();
  finding.message = analysis::time_per_token_ms(top.point) ? "No queue shows in the figures."
                                                           : "Without TPOT, the figures cannot show a queue.";
  if (1.5 * ladder.front().load > top.load) {
    finding.headline =
        fmt::format("The measurements up to {} do not show where throughput stops rising.", top.name());
    finding.message += " Only a much lower or higher level can tell whether more load gives more throughput.";
  } else if (const Rung& below = ladder[ladder.size() - 2]; below.point.tok_s > top.point.tok_s) {
    finding.headline =
        fmt::format("No limit on throughput was found up to {}, although {} had more throughput.", top.name(),
                    below.name());
  } else {
    finding.headline = fmt::format("Throughput still rises at {}, where it is {} tokens/s.", top.name(),
                                   format_number(top.point.tok_s.value()));
  }
}

}  // namespace

void describe_no_wall(Finding& finding, const Ladder& ladder, const analysis::Wall& wall) {
  const Rung& top = ladder.back();
  finding.remedy = "Measure higher loads too. commroof load finds the wall by itself if you name no levels.";
  if (const auto failing = first_failing_above(top)) {
    finding.headline = fmt::format("Requests fail with {}, and no other wall shows below that.", *failing);
    finding.message = "A level with failed requests says nothing about the server's speed.";
    finding.remedy =
        "If the server or a proxy refuses them, raise its limit on requests. Otherwise see its log.";
  } else if (describe_doubt(finding, ladder)) {
    finding.remedy = "commroof load finds the wall by itself if you name no levels.";
  } else if (wall.knee != nullptr) {
    *finding.headline += ", and the figures do not show why.";
    finding.remedy = "Measure with commroof load, or add what is missing to the table.";
    if (!analysis::time_per_token_ms(top.point)) {
      finding.message = "Without TPOT, a queue cannot be told from a slow step.";
    } else if (!top.is_closed_loop() && !top.lengths.output) {
      finding.message = "Without the counts of requests and output tokens, the length of a queue is unknown.";
    } else {
      finding.message = "TPOT hardly rose, and few requests waited.";
      finding.remedy = "Measure higher loads, with more requests at each.";
    }
  } else {
    describe_rise(finding, ladder);
  }
}

}  // namespace commroof::diagnosis::rules
