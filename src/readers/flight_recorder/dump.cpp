// The dumps of PyTorch's flight recorder, each of which lists one rank's latest collectives.

#include <algorithm>
#include <map>

#include "readers/flight_recorder/dump_entries.hpp"
#include "readers/formats.hpp"
#include "readers/job_log/call_names.hpp"
#include "util/rank_list.hpp"
#include "util/regex.hpp"
#include "util/secrets.hpp"

namespace commroof::readers {
namespace {

constexpr Bytes kMaxDumpBytes = kGiB;
constexpr std::size_t kMaxGroupsPerDump = 1024;
constexpr std::size_t kMaxGroupNameLength = 100;

std::optional<int> rank_in_name(const std::string& file) {
  static const Regex kLastNumber(R"((\d+)[^\d/]*$)");
  const auto number = kLastNumber.search(file);
  return number ? parse_rank_number((*number)[1]) : std::nullopt;
}

class DumpReader {
 public:
  explicit DumpReader(const PlainData& data) : data_(data) {}

  RankProgress read(const std::string& file) {
    const auto entries = data_.field(data_.root(), "entries");
    const auto configuration = data_.field(data_.root(), "pg_config");
    if (entries.type != Type::list && configuration.type != Type::dictionary)
      throw InputError("it has no entries");
    read_groups(configuration);
    read_entries(entries);
    read_status(data_.field(data_.root(), "pg_status"));

    RankProgress progress{.source = {file}, .rank = rank_of_dump(file)};
    if (last_call_ns_ > 0) progress.last_call_unix_s = static_cast<double>(last_call_ns_) / 1e9;
    // In a hang, the watchdog has long retired whatever finished. An entry that it has not is found by the
    // dump itself.
    constexpr std::int64_t kMomentNs = 2'000'000'000;
    progress.running =
        last_call_ns_ > 0 && dumped_ns_ >= last_call_ns_ && dumped_ns_ - last_call_ns_ < kMomentNs;
    for (const auto& [name, group] : groups_) progress.groups.push_back(progress_in(name, group));
    return progress;
  }

 private:
  using Value = PlainData::Value;
  using Type = PlainData::Type;

  struct Group {
    DumpEntries entries;
    std::string_view description{};
    const std::vector<int>* members = nullptr;
    /// It counts the groups of this process, and is the key of their status.
    std::optional<std::int64_t> id{};
  };

  Group& group_named(std::string_view name) {
    if (groups_.size() > kMaxGroupsPerDump)
      throw InputError(fmt::format("it has more than {} process groups", kMaxGroupsPerDump));
    return groups_.try_emplace(name.substr(0, kMaxGroupNameLength), Group{DumpEntries(data_)}).first->second;
  }

  void read_groups(Value configuration) {
    const auto pairs =
        configuration.type == Type::dictionary ? data_.items(configuration) : std::span<const Value>();
    for (std::size_t i = 0; i + 1 < pairs.size(); i += 2) {
      Group& group = group_named(data_.text(pairs[i]));
      group.description = data_.text(data_.field(pairs[i + 1], "desc"));
      const Value ranks = data_.field(pairs[i + 1], "ranks");
      // Groups with the same ranks share one string.
      const auto [members, is_new] = member_lists_.try_emplace({ranks.type, ranks.content});
      if (is_new) members->second = ranks_in(data_.text(ranks));
      for (const Value rank : is_new ? data_.items(ranks) : std::span<const Value>()) {
        if (const auto number = data_.integer(rank); number >= 0 && number < kMaxRanks)
          members->second.push_back(static_cast<int>(*number));
      }
      if (!members->second.empty()) group.members = &members->second;
    }
  }

  void read_entries(Value entries) {
    std::int64_t order = 0;
    for (const Value entry : data_.items(entries)) {
      const auto label = data_.items(data_.field(entry, "process_group"));
      const auto id = data_.integer(data_.field(entry, "pg_id"));
      if (label.empty() && !id)
        throw InputError(fmt::format("its entry {} names no process group", order + 1));
      Group& group = group_named(label.empty() ? "0" : data_.text(label.front()));
      // Without names, only the default group is known to be the same on all ranks.
      if (label.empty() && id != 0) continue;
      if (label.size() > 1) group.description = data_.text(label[1]);
      group.id = id;
      group.entries.add(entry, order++);
      last_call_ns_ =
          std::max(last_call_ns_, data_.integer(data_.field(entry, "time_created_ns")).value_or(0));
      if (data_.integer(data_.field(entry, "retired")) == 0)
        dumped_ns_ = std::max(dumped_ns_,
                              data_.integer(data_.field(entry, "time_discovered_completed_ns")).value_or(0));
    }
  }

  void read_status(Value statuses) {
    const auto pairs = data_.items(statuses);
    for (std::size_t i = 0; i + 1 < std::min(pairs.size(), 2 * kMaxGroupsPerDump); i += 2) {
      const auto counter = [&](std::string_view key) {
        return std::clamp<std::int64_t>(data_.integer(data_.field(pairs[i + 1], key)).value_or(0), 0,
                                        kMaxSequence);
      };
      if (const auto id = data_.integer(pairs[i]))
        status_by_id_[*id] = {counter("last_enqueued_collective"), counter("last_completed_collective")};
    }
    link_groups_without_entries();
  }

  /// Only entries link a group's name to its id. But both count up as groups are made, so they have the same
  /// order.
  void link_groups_without_entries() {
    std::map<std::int64_t, Group*> by_number;
    for (auto& [name, group] : groups_) {
      if (name == "0" && !group.id) group.id = 0;
      if (const auto number = parse_integer(name); number > 0) by_number[*number] = &group;
    }
    std::vector<std::pair<Group*, std::int64_t>> links;
    auto status = status_by_id_.upper_bound(0);
    for (const auto& [number, group] : by_number) {
      if (status == status_by_id_.end() || group->id.value_or(status->first) != status->first) return;
      links.emplace_back(group, status++->first);
    }
    if (status != status_by_id_.end()) return;
    for (const auto& [group, id] : links) group->id = id;
  }

  /// A dump does not hold its rank. PyTorch ends the file's name with it, and the rank is in all of its
  /// groups.
  [[nodiscard]] int rank_of_dump(const std::string& file) const {
    const std::optional<int> named = rank_in_name(file);
    const auto is_in_all_groups = [&](int rank) {
      return std::ranges::all_of(member_lists_, [&](const auto& list) {
        return list.second.empty() || std::ranges::find(list.second, rank) != list.second.end();
      });
    };
    if (named && is_in_all_groups(*named)) return *named;
    std::optional<std::vector<int>> candidates;
    for (auto [key, members] : member_lists_) {
      sort_unique(members);
      if (!members.empty())
        candidates = candidates ? ranks_without(members, ranks_without(members, *candidates)) : members;
    }
    if (candidates && candidates->size() == 1) return candidates->front();
    throw InputError("its name does not end in the number of its rank, as in trace_rank_3");
  }

  [[nodiscard]] GroupProgress progress_in(std::string_view name, const Group& group) const {
    const auto shown = [](std::string_view text) {
      return printable(hide_secrets(text.substr(0, kMaxGroupNameLength)));
    };
    GroupProgress progress{.name = printable(name)};
    if (!group.description.empty() && group.description != "undefined")
      progress.description = shown(group.description);
    if (group.members != nullptr) progress.members = pack_ranks(*group.members);
    const auto status = group.id ? status_by_id_.find(*group.id) : status_by_id_.end();
    static const std::vector<int> kUnknownMembers;
    group.entries.describe(progress, group.members != nullptr ? *group.members : kUnknownMembers,
                           status == status_by_id_.end() ? std::nullopt : std::optional(status->second));
    return progress;
  }

  const PlainData& data_;
  std::map<std::string_view, Group> groups_;
  std::map<std::pair<Type, std::int64_t>, std::vector<int>> member_lists_;
  std::map<std::int64_t, GroupStatus> status_by_id_;
  std::int64_t last_call_ns_ = 0;
  std::int64_t dumped_ns_ = 0;
};

void read_dump(InputFile& input, ParsedFile& file, PlainData (*parse)(std::string)) {
  std::string bytes = input.read_all(kMaxDumpBytes);
  try {
    file.result.dumps.push_back(DumpReader(parse(std::move(bytes))).read(file.name));
  } catch (const InputError& error) {
    file.note_unread(std::nullopt, fmt::format("this dump was left out, because {}.", error.what()));
    if (const auto rank = rank_in_name(file.name)) file.result.ranks_with_damaged_dumps.push_back(*rank);
  }
}

}  // namespace

void read_pickled_dump(InputFile& input, ParsedFile& file) { read_dump(input, file, PlainData::from_pickle); }
void read_json_dump(InputFile& input, ParsedFile& file) { read_dump(input, file, PlainData::from_json); }

}  // namespace commroof::readers
