#include "tuning/search/algorithm_search.hpp"

#include <algorithm>
#include <bit>
#include <random>
#include <span>

#include "stats/quantiles.hpp"
#include "tuning/search/interleaved_rounds.hpp"

namespace commroof::tuning {
namespace {

/// A family is an algorithm with a protocol, whatever the number of channels.
std::vector<TunerOverride> families_for(const TuneTarget& target, Collective collective) {
  const bool is_all_reduce = collective == Collective::all_reduce;
  std::vector<TunerOverride> families;
  for (const Protocol protocol : {Protocol::ll, Protocol::ll128, Protocol::simple}) {
    families.push_back(force_algorithm(TunerAlgorithm::ring, protocol, 0));
    if (is_all_reduce) families.push_back(force_algorithm(TunerAlgorithm::tree, protocol, 0));
  }
  const auto add = [&](bool can_exist, TunerAlgorithm algorithm) {
    if (can_exist && !traits(collective).is_rooted())
      families.push_back(force_algorithm(algorithm, Protocol::simple, 0));
  };
  add(target.has_nvlink, TunerAlgorithm::nvls);
  add(target.has_nvlink && target.nodes > 1 && is_all_reduce, TunerAlgorithm::nvls_tree);
  add(target.nodes > 1, TunerAlgorithm::collnet_direct);
  add(target.nodes > 1 && is_all_reduce, TunerAlgorithm::collnet_chain);
  add(target.nodes == target.ranks && !is_all_reduce, TunerAlgorithm::pat);
  return families;
}

bool same_family(const TunerOverride& a, const TunerOverride& b) {
  return a.algorithm == b.algorithm && a.protocol == b.protocol;
}

struct AlgorithmCandidate {
  std::size_t size;
  TunerOverride forced;
  int channels = 0;              ///< NCCL may use fewer than the override allows.
  std::vector<double> ratios{};  ///< Each is a time divided by that of NCCL's choice in the same process.
  bool is_active = false;

  [[nodiscard]] double ratio() const { return stats::median(ratios); }
};

class AlgorithmSearch {
 public:
  AlgorithmSearch(Benchmarker& benchmarker, const TuneTarget& target, const ProcessConfig& config,
                  Seconds deadline, TuneRecord& record)
      : benchmarker_(benchmarker), target_(target), config_(config), deadline_(deadline), record_(record) {}

  std::vector<TunerOverride> run() {
    constexpr int kMaxRounds = 4;
    list_candidates();
    trace_candidates();
    for (int round = 0; round < kMaxRounds && !why_skipped_ && (round == 0 || has_time()); ++round) {
      if (!time_round(round == 0 ? MeasureMode::coarse : MeasureMode::precise)) break;
      for (std::size_t size = 0; size < target_.sizes.size(); ++size) prune(size, round);
    }
    if (!why_skipped_) return choose();
    record_.steps.back().status = StepStatus::skipped;
    record_.steps.back().remark = *why_skipped_;
    return {};
  }

 private:
  [[nodiscard]] bool has_time() const { return benchmarker_.elapsed() + last_round_ < deadline_; }

  TuneCandidate& report_entry(const AlgorithmCandidate& candidate) {
    const std::string name =
        fmt::format("{}: {} {}", name_of(target_.sizes[candidate.size].collective),
                    name_of(candidate.forced.algorithm), name_of(candidate.forced.protocol));
    const auto known = std::ranges::find(record_.candidates, name, &TuneCandidate::name);
    if (known != record_.candidates.end()) return *known;
    return record_.candidates.emplace_back(
        TuneCandidate{TuneStage::rules, name, CandidateStatus::refused, "NCCL does not allow it here."});
  }

  void list_candidates() {
    constexpr std::array kCounts{1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, kMaxChannels};
    // NCCL gives a channel no less than this, and a handful of them cannot carry a large message well.
    constexpr Bytes kMinBytesPerChannel = kKiB;
    constexpr Bytes kMaxBytesPerChannel = 16 * kMiB;
    for (std::size_t size = 0; size < target_.sizes.size(); ++size) {
      const Trial& trial = target_.sizes[size];
      for (const TunerOverride& family : families_for(target_, trial.collective)) {
        const bool takes_count =
            family.algorithm <= TunerAlgorithm::ring || family.algorithm >= TunerAlgorithm::nvls_tree;
        if (!takes_count) candidates_.push_back({size, family});
        for (const int count : takes_count ? std::span<const int>(kCounts) : std::span<const int>()) {
          const Bytes each = trial.bytes / static_cast<Bytes>(count);
          if ((count == 1 || each >= kMinBytesPerChannel) && (count >= 8 || each <= kMaxBytesPerChannel))
            candidates_.push_back({size, force_algorithm(family.algorithm, family.protocol, count)});
        }
      }
    }
  }

  /// Runs the candidates and NCCL's own choice in one process. After a failure, it drops the family that was
  /// running and starts again. Returns false if that cannot help.
  template <class OnPoint>
  bool run_process(const ProcessConfig& config, MeasureMode mode, OnPoint on_point) {
    while (true) {
      std::vector<AlgorithmCandidate*> order;
      std::vector<Trial> trials;
      for (std::size_t size = 0; size < target_.sizes.size(); ++size) add_trials(size, mode, order, trials);
      if (trials.empty()) return false;
      const TrialResults results =
          benchmarker_.measure(config, trials, mode, fmt::format("{} choices", trials.size()));
      if (!results.failure) {
        for (std::size_t i = 0; i < trials.size(); ++i) {
          if (order[i] != nullptr)
            on_point(*order[i], results.points[i],
                     median_point(target_.sizes[order[i]->size], trials, results.points));
        }
        return true;
      }
      const AlgorithmCandidate* const failed =
          results.points.size() < order.size() ? order[results.points.size()] : nullptr;
      if (failed == nullptr && results.failure->kind == CandidateStatus::wrong_results)
        throw_baseline_failure(*results.failure, config.environment);
      if (failed == nullptr || results.points.empty()) {
        why_skipped_ = "With the plugin loaded, NCCL's own choice failed: " + results.failure->message;
        return false;
      }
      disqualify(*failed, *results.failure);
      if (!has_time()) return false;
    }
  }

  void add_trials(std::size_t size, MeasureMode mode, std::vector<AlgorithmCandidate*>& order,
                  std::vector<Trial>& trials) {
    const bool all = mode == MeasureMode::trace;
    std::vector<AlgorithmCandidate*> active;
    for (AlgorithmCandidate& candidate : candidates_) {
      if (candidate.size == size && (all || candidate.is_active)) active.push_back(&candidate);
    }
    if (active.empty()) return;
    active.insert(active.begin(), nullptr);
    for (std::size_t repeat = 0;
         repeat < (mode == MeasureMode::precise ? timings_per_process(target_.sizes[size]) : 1); ++repeat) {
      // A process starts with the control, so that a failure to start is not blamed on a candidate.
      if (!all) std::shuffle(active.begin() + (order.empty() ? 1 : 0), active.end(), random_);
      for (AlgorithmCandidate* candidate : active) {
        order.push_back(candidate);
        trials.push_back(target_.sizes[size]);
        if (candidate != nullptr) trials.back().tuner_override = candidate->forced;
      }
    }
  }

  void disqualify(const AlgorithmCandidate failed, const CandidateFailure& failure) {
    const Trial& trial = target_.sizes[failed.size];
    TuneCandidate& record = report_entry(failed);
    record.status = failure.kind;
    record.remark = fmt::format("It ran as {} at {}: {}", describe_override(failed.forced),
                                format_size(trial.bytes), failure.message);
    std::erase_if(candidates_, [&](const AlgorithmCandidate& other) {
      return target_.sizes[other.size].collective == trial.collective &&
             same_family(other.forced, failed.forced);
    });
  }

  /// Only NCCL's log tells which overrides it allows, and which of them run the same way.
  void trace_candidates() {
    ProcessConfig eager = config_;
    eager.launch = Launch::eager;
    std::vector<AlgorithmCandidate> distinct;
    const auto keep_if_distinct = [&](AlgorithmCandidate& candidate, const Point& point,
                                      const Point& control) {
      TuneCandidate& entry = report_entry(candidate);
      if (!follows_override(point.choice, candidate.forced)) return;
      entry = {TuneStage::rules, entry.name, CandidateStatus::dropped};
      candidate.channels = point.choice.channels.value_or(candidate.forced.channels);
      const bool repeats = !distinct.empty() && distinct.back().size == candidate.size &&
                           same_family(distinct.back().forced, candidate.forced) &&
                           distinct.back().channels == candidate.channels;
      if (!repeats && point.choice != control.choice) distinct.push_back(candidate);
    };
    const bool has_run = run_process(eager, MeasureMode::trace, keep_if_distinct);
    candidates_ = std::move(distinct);
    if (!has_run && !why_skipped_) why_skipped_ = "Failed candidates used up the time for this stage.";
    if (candidates_.empty() && !why_skipped_)
      why_skipped_ =
          "The tuner plugin could not change any algorithm. The search needs NCCL 2.22 or later, and a tuner "
          "has no effect on symmetric kernels.";
    // The first round tries only powers of two and each family's most channels, to show where to look.
    for (auto one = candidates_.begin(); one != candidates_.end(); ++one) {
      const bool has_most = one + 1 == candidates_.end() || one[1].size != one->size ||
                            !same_family(one[1].forced, one->forced);
      one->is_active = has_most || std::has_single_bit(one->forced.channels);
    }
  }

  bool time_round(MeasureMode mode) {
    const Seconds start = benchmarker_.elapsed();
    const bool has_run = run_process(
        config_, mode, [](AlgorithmCandidate& candidate, const Point& point, const Point& control) {
          candidate.ratios.push_back(point.time_us / control.time_us);
        });
    // Later rounds are much shorter than the first.
    last_round_ = (benchmarker_.elapsed() - start) / (mode == MeasureMode::coarse ? 2 : 1);
    return has_run;
  }

  std::vector<AlgorithmCandidate*> ranking_at(std::size_t size) {
    std::vector<AlgorithmCandidate*> ranking;
    for (AlgorithmCandidate& candidate : candidates_) {
      if (candidate.size == size && candidate.is_active && !candidate.ratios.empty())
        ranking.push_back(&candidate);
    }
    std::ranges::stable_sort(ranking, {}, &AlgorithmCandidate::ratio);
    return ranking;
  }

  void prune(std::size_t size, int round) {
    const std::size_t max_count = round == 0 ? 5 : 3;
    const double slack = round == 0 ? 1.1 : 1.04;
    const std::vector<AlgorithmCandidate*> ranking = ranking_at(size);
    for (std::size_t place = 0; place < ranking.size(); ++place)
      ranking[place]->is_active =
          place < max_count &&
          ranking[place]->ratio() < slack * std::min(ranking[0]->ratio(), 1 / kMinSpeedup);
    if (round > 0 || ranking.empty() || !ranking[0]->is_active) return;
    for (AlgorithmCandidate& other : candidates_) {
      const bool is_neighbour = other.size == size && same_family(other.forced, ranking[0]->forced) &&
                                other.channels < 2 * ranking[0]->channels &&
                                2 * other.channels > ranking[0]->channels;
      other.is_active = other.is_active || is_neighbour;
    }
  }

  /// Among the candidates within 1% of the best, this chooses the one that uses the fewest SMs.
  std::vector<TunerOverride> choose() {
    constexpr double kAsGood = 1.01;
    std::vector<TunerOverride> overrides;
    for (std::size_t size = 0; size < target_.sizes.size(); ++size) {
      std::vector<AlgorithmCandidate*> ranking = ranking_at(size);
      if (ranking.empty()) continue;
      const double threshold = std::min(kAsGood * ranking[0]->ratio(), 1 / kMinSpeedup);
      std::erase_if(ranking, [&](const AlgorithmCandidate* one) { return one->ratio() > threshold; });
      if (ranking.empty()) continue;
      const AlgorithmCandidate& best = *std::ranges::min(ranking, {}, &AlgorithmCandidate::channels);
      overrides.resize(target_.sizes.size());
      overrides[size] = best.forced;
      report_entry(best).status = CandidateStatus::chosen;
    }
    return overrides;
  }

  Benchmarker& benchmarker_;
  const TuneTarget& target_;
  const ProcessConfig& config_;
  Seconds deadline_;
  TuneRecord& record_;
  Seconds last_round_{};
  std::vector<AlgorithmCandidate> candidates_;  ///< They are sorted by size, family and channels.
  std::optional<std::string> why_skipped_;
  std::mt19937 random_{static_cast<unsigned>(target_.sizes.size())};
};

}  // namespace

bool follows_override(const Choice& choice, const TunerOverride& forced) {
  return choice.algorithm == uppercase(name_of(forced.algorithm)) &&
         choice.protocol == uppercase(name_of(forced.protocol));
}

std::vector<TunerOverride> search_algorithms(Benchmarker& benchmarker, const TuneTarget& target,
                                             const ProcessConfig& config, Seconds deadline,
                                             TuneRecord& record) {
  return AlgorithmSearch(benchmarker, target, config, deadline, record).run();
}

}  // namespace commroof::tuning
