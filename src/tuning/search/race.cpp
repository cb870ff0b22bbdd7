#include "tuning/search/race.hpp"

#include <algorithm>
#include <cmath>
#include <random>

#include "stats/difference.hpp"
#include "tuning/search/rounds.hpp"

namespace commroof::tuning {
namespace {

using Fate = TuneCandidate::Fate;

struct Runner {
  const Knob* knob = nullptr;  ///< None for the control.
  Fate fate = Fate::untried;
  std::string remark{};
  std::vector<double> scores{};  ///< On top of the present control.
  double promise = 0;            ///< Its gain when it last ran.

  [[nodiscard]] bool may_run() const { return fate == Fate::untried || fate == Fate::dropped; }
};

class Race {
 public:
  Race(Lab& lab, const Goal& goal, Setup start, const std::vector<Knob>& knobs, Seconds deadline)
      : lab_(lab), goal_(goal), setup_(std::move(start)), deadline_(deadline) {
    for (const Knob& knob : knobs) runners_.push_back({&knob});
  }

  RaceOutcome run(Lever lever) {
    RaceOutcome outcome;
    while (Runner* const winner = run_heat()) {
      winner->fate = Fate::chosen;
      outcome.winners.push_back(*winner->knob);
      setup_ = winner->knob->applied_to(setup_);
      control_.scores = winner->scores;
      settled_.push_back(winner->knob->family);
    }
    outcome.remark = control_.remark;
    for (const Runner& runner : runners_)
      outcome.candidates.push_back({lever, runner.knob->name, runner.fate, runner.remark});
    return outcome;
  }

 private:
  [[nodiscard]] double gain_of(const Runner& runner) const {
    return stats::mean(control_.scores) - stats::mean(runner.scores);
  }

  /// Between processes. Pooled, since no runner has enough of them alone.
  [[nodiscard]] double noise() const {
    constexpr double kLeastNoise = 0.005;
    double squares = 0;
    double freedom = 0;
    const auto add = [&](const Runner& runner) {
      if (runner.scores.size() < 2) return;
      freedom += static_cast<double>(runner.scores.size() - 1);
      squares += static_cast<double>(runner.scores.size() - 1) *
                 std::pow(stats::standard_deviation(runner.scores), 2);
    };
    add(control_);
    std::ranges::for_each(runners_, add);
    return std::max(std::sqrt(squares / std::max(freedom, 1.0)), kLeastNoise);
  }

  [[nodiscard]] double error_of(const Runner& runner) const {
    return noise() * std::sqrt((1 / static_cast<double>(control_.scores.size())) +
                               (1 / static_cast<double>(runner.scores.size())));
  }

  [[nodiscard]] bool leads_by(const Runner& runner, double errors) const {
    return runner.scores.size() >= 2 &&
           gain_of(runner) >= std::max(std::log(kLeastSpeedup), errors * error_of(runner));
  }

  [[nodiscard]] bool has_time(int processes = 1) const {
    return lab_.elapsed() + (usual_process_ * processes) < deadline_;
  }

  void measure(Runner& runner) {
    const bool is_control = runner.knob == nullptr;
    const Seconds start = lab_.elapsed();
    const auto read = [&] {
      return lab_.measure(is_control ? setup_ : runner.knob->applied_to(setup_), goal_.sizes, Pass::rough,
                          is_control ? "control" : runner.knob->name);
    };
    Reading reading = read();
    if (is_control && reading.failure) {
      runner.remark = "The control failed once: " + reading.failure->message;
      if (reading.failure->kind != Fate::wrong_results) reading = read();
      if (reading.failure) fail_with_defaults(*reading.failure, setup_.environment);
    }
    runner.fate = reading.failure ? reading.failure->kind : Fate::dropped;
    if (reading.failure) {
      runner.remark = reading.failure->message;
      return;
    }
    usual_process_ = lab_.elapsed() - start;
    runner.scores.push_back(score_of(times_in(reading.points)));
  }

  /// Those that an earlier heat showed to be most promising go first, since time may run out.
  std::vector<Runner*> line_up() {
    std::vector<Runner*> field;
    for (Runner& runner : runners_) {
      runner.scores.clear();
      if (runner.may_run() && std::ranges::find(settled_, runner.knob->family) == settled_.end())
        field.push_back(&runner);
    }
    std::ranges::stable_sort(field, std::greater{}, &Runner::promise);
    return field;
  }

  /// The first leaves time for its leader to run again, and has at least one runner.
  void run_round(std::vector<Runner*> field, bool is_first) {
    const Runner* const favourite = field.front();
    if (is_first && control_.scores.empty()) measure(control_);
    if (!is_first) std::shuffle(field.begin(), field.end(), random_);
    field.insert(field.begin() + static_cast<std::ptrdiff_t>(random_() % field.size()), &control_);
    for (Runner* runner : field) {
      const bool is_needed = (runner == favourite || runner == &control_) && runner->scores.size() < 2;
      if (is_needed || has_time(is_first ? 2 : 1)) measure(*runner);
    }
  }

  void thin_out(std::vector<Runner*>& field) const {
    const std::size_t most = std::max<std::size_t>(2, (field.size() + 2) / 3);
    std::erase_if(field, [](const Runner* runner) { return !runner->may_run() || runner->scores.empty(); });
    for (Runner* runner : field) runner->promise = gain_of(*runner);
    std::erase_if(field, [&](const Runner* runner) {
      return runner->promise + error_of(*runner) < std::log(kLeastSpeedup);
    });
    std::ranges::stable_sort(field, std::greater{}, &Runner::promise);
    // Far behind the leader, a runner would only delay it, and has its chance in the next heat.
    const double edge = field.empty() ? 0 : field.front()->promise - (3 * error_of(*field.front()));
    std::erase_if(field, [&](const Runner* runner) { return runner->promise < edge; });
    field.resize(std::min(field.size(), most));
  }

  Runner* run_heat() {
    constexpr int kMaxRounds = 5;
    std::vector<Runner*> field = line_up();
    for (int round = 0; round < kMaxRounds && !field.empty(); ++round) {
      // However short the budget, one runner gets the two scores without which none can win.
      const bool is_owed = round == 0 ? settled_.empty() : round == 1;
      if (!is_owed && !has_time(round == 0 ? 2 : 1)) break;
      run_round(field, round == 0);
      thin_out(field);
      if (!field.empty() && leads_by(*field.front(), 3)) return field.front();
    }
    // The confirmation is the real test, so a fair lead is enough to be sent there.
    return !field.empty() && leads_by(*field.front(), 2) ? field.front() : nullptr;
  }

  Lab& lab_;
  const Goal& goal_;
  Setup setup_;
  Seconds deadline_;
  Seconds usual_process_{};
  Runner control_;
  std::vector<Runner> runners_;
  Strings settled_;  ///< The families that have a winner.
  std::mt19937 random_{static_cast<unsigned>(goal_.sizes.size())};
};

}  // namespace

RaceOutcome race(Lab& lab, const Goal& goal, Lever lever, const Setup& start, const std::vector<Knob>& knobs,
                 Seconds deadline) {
  return Race(lab, goal, start, knobs, deadline).run(lever);
}

}  // namespace commroof::tuning
