#include "comparison/series_matching.hpp"

#include <algorithm>
#include <set>

namespace commroof::comparison {
namespace {

using SeriesList = std::vector<const Series*>;
using BothSides = std::array<SeriesList, 2>;

Facts facts_where(const Series& series, const auto& keeps) {
  Facts facts = series.facts;
  std::erase_if(facts, [&](const auto& fact) { return !keeps(fact.first); });
  return facts;
}

std::map<Facts, BothSides> group_by_facts(const BothSides& sides, const auto& keeps) {
  std::map<Facts, BothSides> groups;
  for (std::size_t side = 0; side < sides.size(); ++side) {
    for (const Series* series : sides.at(side))
      groups[facts_where(*series, keeps)].at(side).push_back(series);
  }
  return groups;
}

std::set<FactKey> varying_within_a_side(const BothSides& sides) {
  std::set<FactKey> keys;
  for (const SeriesList& side : sides) {
    std::map<Facts::value_type, std::size_t> holders;
    for (const Series* series : side) {
      for (const auto& fact : series->facts) ++holders[fact];
    }
    for (const auto& [fact, count] : holders) {
      if (count < side.size()) keys.insert(fact.first);
    }
  }
  return keys;
}

class SeriesMatcher {
 public:
  SeriesMatcher(const std::vector<Series>& a, const std::vector<Series>& b) {
    for (const Series& series : a) all_[0].push_back(&series);
    for (const Series& series : b) all_[1].push_back(&series);
  }

  /// Among the unmatched series that agree up to that aspect, or among all of them.
  void match_alike(std::optional<Aspect> last) {
    const auto is_fixed = [&](const FactKey& key) { return key.aspect <= last; };
    for (const auto& [fixed, group] : group_by_facts({unmatched(all_[0]), unmatched(all_[1])}, is_fixed)) {
      const std::set<FactKey> varying = varying_within_a_side(group);
      const auto varies = [&](const FactKey& key) { return varying.contains(key); };
      for (const auto& [rest, twins] : group_by_facts(group, varies)) {
        if (twins[0].size() == 1 && twins[1].size() == 1) match(twins[0].front(), twins[1].front());
      }
    }
  }

  /// A side with one setup stands against each of the other's, as when an upgrade has reached only some
  /// hosts. But B's one setup does not stand in for other settings of A's once it has found its own.
  void match_one_with_each(Aspect last) {
    // Each match reads the one series again, so their number is bounded.
    constexpr std::size_t kMaxSetups = 16;
    const auto is_fixed = [&](const FactKey& key) { return key.aspect <= last; };
    for (const auto& [fixed, group] : group_by_facts(all_, is_fixed)) {
      const auto& [of_a, of_b] = group;
      if (of_a.size() == 1 && of_b.size() <= kMaxSetups) {
        for (const Series* series : unmatched(of_b)) match(of_a.front(), series);
      } else if (of_b.size() == 1 && of_a.size() <= kMaxSetups &&
                 (last == Aspect::setting || !matched_.contains(of_b.front()))) {
        for (const Series* series : unmatched(of_a)) match(series, of_b.front());
      }
    }
  }

  [[nodiscard]] SeriesMatching matching() const {
    SeriesMatching result{matches_, unmatched(all_[0]), unmatched(all_[1])};
    std::ranges::sort(result.matches, {}, [](const SeriesMatch& each) { return std::pair(each.a, each.b); });
    return result;
  }

 private:
  [[nodiscard]] SeriesList unmatched(SeriesList list) const {
    std::erase_if(list, [&](const Series* series) { return matched_.contains(series); });
    return list;
  }

  void match(const Series* a, const Series* b) {
    for (const Aspect aspect : {Aspect::collective, Aspect::ranks, Aspect::nodes}) {
      if (differ_in(*a, *b, aspect)) return;
    }
    matches_.push_back({a, b});
    matched_.insert({a, b});
  }

  BothSides all_;
  std::set<const Series*> matched_;
  std::vector<SeriesMatch> matches_;
};

}  // namespace

bool differ_in(const Series& a, const Series& b, Aspect aspect) {
  const auto ours = a.facts.find({aspect});
  const auto theirs = b.facts.find({aspect});
  return ours != a.facts.end() && theirs != b.facts.end() && ours->second != theirs->second;
}

SeriesMatching match_series(const std::vector<Series>& a, const std::vector<Series>& b) {
  SeriesMatcher matcher(a, b);
  for (const Aspect last : {Aspect::setting, Aspect::gpu}) {
    matcher.match_alike(last);
    matcher.match_one_with_each(last);
  }
  // The last steps only match a series whose nodes, ranks or collective are unknown.
  for (const Aspect last :
       {Aspect::operation, Aspect::launch, Aspect::nodes, Aspect::ranks, Aspect::collective})
    matcher.match_alike(last);
  matcher.match_alike(std::nullopt);
  return matcher.matching();
}

}  // namespace commroof::comparison
