#include <algorithm>

#include "report/study/study_section.hpp"
#include "report/wording.hpp"

namespace commroof::report {
namespace {

using comparison::TimeChange;
using comparison::Direction;

struct Duel {
  TimeChange change;  ///< The rival's time against the arm's own.
  const SweepCurve* rival;
  bool all_are_slower;
};

comparison::RepeatTimesBySize arm_times(const SweepCurve& curve) {
  return comparison::times_of(*curve.run, curve.points.front().placement);
}

/// At each size, the best of the rivals that have as many ranks.
std::map<Bytes, Duel> duels_of(const SweepCurve& own, const std::vector<const SweepCurve*>& rivals) {
  // A sure gain goes before a larger one that may be noise.
  const auto merit = [](const TimeChange& one) {
    return std::pair(one.direction != Direction::faster, one.change);
  };
  std::map<Bytes, Duel> duels;
  for (const SweepCurve* rival : rivals) {
    if (rival->run->ranks != own.run->ranks || !comparison::share_a_size(arm_times(own), arm_times(*rival)))
      continue;
    for (const TimeChange& change :
         comparison::changes_between(arm_times(own), arm_times(*rival), rivals.size()).sizes) {
      Duel& known = duels.try_emplace(change.from_bytes, Duel{change, rival, true}).first->second;
      known.all_are_slower = known.all_are_slower && change.direction == Direction::slower;
      if (merit(change) < merit(known.change)) known = {change, rival, known.all_are_slower};
    }
  }
  return duels;
}

/// Empty where no side was shown to win.
std::string winning_backend(const Duel& duel) {
  if (duel.all_are_slower) return "kernel";
  return duel.change.direction == Direction::faster ? duel.rival->run->library.name.value_or("other") : "";
}

std::string describe_winners(const std::map<Bytes, Duel>& duels) {
  Strings stretches;
  for (auto first = duels.begin(); first != duels.end();) {
    const std::string winner = winning_backend(first->second);
    const auto end = std::find_if(first, duels.end(),
                                  [&](const auto& entry) { return winning_backend(entry.second) != winner; });
    const Bytes last = std::prev(end)->first;
    const std::string sizes =
        last == first->first ? "at " + format_size(last)
                             : fmt::format("from {} up to {}", format_size(first->first), format_size(last));
    stretches.push_back(winner.empty()
                            ? "neither was shown to win " + sizes
                            : fmt::format("{}{} wins {}", winner == "kernel" ? "the " : "", winner, sizes));
    first = end;
  }
  return fmt::format("Of the sizes measured, {}.", join(stretches, "; "));
}

void answer_backend(Document& document, const SweepCurve& own, const std::map<Bytes, Duel>& duels) {
  Table table{.caption = fmt::format("{}: '{}' against the fastest other arm", own.collective, arm_of(own)),
              .columns = {{"size"},
                          {"kernel", "µs"},
                          {"blocks"},
                          {"other", "", kLeft},
                          {"other", "µs"},
                          {"blocks"},
                          {"wins", "", kLeft}}};
  const bool is_judged = duels.begin()->second.change.low.has_value();
  for (const auto& [bytes, duel] : duels) {
    const std::string winner = winning_backend(duel);
    table.rows.push_back({format_size(bytes), format_number(duel.change.a_us),
                          cell(point_near(own, bytes)->choice.channels), arm_of(*duel.rival),
                          format_number(duel.change.b_us),
                          cell(point_near(*duel.rival, bytes)->choice.channels),
                          winner.empty() && is_judged ? "neither" : winner});
  }
  document.add_filled(std::move(table));
  document.add(Paragraph{is_judged ? describe_winners(duels) : "It takes more repeats to say which wins."});
}

}  // namespace

void answer_algorithms(Document& document, const ArmGroup& group) {
  const SweepCurve& own = *group.curves.front();
  const std::map<Bytes, Duel> duels = duels_of(own, {group.curves.begin() + 1, group.curves.end()});
  if (duels.empty()) return;
  Table table{.caption = fmt::format("{}: {} against the fastest other arm", group.collective, arm_of(own)),
              .columns = {{"size"},
                          {"its choice", "", kLeft},
                          {"time", "µs"},
                          {"other", "", kLeft},
                          long_title("change", "in time"),
                          {"interval"},
                          {"wins", "", kLeft}}};
  std::vector<Bytes> losses;
  for (const auto& [bytes, duel] : duels) {
    const TimeChange& change = duel.change;
    const std::string choice = describe_choice(point_near(own, bytes)->choice);
    if (change.direction == Direction::faster) losses.push_back(bytes);
    const std::array<std::string, 5> winners{arm_of(*duel.rival), arm_of(own), "", "neither", kUnknown};
    table.rows.push_back({format_size(bytes), choice.empty() ? kUnknown : choice, format_number(change.a_us),
                          arm_of(*duel.rival), format_change(change.change), format_interval(change),
                          winners.at(static_cast<std::size_t>(change.direction))});
  }
  document.add_filled(std::move(table));
  if (!duels.begin()->second.change.low) return;
  document.add(Paragraph{losses.empty()
                             ? "At no size was another arm shown to beat the library's own choice."
                             : fmt::format("The library's own choice loses at {}.", list_sizes(losses))});
}

void answer_backends(Document& document, const ArmGroup& group) {
  std::vector<const SweepCurve*> kernels;
  std::vector<const SweepCurve*> rivals;
  for (const SweepCurve* curve : group.curves) {
    if (curve->run->medium != Medium::time_sliced_gpu)
      (family_of(curve->run->library) == LibraryFamily::own_kernel ? kernels : rivals).push_back(curve);
  }
  for (const SweepCurve* own : kernels) {
    if (const auto duels = duels_of(*own, rivals); !duels.empty()) answer_backend(document, *own, duels);
  }
}

}  // namespace commroof::report
