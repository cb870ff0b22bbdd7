#include "report/sweeps/pair_section.hpp"

#include <algorithm>
#include <cstring>
#include <map>

#include "report/wording.hpp"
#include "stats/quantiles.hpp"

namespace commroof::report {
namespace {

using analysis::Pair;

struct Member {
  std::string name;
  std::vector<double> rates{};
  Strings partners{};
};

/// The slowest first.
std::vector<Member> members_by_rate(const std::vector<Pair>& pairs) {
  std::map<std::string, Member> by_name;
  const auto add = [&](const std::string& name, const std::string& partner, double rate) {
    Member& member = by_name.try_emplace(name, Member{name}).first->second;
    member.rates.push_back(rate);
    member.partners.push_back(partner);
  };
  for (const Pair& pair : pairs) {
    add(pair.first, pair.second, pair.busbw_gbs);
    add(pair.second, pair.first, pair.busbw_gbs);
  }
  std::vector<Member> members;
  members.reserve(by_name.size());
  for (auto& [name, member] : by_name) members.push_back(std::move(member));
  std::ranges::stable_sort(members, {}, [](const Member& member) { return stats::median(member.rates); });
  return members;
}

Matrix pair_matrix(const std::vector<Pair>& pairs, const std::vector<Member>& members, double usual) {
  constexpr std::size_t kMaxMembers = 32;
  Matrix matrix{.name = "pairs",
                .title = "all_reduce between pairs, busbw in GB/s",
                .subtitle = fmt::format("{}; {}", describe_pairs(pairs),
                                        format_size(pairs.front().run->points.front().bytes))};
  Strings& shown = matrix.members;
  for (const Member& member : members) {
    add_unique(shown, member.name);
    for (const std::string& partner : member.partners) add_unique(shown, partner);
    if (shown.size() >= kMaxMembers) break;
  }
  shown.resize(std::min(shown.size(), kMaxMembers));
  if (shown.size() < members.size()) matrix.subtitle += "; the slowest members and their partners";
  std::ranges::sort(
      shown, [](const std::string& a, const std::string& b) { return strverscmp(a.c_str(), b.c_str()) < 0; });
  const auto place_of = [&](const std::string& name) {
    return static_cast<std::size_t>(std::ranges::find(shown, name) - shown.begin());
  };
  for (const Pair& pair : pairs) {
    Matrix::Cell cell{
        place_of(pair.first), place_of(pair.second), format_number(pair.busbw_gbs), pair.busbw_gbs / usual,
        fmt::format("{} and {}: {}", pair.first, pair.second, format_bandwidth(pair.busbw_gbs))};
    if (std::max(cell.row, cell.column) == shown.size()) continue;
    matrix.cells.push_back(cell);
    std::swap(cell.row, cell.column);
    matrix.cells.push_back(std::move(cell));
  }
  return matrix;
}

Table member_table(const std::vector<Member>& members, double usual, std::size_t most) {
  Table table{.columns = {{"member", "", kLeft},
                          {"pairs"},
                          {"median busbw", "GB/s"},
                          long_title("of the", "usual"),
                          {"lowest", "GB/s"},
                          {"highest", "GB/s"}}};
  for (const Member& member : members) {
    if (table.rows.size() == most) break;
    const double median = stats::median(member.rates);
    table.rows.push_back({member.name, fmt::format("{}", member.rates.size()), format_number(median),
                          format_percent(median / usual), format_number(std::ranges::min(member.rates)),
                          format_number(std::ranges::max(member.rates))});
  }
  return table;
}

}  // namespace

std::string describe_pairs(const std::vector<Pair>& pairs) {
  const Run& run = *pairs.front().run;
  const std::string library = describe_library(run.library);
  return fmt::format(
      "{} of {}{}{}{}", counted(pairs.size(), "pair"),
      counted(members_by_rate(pairs).size(), label_value(run, kPairLabel) == "gpus" ? "GPU" : "host"),
      run.medium == Medium::host_memory ? " (no GPU)" : "", library.empty() ? "" : ", ", library);
}

void add_pair_section(Document& document, const Result& result, bool in_full) {
  constexpr std::size_t kMaxListed = 8;
  const std::vector<Pair> pairs = analysis::pairs_of(result);
  std::vector<double> rates;
  std::ranges::transform(pairs, std::back_inserter(rates), &Pair::busbw_gbs);
  const double usual = pairs.empty() ? 0 : analysis::usual_rate(rates);
  if (!(usual > 0) || pairs.front().run->medium == Medium::time_sliced_gpu) return;
  const std::vector<Member> members = members_by_rate(pairs);
  if (in_full) document.add(pair_matrix(pairs, members, usual));
  Table slowest = member_table(members, usual, kMaxListed);
  slowest.caption =
      fmt::format("All-reduce of {}, the slowest {}first. The usual busbw, the pairs' upper quartile, is {}.",
                  format_size(pairs.front().run->points.front().bytes),
                  members.size() > kMaxListed ? fmt::format("{} of {} ", kMaxListed, members.size()) : "",
                  format_bandwidth(usual));
  document.add(std::move(slowest));
  if (!in_full || members.size() <= kMaxListed) return;
  Table all = member_table(members, usual, members.size());
  all.folded_under = "Every member";
  document.add(std::move(all));
}

}  // namespace commroof::report
