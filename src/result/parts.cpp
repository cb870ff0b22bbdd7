#include "result/parts.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

namespace commroof {

namespace {

template <class Item>
void move_part(std::vector<Item>& from, std::vector<Item>& into) {
  std::ranges::move(from, std::back_inserter(into));
  from.clear();
}

template <class Record>
void move_part(std::optional<Record>& from, std::optional<Record>& into) {
  into = std::exchange(from, std::nullopt);
}

struct PartRow {
  ResultPart part;
  bool is_conclusion;
  bool (*is_present)(const Result&);
  void (*merge)(Result& from, Result& into);
};

/// A list is a part that can be merged with others. A single record concludes something from its own runs.
template <auto Member>
constexpr PartRow part_row(ResultPart part) {
  return {part, !requires(Result result){(result.*Member).empty();
}
,
    [](const Result& result) {
      if constexpr (requires { (result.*Member).empty(); })
        return !(result.*Member).empty();
      else
        return (result.*Member).has_value();
    },
    [](Result& from, Result& into) { move_part(from.*Member, into.*Member); }
};  // namespace
}  // namespace commroof

constexpr std::array kPartRows{
    part_row<&Result::tune>(ResultPart::tune),
    part_row<&Result::study>(ResultPart::study),
    part_row<&Result::runs>(ResultPart::sweeps),
    part_row<&Result::serving>(ResultPart::serving),
};

}  // namespace

std::optional<ResultPart> main_part(const Result& result) {
  for (const PartRow& row : kPartRows) {
    if (row.is_present(result)) return row.part;
  }
  return std::nullopt;
}

bool has_conclusions(const Result& result) {
  return std::ranges::any_of(kPartRows,
                             [&](const PartRow& row) { return row.is_conclusion && row.is_present(result); });
}

void merge_results(Result& from, Result& into, bool is_only_source) {
  const bool keeps_origin = is_only_source && from.created_by;
  if (keeps_origin) {
    into.created_by = from.created_by;
    into.command = from.command;
    into.wall_time_s = from.wall_time_s;
  }
  for (const PartRow& row : kPartRows) {
    if (keeps_origin || !row.is_conclusion) row.merge(from, into);
  }
  move_part(from.notes, into.notes);
  move_part(from.failures, into.failures);
  move_part(from.hosts, into.hosts);
  move_part(from.topologies, into.topologies);
}

}  // namespace commroof
