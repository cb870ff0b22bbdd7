#include "tuning/search/pin_search.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <random>
#include <span>

#include "stats/quantiles.hpp"
#include "tuning/search/rounds.hpp"

namespace commroof::tuning {
namespace {

using Fate = TuneCandidate::Fate;

/// An algorithm and a protocol, as a pin without channels.
std::vector<TunerOverride> families_for(const Goal& goal, Collective collective) {
  const bool is_all_reduce = collective == Collective::all_reduce;
  std::vector<TunerOverride> families;
  for (const Protocol protocol : {Protocol::ll, Protocol::ll128, Protocol::simple}) {
    families.push_back(force_algorithm(Algorithm::ring, protocol, 0));
    if (is_all_reduce) families.push_back(force_algorithm(Algorithm::tree, protocol, 0));
  }
  const auto add = [&](bool can_exist, Algorithm algorithm) {
    if (can_exist && !traits(collective).is_rooted())
      families.push_back(force_algorithm(algorithm, Protocol::simple, 0));
  };
  add(goal.has_nvlink, Algorithm::nvls);
  add(goal.has_nvlink && goal.nodes > 1 && is_all_reduce, Algorithm::nvls_tree);
  add(goal.nodes > 1, Algorithm::collnet_direct);
  add(goal.nodes > 1 && is_all_reduce, Algorithm::collnet_chain);
  add(goal.nodes == goal.ranks && !is_all_reduce, Algorithm::pat);
  return families;
}

TunerOverride family_of(TunerOverride pin) {
  pin.channels = 0;
  return pin;
}

std::string describe_family(Collective collective, const TunerOverride& pin) {
  return fmt::format("{}: {} {}", name_of(collective), name_of(pin.algorithm), name_of(pin.protocol));
}

struct Contender {
  std::size_t size;
  TunerOverride pin;
  int channels = 0;              ///< That NCCL really uses.
  std::vector<double> ratios{};  ///< Its time over NCCL's own choice's in the same process, for each reading.
  bool is_running = false;

  [[nodiscard]] double ratio() const { return stats::median(ratios); }
};

class PinSearch {
 public:
  PinSearch(Lab& lab, const Goal& goal, const Setup& setup, Seconds deadline)
      : lab_(lab), goal_(goal), setup_(setup), deadline_(deadline) {
    outcome_.pins.resize(goal.sizes.size());
  }

  PinOutcome run() {
    constexpr int kMaxRounds = 4;
    list_contenders();
    learn_what_runs();
    for (int round = 0; round < kMaxRounds && !outcome_.why_skipped && (round == 0 || has_time()); ++round) {
      if (!time_round(round == 0 ? Pass::rough : Pass::careful)) break;
      for (std::size_t size = 0; size < goal_.sizes.size(); ++size) thin_out(size, round);
    }
    if (!outcome_.why_skipped) choose();
    return std::move(outcome_);
  }

 private:
  [[nodiscard]] bool has_time() const { return lab_.elapsed() + last_round_ < deadline_; }

  TuneCandidate& record_of(const Contender& contender) {
    const std::string name = describe_family(goal_.sizes[contender.size].collective, contender.pin);
    const auto known = std::ranges::find(outcome_.candidates, name, &TuneCandidate::name);
    if (known != outcome_.candidates.end()) return *known;
    return outcome_.candidates.emplace_back(
        TuneCandidate{Lever::rules, name, Fate::refused, "NCCL does not allow it here."});
  }

  void list_contenders() {
    constexpr std::array kCounts{1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, kMaxChannels};
    // NCCL gives a channel no less than this, and a handful of them cannot carry a large message well.
    constexpr Bytes kMinBytesPerChannel = kKiB;
    constexpr Bytes kMaxBytesPerChannel = 16 * kMiB;
    for (std::size_t size = 0; size < goal_.sizes.size(); ++size) {
      const Trial& trial = goal_.sizes[size];
      for (const TunerOverride& family : families_for(goal_, trial.collective)) {
        const bool takes_count =
            family.algorithm <= Algorithm::ring || family.algorithm >= Algorithm::nvls_tree;
        if (!takes_count) contenders_.push_back({size, family});
        for (const int count : takes_count ? std::span<const int>(kCounts) : std::span<const int>()) {
          const Bytes each = trial.bytes / static_cast<Bytes>(count);
          if ((count == 1 || each >= kMinBytesPerChannel) && (count >= 8 || each <= kMaxBytesPerChannel))
            contenders_.push_back({size, force_algorithm(family.algorithm, family.protocol, count)});
        }
      }
    }
  }

  /// One process for the chosen contenders, size by size, with NCCL's own choice among them. After a failure,
  /// the algorithm and protocol that were under way drop out, and it starts again. False if that cannot help.
  template <class Take>
  bool run_process(const Setup& setup, Pass pass, Take take) {
    while (true) {
      std::vector<Contender*> order;
      std::vector<Trial> trials;
      for (std::size_t size = 0; size < goal_.sizes.size(); ++size) line_up(size, pass, order, trials);
      if (trials.empty()) return false;
      const Reading reading = lab_.measure(setup, trials, pass, fmt::format("{} choices", trials.size()));
      if (!reading.failure) {
        for (std::size_t i = 0; i < trials.size(); ++i) {
          if (order[i] != nullptr)
            take(*order[i], reading.points[i],
                 median_point(goal_.sizes[order[i]->size], trials, reading.points));
        }
        return true;
      }
      const Contender* const culprit =
          reading.points.size() < order.size() ? order[reading.points.size()] : nullptr;
      if (culprit == nullptr && reading.failure->kind == Fate::wrong_results)
        fail_with_defaults(*reading.failure, setup.environment);
      if (culprit == nullptr || reading.points.empty()) {
        outcome_.why_skipped =
            "With the plugin loaded, NCCL's own choice failed: " + reading.failure->message;
        return false;
      }
      disqualify(*culprit, *reading.failure);
      if (!has_time()) return false;
    }
  }

  void line_up(std::size_t size, Pass pass, std::vector<Contender*>& order, std::vector<Trial>& trials) {
    const bool all = pass == Pass::trace;
    std::vector<Contender*> field;
    for (Contender& contender : contenders_) {
      if (contender.size == size && (all || contender.is_running)) field.push_back(&contender);
    }
    if (field.empty()) return;
    field.insert(field.begin(), nullptr);
    for (std::size_t lap = 0; lap < (pass == Pass::careful ? readings_of(goal_.sizes[size]) : 1); ++lap) {
      // A process starts with the control, so that a failure to start is not blamed on a contender.
      if (!all) std::shuffle(field.begin() + (order.empty() ? 1 : 0), field.end(), random_);
      for (Contender* contender : field) {
        order.push_back(contender);
        trials.push_back(goal_.sizes[size]);
        if (contender != nullptr) trials.back().pin = contender->pin;
      }
    }
  }

  void disqualify(const Contender culprit, const Rejection& failure) {
    const Trial& trial = goal_.sizes[culprit.size];
    TuneCandidate& record = record_of(culprit);
    record.fate = failure.kind;
    record.remark =
        fmt::format("As {} at {}: {}", describe_pin(culprit.pin), format_size(trial.bytes), failure.message);
    std::erase_if(contenders_, [&](const Contender& other) {
      return goal_.sizes[other.size].collective == trial.collective &&
             family_of(other.pin) == family_of(culprit.pin);
    });
  }

  /// Only NCCL's log tells which pins it allows, and which come to the same thing.
  void learn_what_runs() {
    Setup eager = setup_;
    eager.launch = Launch::eager;
    std::vector<Contender> distinct;

    const bool has_run =
        run_process(eager, Pass::trace, [&](Contender& contender, const Point& point, const Point& control) {
          TuneCandidate& record = record_of(contender);
          if (!follows_pin(point.choice, contender.pin)) return;
          record = {Lever::rules, record.name, Fate::dropped};
          contender.channels = point.choice.channels.value_or(contender.pin.channels);
          const bool repeats = !distinct.empty() && distinct.back().size == contender.size &&
                               family_of(distinct.back().pin) == family_of(contender.pin) &&
                               distinct.back().channels == contender.channels;
          if (!repeats && point.choice != control.choice) distinct.push_back(contender);
        });
    contenders_ = std::move(distinct);
    if (!has_run && !outcome_.why_skipped) outcome_.why_skipped = "Failures used up its time.";
    if (contenders_.empty() && !outcome_.why_skipped)
      outcome_.why_skipped =
          "NCCL's log shows no choice that the plugin could change. It needs NCCL 2.22 or later, and has no "
          "say over symmetric kernels.";
    // The counts in between wait for a round that shows where to look.
    for (auto one = contenders_.begin(); one != contenders_.end(); ++one) {
      const bool has_most = one + 1 == contenders_.end() || one[1].size != one->size ||
                            family_of(one[1].pin) != family_of(one->pin);
      one->is_running = has_most || std::has_single_bit(one->pin.channels);
    }
  }

  bool time_round(Pass pass) {
    const Seconds start = lab_.elapsed();
    const bool has_run =
        run_process(setup_, pass, [](Contender& contender, const Point& point, const Point& control) {
          contender.ratios.push_back(point.time_us / control.time_us);
        });
    // Later rounds are much shorter than the first.
    last_round_ = (lab_.elapsed() - start) / (pass == Pass::rough ? 2 : 1);
    return has_run;
  }

  std::vector<Contender*> ranking_at(std::size_t size) {
    std::vector<Contender*> ranking;
    for (Contender& contender : contenders_) {
      if (contender.size == size && contender.is_running && !contender.ratios.empty())
        ranking.push_back(&contender);
    }
    std::ranges::stable_sort(ranking, {}, &Contender::ratio);
    return ranking;
  }

  void thin_out(std::size_t size, int round) {
    const std::size_t most = round == 0 ? 5 : 3;
    const double slack = round == 0 ? 1.1 : 1.04;
    const std::vector<Contender*> ranking = ranking_at(size);
    for (std::size_t place = 0; place < ranking.size(); ++place)
      ranking[place]->is_running =
          place < most && ranking[place]->ratio() < slack * std::min(ranking[0]->ratio(), 1 / kLeastSpeedup);
    if (round > 0 || ranking.empty() || !ranking[0]->is_running) return;
    for (Contender& other : contenders_) {
      const bool is_neighbour = other.size == size && family_of(other.pin) == family_of(ranking[0]->pin) &&
                                other.channels < 2 * ranking[0]->channels &&
                                2 * other.channels > ranking[0]->channels;
      other.is_running = other.is_running || is_neighbour;
    }
  }

  /// Of those that are as good as the best, the one on the fewest SMs.
  void choose() {
    constexpr double kAsGood = 1.01;
    for (std::size_t size = 0; size < goal_.sizes.size(); ++size) {
      std::vector<Contender*> ranking = ranking_at(size);
      if (ranking.empty()) continue;
      const double edge = std::min(kAsGood * ranking[0]->ratio(), 1 / kLeastSpeedup);
      std::erase_if(ranking, [&](const Contender* contender) { return contender->ratio() > edge; });
      if (ranking.empty()) continue;
      const Contender& best = *std::ranges::min(ranking, {}, &Contender::channels);
      outcome_.pins[size] = best.pin;
      record_of(best).fate = Fate::chosen;
    }
  }

  Lab& lab_;
  const Goal& goal_;
  const Setup& setup_;
  Seconds deadline_;
  Seconds last_round_{};
  std::vector<Contender> contenders_;  ///< By size, family and channels.
  PinOutcome outcome_;
  std::mt19937 random_{static_cast<unsigned>(goal_.sizes.size())};
};

}  // namespace

bool follows_pin(const Choice& choice, const TunerOverride& pin) {
  return choice.algorithm == uppercase(name_of(pin.algorithm)) &&
         choice.protocol == uppercase(name_of(pin.protocol));
}

PinOutcome search_pins(Lab& lab, const Goal& goal, const Setup& setup, Seconds deadline) {
  return PinSearch(lab, goal, setup, deadline).run();
}

}  // namespace commroof::tuning
