#include "serving/load.hpp"

#include <algorithm>
#include <map>

#include "analysis/server/wall.hpp"
#include "serving/knee_search.hpp"
#include "serving/notes.hpp"
#include "serving/server_session.hpp"

namespace commroof::serving {
namespace {

/// The most frequent kind of fault decides.
Failure::Kind failure_kind_of(const ServingPoint& point) {
  const RequestFault::Kind usual = std::ranges::max(point.faults, {}, &RequestFault::count).kind;
  if (usual == RequestFault::Kind::stalled) return Failure::Kind::hung;
  const bool is_gone = usual == RequestFault::Kind::no_connection || usual == RequestFault::Kind::cut_stream;
  return is_gone ? Failure::Kind::crashed : Failure::Kind::other;
}

std::string describe_level(const Level& level) {
  return analysis::describe_load({.concurrency = level.concurrency, .request_rate = level.rate});
}

class LoadRunner {
 public:
  LoadRunner(const LoadPlan& plan, const LoadHooks& hooks, Result& result)
      : plan_(plan), hooks_(hooks), result_(result), session_(plan, hooks.is_interrupted) {}

  void run() {
    result_.serving.push_back({.model = session_.open(result_.notes),
                               .url = plan_.endpoint.completions(),
                               .method = LoadMethod{session_.traffic().seed(), plan_.is_staggered,
                                                    plan_.searches_levels(), plan_.targets}});
    hooks_.on_ready();
    for (const int concurrency : plan_.searches_levels() ? search() : plan_.concurrencies)
      levels_.push_back({concurrency});
    for (const double rate : plan_.rates) levels_.push_back({.rate = rate});
    // A search has warmed the server up.
    if (!plan_.searches_levels()) sweep(0);
    repeat_sweeps();
    keep_search_if_unswept();
    if (hooks_.is_interrupted()) {
      result_.failures.push_back({Failure::Kind::interrupted, "it was interrupted."});
    } else if (result_.failures.empty() &&
               std::ranges::any_of(analysis::ladders_of(result_), analysis::may_be_prefill)) {
      result_.serving.back().prefill_ms = session_.time_prefill_ms();
    }
  }

 private:
  std::vector<int> search() {
    // One sweep takes about twice as long as the search, so this leaves time for at least one.
    const Seconds allowed = plan_.budget.value_or(Seconds::max()) / 3;
    Seconds last{};
    int highest = 0;
    const auto try_level = [&](int concurrency) -> std::optional<ServingPoint> {
      if (highest > 0 && clock_.elapsed() + (2 * last) > allowed) {
        add_first_of_each(
            {{NoteId::out_of_time,
              fmt::format("The search for the wall ended at concurrency {} to stay within --budget.",
                          highest)}});
        return std::nullopt;
      }
      hooks_.on_progress("finding the wall", describe_level({concurrency}), 0);
      const Stopwatch one;
      auto measured = session_.measure({concurrency}, true);
      last = one.elapsed();
      highest = std::max(highest, concurrency);
      if (!measured) return std::nullopt;
      note_failed_trial({concurrency}, measured->point);
      return searched_.insert_or_assign(concurrency, std::move(measured->point)).first->second;
    };
    return search_levels({plan_.max_concurrency, try_level});
  }

  /// Whole sweeps are repeated, so that drift in the server spreads over all levels alike.
  void repeat_sweeps() {
    Seconds last{};
    for (int repeat = 1; repeat <= plan_.repeats && !hooks_.is_interrupted(); ++repeat) {
      if (repeat > 1 && plan_.budget && clock_.elapsed() + last > *plan_.budget) {
        add_note(result_, {NoteId::out_of_time, fmt::format("Only {} of {} repeats fit into --budget.",
                                                            repeat - 1, plan_.repeats)});
        return;
      }
      const Stopwatch one;
      sweep(repeat);
      last = one.elapsed();
    }
  }

  /// Repeat 0 is the warm-up, which is recorded only where it fails for good.
  void sweep(int repeat) {
    const bool is_trial = repeat == 0;
    const std::string stage = is_trial ? "warming up" : fmt::format("repeat {} of {}", repeat, plan_.repeats);
    double done = 0;
    for (const Level& level : levels_) {
      hooks_.on_progress(stage, describe_level(level),
                         (repeat + (done++ / static_cast<double>(levels_.size()))) / (plan_.repeats + 1));
      if (dead_level_ && level >= *dead_level_) continue;
      const auto measured = session_.measure(level, is_trial);
      if (!measured) return;
      const auto& [replies, point] = *measured;
      add_first_of_each(notes_on_faults(point, plan_));
      // One request of the warm-up is too little to give up on.
      const bool is_dead = point.ok == 0 && (!is_trial || point.failed > 1);
      if (is_dead) {
        give_up_level(level, point);
      } else if (is_trial) {
        note_failed_trial(level, point);
        continue;
      } else {
        add_first_of_each(notes_on_figures(replies, point, plan_, session_.traffic()));
      }
      result_.serving.back().points.push_back(point);
      hooks_.on_point();
    }
  }

  void note_failed_trial(const Level& level, const ServingPoint& point) {
    if (point.faults.empty()) return;
    add_first_of_each(
        {{NoteId::warm_up_failures,
          fmt::format("While warming up with {}, {} failed: {}.", describe_level(level),
                      counted(point.failed.value(), "request"), point.faults.front().example)}});
  }

  void give_up_level(const Level& level, const ServingPoint& point) {
    dead_level_ = level;
    // This replaces what was said of a higher level.
    result_.failures = {
        {failure_kind_of(point),
         fmt::format("every request failed with {}, so neither that level nor any higher one was measured.",
                     describe_level(level))}};
  }

  /// Where the search brought the server down or was interrupted, its own figures are all that there is.
  void keep_search_if_unswept() {
    std::vector<ServingPoint>& points = result_.serving.back().points;
    if (searched_.empty() ||
        std::ranges::any_of(points, [](const ServingPoint& point) { return point.ok > 0; }))
      return;
    points.clear();
    for (const auto& [concurrency, point] : searched_) points.push_back(point);
    if (points.back().failed > 0 && !result_.failures.empty())
      result_.failures.front().message = fmt::format(
          "the server stopped answering with {}. The figures are those of the search up to there.",
          analysis::describe_load(points.back()));
  }

  void add_first_of_each(const std::vector<Note>& notes) {
    for (const Note& note : notes) {
      if (std::ranges::find(result_.notes, note.id, &Note::id) == result_.notes.end())
        result_.notes.push_back(note);
    }
  }

  const LoadPlan& plan_;
  const LoadHooks& hooks_;
  Result& result_;
  ServerSession session_;
  Stopwatch clock_;
  std::map<int, ServingPoint> searched_;
  std::vector<Level> levels_;
  std::optional<Level> dead_level_;
};

}  // namespace

void run_load(const LoadPlan& plan, const LoadHooks& hooks, Result& result) {
  LoadRunner(plan, hooks, result).run();
}

}  // namespace commroof::serving
