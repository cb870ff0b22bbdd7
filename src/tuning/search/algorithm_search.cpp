#include "tuning/search/algorithm_search.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <random>
#include <span>

#include "stats/quantiles.hpp"
#include "tuning/search/interleaved_rounds.hpp"

namespace commroof::tuning {
namespace {

/// An algorithm and a protocol, as a pin without channels.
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

TunerOverride family_of(TunerOverride forced) {
  forced.channels = 0;
  return forced;
}

std::string describe_family(Collective collective, const TunerOverride& forced) {
  return fmt::format("{}: {} {}", name_of(collective), name_of(forced.algorithm), name_of(forced.protocol));
}

struct AlgorithmCandidate {
  std::size_t size;
  TunerOverride forced;
  int channels = 0;              ///< That NCCL really uses.
  std::vector<double> ratios{};  ///< Its time over NCCL's own choice's in the same process, for each reading.
  bool is_active = false;

  [[nodiscard]] double ratio() const { return stats::median(ratios); }
};

class AlgorithmSearch {
 public:
  AlgorithmSearch(Benchmarker& benchmarker, const TuneTarget& target, const ProcessConfig& config, Seconds deadline)
      : benchmarker_(benchmarker), target_(target), config_(config), deadline_(deadline) {
    result_.overrides.resize(target.sizes.size());
  }

  AlgorithmSearchResult run() {
    constexpr int kMaxRounds = 4;
    list_candidates();
    trace_candidates();
    for (int round = 0; round < kMaxRounds && !result_.why_skipped && (round == 0 || has_time()); ++round) {
      if (!time_round(round == 0 ? MeasureMode::coarse : MeasureMode::precise)) break;
      for (std::size_t size = 0; size < target_.sizes.size(); ++size) prune(size, round);
    }
    if (!result_.why_skipped) choose();
    return std::move(result_);
  }

 private:
  [[nodiscard]] bool has_time() const { return benchmarker_.elapsed() + last_round_ < deadline_; }

  TuneCandidate& record_of(const AlgorithmCandidate& candidate) {
    const std::string name = describe_family(target_.sizes[candidate.size].collective, candidate.forced);
    const auto known = std::ranges::find(result_.candidates, name, &TuneCandidate::name);
    if (known != result_.candidates.end()) return *known;
    return result_.candidates.emplace_back(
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

  /// One process for the chosen contenders, size by size, with NCCL's own choice among them. After a failure,
  /// the algorithm and protocol that were under way drop out, and it starts again. False if that cannot help.
  template <class OnPoint>
  bool run_process(const ProcessConfig& config, MeasureMode mode, OnPoint on_point) {
    while (true) {
      std::vector<AlgorithmCandidate*> order;
      std::vector<Trial> trials;
      for (std::size_t size = 0; size < target_.sizes.size(); ++size) line_up(size, mode, order, trials);
      if (trials.empty()) return false;
      const TrialResults results = benchmarker_.measure(config, trials, mode, fmt::format("{} choices", trials.size()));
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
        fail_with_defaults(*results.failure, config.environment);
      if (failed == nullptr || results.points.empty()) {
        result_.why_skipped =
            "With the plugin loaded, NCCL's own choice failed: " + results.failure->message;
        return false;
      }
      disqualify(*failed, *results.failure);
      if (!has_time()) return false;
    }
  }

  void line_up(std::size_t size, MeasureMode mode, std::vector<AlgorithmCandidate*>& order, std::vector<Trial>& trials) {
    const bool all = mode == MeasureMode::trace;
    std::vector<AlgorithmCandidate*> active;
    for (AlgorithmCandidate& candidate : candidates_) {
      if (candidate.size == size && (all || candidate.is_active)) active.push_back(&candidate);
    }
    if (active.empty()) return;
    active.insert(active.begin(), nullptr);
    for (std::size_t repeat = 0; repeat < (mode == MeasureMode::precise ? timings_per_process(target_.sizes[size]) : 1); ++repeat) {
      // A process starts with the control, so that a failure to start is not blamed on a contender.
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
    TuneCandidate& record = record_of(failed);
    record.status = failure.kind;
    record.remark =
        fmt::format("As {} at {}: {}", describe_override(failed.forced), format_size(trial.bytes), failure.message);
    std::erase_if(candidates_, [&](const AlgorithmCandidate& other) {
      return target_.sizes[other.size].collective == trial.collective &&
             family_of(other.forced) == family_of(failed.forced);
    });
  }

  /// Only NCCL's log tells which pins it allows, and which come to the same thing.
  void trace_candidates() {
    ProcessConfig eager = config_;
    eager.launch = Launch::eager;
    std::vector<AlgorithmCandidate> distinct;

    const bool has_run =
        run_process(eager, MeasureMode::trace, [&](AlgorithmCandidate& candidate, const Point& point, const Point& control) {
          TuneCandidate& record = record_of(candidate);
          if (!follows_override(point.choice, candidate.forced)) return;
          record = {TuneStage::rules, record.name, CandidateStatus::dropped};
          candidate.channels = point.choice.channels.value_or(candidate.forced.channels);
          const bool repeats = !distinct.empty() && distinct.back().size == candidate.size &&
                               family_of(distinct.back().forced) == family_of(candidate.forced) &&
                               distinct.back().channels == candidate.channels;
          if (!repeats && point.choice != control.choice) distinct.push_back(candidate);
        });
    candidates_ = std::move(distinct);
    if (!has_run && !result_.why_skipped) result_.why_skipped = "Failures used up its time.";
    if (candidates_.empty() && !result_.why_skipped)
      result_.why_skipped =
          "NCCL's log shows no choice that the plugin could change. It needs NCCL 2.22 or later, and has no "
          "say over symmetric kernels.";
    // The counts in between wait for a round that shows where to look.
    for (auto one = candidates_.begin(); one != candidates_.end(); ++one) {
      const bool has_most = one + 1 == candidates_.end() || one[1].size != one->size ||
                            family_of(one[1].forced) != family_of(one->forced);
      one->is_active = has_most || std::has_single_bit(one->forced.channels);
    }
  }

  bool time_round(MeasureMode mode) {
    const Seconds start = benchmarker_.elapsed();
    const bool has_run =
        run_process(config_, mode, [](AlgorithmCandidate& candidate, const Point& point, const Point& control) {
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
          place < max_count && ranking[place]->ratio() < slack * std::min(ranking[0]->ratio(), 1 / kMinSpeedup);
    if (round > 0 || ranking.empty() || !ranking[0]->is_active) return;
    for (AlgorithmCandidate& other : candidates_) {
      const bool is_neighbour = other.size == size && family_of(other.forced) == family_of(ranking[0]->forced) &&
                                other.channels < 2 * ranking[0]->channels &&
                                2 * other.channels > ranking[0]->channels;
      other.is_active = other.is_active || is_neighbour;
    }
  }

  /// Of those that are as good as the best, the one on the fewest SMs.
  void choose() {
    constexpr double kAsGood = 1.01;
    for (std::size_t size = 0; size < target_.sizes.size(); ++size) {
      std::vector<AlgorithmCandidate*> ranking = ranking_at(size);
      if (ranking.empty()) continue;
      const double threshold = std::min(kAsGood * ranking[0]->ratio(), 1 / kMinSpeedup);
      std::erase_if(ranking, [&](const AlgorithmCandidate* candidate) { return candidate->ratio() > threshold; });
      if (ranking.empty()) continue;
      const AlgorithmCandidate& best = *std::ranges::min(ranking, {}, &AlgorithmCandidate::channels);
      result_.overrides[size] = best.forced;
      record_of(best).status = CandidateStatus::chosen;
    }
  }

  Benchmarker& benchmarker_;
  const TuneTarget& target_;
  const ProcessConfig& config_;
  Seconds deadline_;
  Seconds last_round_{};
  std::vector<AlgorithmCandidate> candidates_;  ///< By size, family and channels.
  AlgorithmSearchResult result_;
  std::mt19937 random_{static_cast<unsigned>(target_.sizes.size())};
};

}  // namespace

bool follows_override(const Choice& choice, const TunerOverride& forced) {
  return choice.algorithm == uppercase(name_of(forced.algorithm)) &&
         choice.protocol == uppercase(name_of(forced.protocol));
}

AlgorithmSearchResult search_algorithms(Benchmarker& benchmarker, const TuneTarget& target, const ProcessConfig& config, Seconds deadline) {
  return AlgorithmSearch(benchmarker, target, config, deadline).run();
}

}  // namespace commroof::tuning
