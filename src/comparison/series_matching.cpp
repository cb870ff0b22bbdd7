#include "comparison/series_matching.hpp"

#include <algorithm>
#include <set>

namespace commroof::comparison {
namespace {

using SeriesList = std::vector<const RunSeries*>;
using BothSides = std::array<SeriesList, 2>;

Configuration config_where(const RunSeries& series, const auto& keeps) {
  Configuration config = series.config;
  std::erase_if(config, [&](const auto& entry) { return !keeps(entry.first); });
  return config;
}

std::map<Configuration, BothSides> group_by_config(const BothSides& sides, const auto& keeps) {
  std::map<Configuration, BothSides> groups;
  for (std::size_t side = 0; side < sides.size(); ++side) {
    for (const RunSeries* series : sides.at(side))
      groups[config_where(*series, keeps)].at(side).push_back(series);
  }
  return groups;
}

std::set<ConfigKey> varying_within_a_side(const BothSides& sides) {
  std::set<ConfigKey> keys;
  for (const SeriesList& side : sides) {
    std::map<Configuration::value_type, std::size_t> holders;
    for (const RunSeries* series : side) {
      for (const auto& entry : series->config) ++holders[entry];
    }
    for (const auto& [entry, count] : holders) {
      if (count < side.size()) keys.insert(entry.first);
    }
  }
  return keys;
}

class SeriesMatcher {
 public:
  SeriesMatcher(const std::vector<RunSeries>& a, const std::vector<RunSeries>& b) {
    for (const RunSeries& series : a) all_[0].push_back(&series);
    for (const RunSeries& series : b) all_[1].push_back(&series);
  }

  /// Looks for pairs among the unmatched series that agree up to the field `last`, or among all of them.
  void match_alike(std::optional<ConfigField> last) {
    const auto is_fixed = [&](const ConfigKey& key) { return key.field <= last; };
    for (const auto& [fixed, group] : group_by_config({unmatched(all_[0]), unmatched(all_[1])}, is_fixed)) {
      const std::set<ConfigKey> varying = varying_within_a_side(group);
      const auto varies = [&](const ConfigKey& key) { return varying.contains(key); };
      for (const auto& [rest, alike] : group_by_config(group, varies)) {
        if (alike[0].size() == 1 && alike[1].size() == 1) match(alike[0].front(), alike[1].front());
      }
    }
  }

  /// A side with one setup is compared with each of the other's, as when an upgrade has reached only some
  /// hosts. But B's one setup does not stand in for other settings of A's once it has found its own.
  void match_one_with_each(ConfigField last) {
    // Each match reads the one series again, so their number is bounded.
    constexpr std::size_t kMaxSetups = 16;
    const auto is_fixed = [&](const ConfigKey& key) { return key.field <= last; };
    for (const auto& [fixed, group] : group_by_config(all_, is_fixed)) {
      const auto& [of_a, of_b] = group;
      if (of_a.size() == 1 && of_b.size() <= kMaxSetups) {
        for (const RunSeries* series : unmatched(of_b)) match(of_a.front(), series);
      } else if (of_b.size() == 1 && of_a.size() <= kMaxSetups &&
                 (last == ConfigField::setting || !matched_.contains(of_b.front()))) {
        for (const RunSeries* series : unmatched(of_a)) match(series, of_b.front());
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
    std::erase_if(list, [&](const RunSeries* series) { return matched_.contains(series); });
    return list;
  }

  void match(const RunSeries* a, const RunSeries* b) {
    for (const ConfigField field : {ConfigField::collective, ConfigField::ranks, ConfigField::nodes}) {
      if (differ_in(*a, *b, field)) return;
    }
    matches_.push_back({a, b});
    matched_.insert({a, b});
  }

  BothSides all_;
  std::set<const RunSeries*> matched_;
  std::vector<SeriesMatch> matches_;
};

}  // namespace

bool differ_in(const RunSeries& a, const RunSeries& b, ConfigField field) {
  const auto ours = a.config.find({field});
  const auto theirs = b.config.find({field});
  return ours != a.config.end() && theirs != b.config.end() && ours->second != theirs->second;
}

SeriesMatching match_series(const std::vector<RunSeries>& a, const std::vector<RunSeries>& b) {
  SeriesMatcher matcher(a, b);
  for (const ConfigField last : {ConfigField::setting, ConfigField::gpu}) {
    matcher.match_alike(last);
    matcher.match_one_with_each(last);
  }
  // The last steps only match a series whose nodes, ranks or collective are unknown.
  for (const ConfigField last : {ConfigField::operation, ConfigField::launch, ConfigField::nodes,
                                 ConfigField::ranks, ConfigField::collective})
    matcher.match_alike(last);
  matcher.match_alike(std::nullopt);
  return matcher.matching();
}

}  // namespace commroof::comparison
