// The user's own bar: a least bandwidth, a largest latency, or a reference result.

#include <algorithm>
#include <map>

#include "analysis/link_budget.hpp"
#include "analysis/pairs.hpp"
#include "diagnosis/rules.hpp"
#include "stats/quantiles.hpp"
#include "util/rank_list.hpp"
#include "util/text.hpp"

namespace commroof::diagnosis::rules {
namespace {

/// Latency differs more between equal machines than bandwidth does.
constexpr double kLatencyTolerances = 3;

/// One figure of a run beside what is required of it.
struct BarCheck {
  bool is_latency;
  std::optional<double> measured;  ///< It is empty if the run does not show the figure.
  double required;
  std::string origin;
  std::optional<Bytes> bytes{};  ///< The size, if the figure is not the peak.

  [[nodiscard]] bool is_met() const { return is_latency ? measured <= required : measured >= required; }
};

std::string describe_requirement(const BarCheck& check) {
  return check.is_latency
             ? fmt::format("a latency of at most {} ({})", format_time(check.required), check.origin)
             : fmt::format("a busbw of at least {} ({})", format_bandwidth(check.required), check.origin);
}

Quote quote_check(const Subject& subject, const BarCheck& check) {
  const Source source = subject.source();
  if (!check.measured) {
    return {source, fmt::format("{}{} has no {}", subject.collective_name(), subject.on_its_host(),
                                check.is_latency ? "size of 64 KiB or less" : "busbw")};
  }
  const std::string figure = check.is_latency
                                 ? fmt::format("takes {} for small messages", format_time(*check.measured))
                                 : fmt::format("reaches a busbw of {}{}", format_bandwidth(*check.measured),
                                               check.bytes ? " at " + format_size(*check.bytes) : "");
  return {source, fmt::format("{} {}{}", subject.collective_name(), figure, subject.on_its_host())};
}

/// A limit for a collective is not meant for a run that also times an RMSNorm.
bool times_only(const Run& run, Collective collective) {
  return run.collective == collective && !rmsnorm_size_of(run);
}

/// Runs that can stand in for each other.
std::string shape_for_reference(const Run& run) {
  return fmt::format("{} on {} ranks in {} nodes, {}", run.collective ? describe_work(run) : "a collective",
                     run.ranks.value_or(0), run.nodes.value_or(0), name_of(run.launch));
}

/// One name for each kind of GPU, however the input spells it. It is empty if the input names none.
std::string gpu_for_reference(const Result& result, const Run& run) {
  const hardware::GpuSpec* const known = analysis::gpu_spec(result, run);
  return known != nullptr ? known->name : analysis::gpu_name(result, run).value_or("");
}

using TimesBySize = std::map<Bytes, std::vector<double>>;

/// The times of the reference's runs, by their shape and their GPU.
class ReferenceTimes {
 public:
  explicit ReferenceTimes(const Result& reference) {
    for (const Run& run : reference.runs) {
      TimesBySize& times = times_[shape_for_reference(run)][gpu_for_reference(reference, run)];
      for (const Point& point : analysis::curve_of(run)) {
        if (point.time_us > 0) times[point.bytes].push_back(point.time_us);
      }
    }
  }

  /// Where a side names no GPU, the shape alone decides, unless that leaves several GPUs to choose from.
  [[nodiscard]] const TimesBySize* of(const Run& run, const std::string& gpu) const {
    const auto shape = times_.find(shape_for_reference(run));
    if (shape == times_.end()) return nullptr;
    const auto& by_gpu = shape->second;
    if (const auto same = by_gpu.find(gpu); same != by_gpu.end()) return &same->second;
    const auto& [only_gpu, times] = *by_gpu.begin();
    return by_gpu.size() == 1 && (gpu.empty() || only_gpu.empty()) ? &times : nullptr;
  }

 private:
  std::map<std::string, std::map<std::string, TimesBySize>> times_;
};

/// The busbw that one of the run's sizes would have at this time. Its collective and ranks must be known.
double busbw_at_time(const Run& run, Bytes bytes, double time_us) {
  const int ranks = run.ranks.value();
  const auto shares = static_cast<Bytes>(label_value(run, kSizeLabel) == kSizePerRank ? ranks : 1);
  Point point{.bytes = bytes * shares, .time_us = time_us};
  derive_bandwidths(point, run.collective.value(), ranks);
  return point.busbw_gbs.value();
}

/// Compares the largest size that both have, and the small sizes that both have. Without any it gives
/// nothing.
std::vector<BarCheck> checks_against(const TimesBySize& times, const Run& run, double tolerance) {
  std::optional<BarCheck> bandwidth;
  std::vector<double> own_small;
  std::vector<double> their_small;
  for (const Point& point : analysis::curve_of(run)) {
    const auto theirs = times.find(point.bytes);
    if (theirs == times.end()) continue;
    const double their_us = stats::median(theirs->second);
    if (point.bytes <= analysis::kDefaultFloorLimit) {
      own_small.push_back(point.time_us);
      their_small.push_back(their_us);
    } else if (point.busbw_gbs && run.collective && run.ranks) {
      const double their_gbs = busbw_at_time(run, point.bytes, their_us);
      bandwidth = {false, point.busbw_gbs, their_gbs * (1 - tolerance),
                   fmt::format("{:g}% under the reference", 100 * tolerance), point.bytes};
    }
  }
  std::vector<BarCheck> checks;
  if (bandwidth) checks.push_back(*bandwidth);
  if (!own_small.empty()) {
    const double allowed = kLatencyTolerances * tolerance;
    checks.push_back({true, stats::median(own_small), stats::median(their_small) * (1 + allowed),
                      fmt::format("{:g}% over the reference", 100 * allowed)});
  }
  return checks;
}

/// Applies a bar to the runs of one Result.
class BarJudge {
 public:
  explicit BarJudge(Diagnosis& diagnosis) : diagnosis_(diagnosis), reference_(diagnosis.bar.reference) {
    for (const Subject& subject : diagnosis.subjects) {
      if (!subject.summary.peak) continue;
      has_all_reduce_ = has_all_reduce_ || times_only(subject.run, Collective::all_reduce);
      spans_nodes_ = spans_nodes_ || (label_value(subject.run, kScopeLabel) && subject.run.nodes > 1);
      Sweeps& sweeps = sweeps_[siblings_of(subject.run)];
      sweeps.largest = std::max(sweeps.largest, analysis::curve_of(subject.run).back().bytes);
      sweeps.has_small_sizes = sweeps.has_small_sizes || subject.summary.floor_us.has_value();
    }
  }

  Findings judge() {
    for (Subject& subject : diagnosis_.subjects) {
      if (subject.summary.peak && subject.run.complete) judge_run(subject);
    }
    const Bar& bar = diagnosis_.bar;
    for (const auto* limits : {&bar.min_busbw_gbs, &bar.max_latency_us}) {
      for (const Bar::Limit& limit : *limits) {
        if (used_.contains(&limit)) continue;
        unchecked_.evidence.push_back(
            {.text = fmt::format("there is no complete run{} to hold to the limit of {:g}",
                                 limit.collective ? fmt::format(" of {}", name_of(*limit.collective)) : "",
                                 limit.value)});
      }
    }
    return findings();
  }

 private:
  /// What the sweeps of one test have between them. A short sweep beside a long one is there for the latency.
  struct Sweeps {
    Bytes largest = 0;
    bool has_small_sizes = false;
  };

  static std::string siblings_of(const Run& run) {
    return fmt::format("{} {} {} {}", run.source.value_or(Source{}).file,
                       join(analysis::members_of(run), " "), run.collective ? describe_work(run) : "",
                       run.ranks.value_or(0));
  }

  /// A limit for the run's own collective goes before one for none.
  const Bar::Limit* limit_for(const std::vector<Bar::Limit>& limits, const Run& run) {
    if (spans_nodes_ && label_value(run, kScopeLabel) && run.nodes == 1) return nullptr;
    const Bar::Limit* found = nullptr;
    for (const Bar::Limit& limit : limits) {
      const bool applies = limit.collective ? times_only(run, *limit.collective)
                                            : !has_all_reduce_ || times_only(run, Collective::all_reduce);
      if (applies) used_.insert(&limit);
      if (applies && (found == nullptr || limit.collective || !found->collective)) found = &limit;
    }
    return found;
  }

  std::vector<BarCheck> checks_of_reference(Subject& subject) {
    if (diagnosis_.bar.reference.runs.empty()) return {};
    const Run& run = subject.run;
    const std::string gpu = gpu_for_reference(subject.result, run);
    std::vector<BarCheck> checks;
    if (const TimesBySize* const times = reference_.of(run, gpu))
      checks = checks_against(*times, run, diagnosis_.bar.tolerance);
    if (checks.empty()) {
      add(unchecked_, subject,
          {subject.source(),
           fmt::format("the reference has no {}{} with any of these sizes{}", shape_for_reference(run),
                       gpu.empty() ? "" : fmt::format(", on {} GPUs", gpu), subject.on_its_host())});
    }
    return checks;
  }

  void judge_run(Subject& subject) {
    const Run& run = subject.run;
    const Bar& bar = diagnosis_.bar;
    const Sweeps& sweeps = sweeps_.at(siblings_of(run));
    std::vector<BarCheck> checks = checks_of_reference(subject);
    if (const Bar::Limit* const limit = limit_for(bar.min_busbw_gbs, run)) {
      subject.has_busbw_bar = true;
      if (analysis::curve_of(run).back().bytes == sweeps.largest)
        checks.push_back({false, subject.summary.peak->busbw_gbs, limit->value, "--min-busbw"});
    }
    if (const Bar::Limit* const limit = limit_for(bar.max_latency_us, run);
        limit != nullptr && (subject.summary.floor_us || !sweeps.has_small_sizes))
      checks.push_back({true, subject.summary.floor_us, limit->value, "--max-latency-us"});
    const bool passes =
        std::ranges::all_of(checks, [](const BarCheck& check) { return check.measured && check.is_met(); });
    for (const BarCheck& check : checks) {
      (check.is_latency ? subject.has_latency_bar : subject.has_busbw_bar) = true;
      if (!passes && check.measured && check.is_met()) continue;
      Finding& failure = check.measured ? missed_ : unchecked_;
      Finding& finding = passes ? met_ : failure;
      add(finding, subject, quote_check(subject, check));
      if (requirements_[finding.id].size() < kMaxHostsQuoted)
        add_unique(requirements_[finding.id], describe_requirement(check));
    }
  }

  static void add(Finding& finding, Subject& subject, Quote quote) {
    subject.add_to(finding);
    if (finding.evidence.size() < (finding.level == Level::info ? 4 : kMaxHostsQuoted))
      finding.evidence.push_back(std::move(quote));
    if (finding.id == FindingId::below_bar)
      std::ranges::copy(subject.lone_host(), std::back_inserter(finding.hosts));
  }

  Findings findings() {
    const auto count_runs = [](const Finding& finding, const char* of_one, const char* of_several) {
      return finding.runs.size() == 1 ? fmt::format("One run {}", of_one)
                                      : fmt::format("{} runs {}", finding.runs.size(), of_several);
    };
    sort_unique(missed_.hosts);
    missed_.message = count_runs(missed_, "misses", "miss") + " the bar that you set.";
    met_.message = count_runs(met_, "meets", "meet") + " the bar that you set.";
    Findings all;
    for (Finding* finding : {&missed_, &unchecked_, &met_}) {
      if (!requirements_[finding->id].empty()) finding->expected = join_in_prose(requirements_[finding->id]);
      if (!finding->evidence.empty()) all.push_back(std::move(*finding));
    }
    return all;
  }

  Diagnosis& diagnosis_;
  ReferenceTimes reference_;
  std::map<std::string, Sweeps> sweeps_;
  bool has_all_reduce_ = false;
  /// A cluster's run also has sweeps within each node, which the limits are not for.
  bool spans_nodes_ = false;
  std::set<const Bar::Limit*> used_;
  std::map<FindingId, Strings> requirements_;
  Finding missed_{
      .id = FindingId::below_bar,
      .level = Level::warning,
      .remedy =
          "Test again. If the figure stays, check the same files without the bar, to see how they "
          "compare with healthy hardware."};
  Finding unchecked_{.id = FindingId::bar_unchecked,
                     .level = Level::warning,
                     .message = "The inputs lack a figure that your bar needs, so they do not pass it.",
                     .remedy = "Measure the collective, the ranks and the sizes that the bar is for."};
  Finding met_{.id = FindingId::meets_bar};
};

}  // namespace

Findings below_bar(Diagnosis& diagnosis) {
  return diagnosis.bar.is_set() ? BarJudge(diagnosis).judge() : Findings{};
}

}  // namespace commroof::diagnosis::rules
