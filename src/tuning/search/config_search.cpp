#include "tuning/search/config_search.hpp"

#include <algorithm>
#include <cmath>
#include <random>

#include "stats/difference.hpp"
#include "tuning/search/interleaved_rounds.hpp"

namespace commroof::tuning {
namespace {

struct ConfigCandidate {
  const ConfigChange* change = nullptr;  ///< It is null for the control.
  CandidateStatus status = CandidateStatus::untried;
  std::string remark{};
  std::vector<double> scores{};  ///< Each is a mean log time, on top of the current control.
  double last_gain = 0;

  [[nodiscard]] bool may_run() const {
    return status == CandidateStatus::untried || status == CandidateStatus::dropped;
  }
};

class ConfigSearch {
 public:
  ConfigSearch(Benchmarker& benchmarker, const TuneTarget& target, ProcessConfig start, Seconds deadline)
      : benchmarker_(benchmarker), target_(target), config_(std::move(start)), deadline_(deadline) {}

  std::vector<ConfigChange> run(const std::vector<ConfigChange>& changes, TuneRecord& record) {
    for (const ConfigChange& change : changes) candidates_.push_back({&change});
    std::vector<ConfigChange> winners;
    while (ConfigCandidate* const winner = find_next_winner()) {
      winner->status = CandidateStatus::chosen;
      winners.push_back(*winner->change);
      config_ = winner->change->applied_to(config_);
      control_.scores = winner->scores;
      decided_groups_.push_back(winner->change->group);
    }
    TuneStep& step = record.steps.back();
    step.remark = control_.remark;
    for (const ConfigCandidate& candidate : candidates_)
      record.candidates.push_back({step.stage, candidate.change->name, candidate.status, candidate.remark});
    return winners;
  }

 private:
  [[nodiscard]] double gain_of(const ConfigCandidate& candidate) const {
    return stats::mean(control_.scores) - stats::mean(candidate.scores);
  }

  /// Returns the standard deviation between processes. It is pooled, since no candidate has enough alone.
  [[nodiscard]] double noise() const {
    constexpr double kMinNoise = 0.005;
    double squares = 0;
    double freedom = 0;
    const auto add = [&](const ConfigCandidate& candidate) {
      if (candidate.scores.size() < 2) return;
      freedom += static_cast<double>(candidate.scores.size() - 1);
      squares += static_cast<double>(candidate.scores.size() - 1) *
                 std::pow(stats::standard_deviation(candidate.scores), 2);
    };
    add(control_);
    std::ranges::for_each(candidates_, add);
    return std::max(std::sqrt(squares / std::max(freedom, 1.0)), kMinNoise);
  }

  [[nodiscard]] double standard_error(const ConfigCandidate& candidate) const {
    return noise() * std::sqrt((1 / static_cast<double>(control_.scores.size())) +
                               (1 / static_cast<double>(candidate.scores.size())));
  }

  [[nodiscard]] bool leads_by(const ConfigCandidate& candidate, double errors) const {
    return candidate.scores.size() >= 2 &&
           gain_of(candidate) >= std::max(std::log(kMinSpeedup), errors * standard_error(candidate));
  }

  [[nodiscard]] bool has_time(int processes = 1) const {
    return benchmarker_.elapsed() + (process_time_ * processes) < deadline_;
  }

  void measure(ConfigCandidate& candidate) {
    const bool is_control = candidate.change == nullptr;
    const Seconds start = benchmarker_.elapsed();
    const auto read = [&] {
      return benchmarker_.measure(is_control ? config_ : candidate.change->applied_to(config_), target_.sizes,
                                  MeasureMode::coarse, is_control ? "control" : candidate.change->name);
    };
    TrialResults results = read();
    if (is_control && results.failure) {
      candidate.remark = "The baseline failed once, and was run again: " + results.failure->message;
      if (results.failure->kind != CandidateStatus::wrong_results) results = read();
      if (results.failure) throw_baseline_failure(*results.failure, config_.environment);
    }
    candidate.status = results.failure ? results.failure->kind : CandidateStatus::dropped;
    if (results.failure) {
      candidate.remark = results.failure->message;
      return;
    }
    process_time_ = benchmarker_.elapsed() - start;
    candidate.scores.push_back(mean_log_time(target_.mix, results.points));
  }

  /// The candidates that gained most so far go first, since time may run out.
  std::vector<ConfigCandidate*> eligible_candidates() {
    std::vector<ConfigCandidate*> active;
    for (ConfigCandidate& candidate : candidates_) {
      candidate.scores.clear();
      if (candidate.may_run() &&
          std::ranges::find(decided_groups_, candidate.change->group) == decided_groups_.end())
        active.push_back(&candidate);
    }
    std::ranges::stable_sort(active, std::greater{}, &ConfigCandidate::last_gain);
    return active;
  }

  /// The first round measures at least one candidate, and leaves time for its leader to run again.
  void run_round(std::vector<ConfigCandidate*> active, bool is_first) {
    const ConfigCandidate* const leader = active.front();
    if (is_first && control_.scores.empty()) measure(control_);
    if (!is_first) std::shuffle(active.begin(), active.end(), random_);
    active.insert(active.begin() + static_cast<std::ptrdiff_t>(random_() % active.size()), &control_);
    for (ConfigCandidate* candidate : active) {
      const bool is_needed = (candidate == leader || candidate == &control_) && candidate->scores.size() < 2;
      if (is_needed || has_time(is_first ? 2 : 1)) measure(*candidate);
    }
  }

  void prune(std::vector<ConfigCandidate*>& active) const {
    const std::size_t max_count = std::max<std::size_t>(2, (active.size() + 2) / 3);
    std::erase_if(active, [](const ConfigCandidate* candidate) {
      return !candidate->may_run() || candidate->scores.empty();
    });
    for (ConfigCandidate* candidate : active) candidate->last_gain = gain_of(*candidate);
    std::erase_if(active, [&](const ConfigCandidate* candidate) {
      return candidate->last_gain + standard_error(*candidate) < std::log(kMinSpeedup);
    });
    std::ranges::stable_sort(active, std::greater{}, &ConfigCandidate::last_gain);
    // A candidate far behind the leader would only delay it, and competes again for the next winner.
    const double threshold =
        active.empty() ? 0 : active.front()->last_gain - (3 * standard_error(*active.front()));
    std::erase_if(active, [&](const ConfigCandidate* candidate) { return candidate->last_gain < threshold; });
    active.resize(std::min(active.size(), max_count));
  }

  ConfigCandidate* find_next_winner() {
    constexpr int kMaxRounds = 5;
    std::vector<ConfigCandidate*> active = eligible_candidates();
    for (int round = 0; round < kMaxRounds && !active.empty(); ++round) {
      // However short the budget, one candidate gets the two scores that it needs to win.
      const bool is_owed = round == 0 ? decided_groups_.empty() : round == 1;
      if (!is_owed && !has_time(round == 0 ? 2 : 1)) break;
      run_round(active, round == 0);
      prune(active);
      if (!active.empty() && leads_by(*active.front(), 3)) return active.front();
    }
    // The confirmation is the real test, so a fair lead is enough to be sent there.
    return !active.empty() && leads_by(*active.front(), 2) ? active.front() : nullptr;
  }

  Benchmarker& benchmarker_;
  const TuneTarget& target_;
  ProcessConfig config_;
  Seconds deadline_;
  Seconds process_time_{};
  ConfigCandidate control_;
  std::vector<ConfigCandidate> candidates_;
  Strings decided_groups_;
  std::mt19937 random_{static_cast<unsigned>(target_.sizes.size())};
};

}  // namespace

std::vector<ConfigChange> search_configs(Benchmarker& benchmarker, const TuneTarget& target,
                                         const ProcessConfig& start, const std::vector<ConfigChange>& changes,
                                         Seconds deadline, TuneRecord& record) {
  return ConfigSearch(benchmarker, target, start, deadline).run(changes, record);
}

}  // namespace commroof::tuning
