// A file of commroof's recorder. docs/reference/profiling.md describes its lines.

#include <algorithm>
#include <charconv>
#include <set>
#include <utility>

#include "plugins/recorder/interface.hpp"
#include "readers/formats.hpp"
#include "readers/traces/recorded_calls.hpp"
#include "readers/traces/recorded_file.hpp"
#include "timeline/comm_kernels.hpp"
#include "util/rank_list.hpp"

namespace commroof::readers {
namespace {

using timeline::Nanos;

/// The words of a line, from left to right. After a bad one, numbers are their lower limit.
class LineWords {
 public:
  explicit LineWords(std::string_view text) : rest_(trim(text)) {}

  std::string_view word() {
    const std::string_view first = rest_.substr(0, rest_.find(' '));
    rest_.remove_prefix(std::min(first.size() + 1, rest_.size()));
    require(!first.empty());
    return first;
  }

  template <class Number = std::int64_t>
  Number number(std::type_identity_t<Number> min = 0, std::type_identity_t<Number> max = UINT32_MAX) {
    const std::string_view text = word();
    Number value{};
    const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
    require(error == std::errc{} && end == text.end() && value >= min && value <= max);
    return is_valid_ ? value : min;
  }

  /// The recorder writes -1 for what it does not know.
  std::optional<std::int64_t> optional_number(std::int64_t max) {
    const std::int64_t value = number(-1, max);
    return value < 0 ? std::nullopt : std::optional(value);
  }

  /// The rest of the line. The recorder writes "-" for an empty text.
  std::string text() {
    require(!rest_.empty());
    const std::string_view all = std::exchange(rest_, {});
    return all == "-" ? "" : printable(all);
  }

  void require(bool condition) { is_valid_ = is_valid_ && condition; }
  /// Whether all words were good, and none is left.
  [[nodiscard]] bool is_whole() const { return is_valid_ && rest_.empty(); }

 private:
  std::string_view rest_;
  bool is_valid_ = true;
};

class RecordingReader {
 public:
  explicit RecordingReader(ParsedFile& file) : file_(file) {
    recording_.common.profiler = Profiler::recorder;
  }

  /// Returns false if the line is not one of the recorder's.
  bool read_line(const InputLine& line) {
    using Read = void (RecordingReader::*)(LineWords&);
    static constexpr auto kKinds = std::to_array<std::pair<std::string_view, Read>>({
        {"k", &RecordingReader::read_kernel},
        {"l", &RecordingReader::read_launch},
        {"c", &RecordingReader::read_copy},
        {"call", &RecordingReader::read_eager_call},
        {"peer", &RecordingReader::read_peer},
        {"captured", &RecordingReader::read_captured_call},
        {"used", &RecordingReader::read_use},
        {"recorded", &RecordingReader::read_window},
        {"name", &RecordingReader::read_name},
        {"comm", &RecordingReader::read_communicator},
        {"gpu", &RecordingReader::read_gpu},
        {"gap", &RecordingReader::read_gap},
        {"exit", &RecordingReader::read_exit},
        {"process", &RecordingReader::read_process},
    });
    file_.require_room(static_cast<std::size_t>(line.number), kMaxEventsPerFile, "lines", line.number);
    LineWords words(line.text);
    const auto* const kind =
        std::ranges::find(kKinds, words.word(), &std::pair<std::string_view, Read>::first);
    if (kind == kKinds.end()) return false;
    (this->*kind->second)(words);
    return words.is_whole();
  }

  void add_gap(recorder::Gap gap) {
    std::vector<recorder::Gap>& gaps = recording_.common.identity.gaps;
    if (std::ranges::find(gaps, gap) == gaps.end()) gaps.push_back(gap);
  }

  void finish() {
    const bool has_kernels = !recording_.gpus.empty();
    if (calls_.communicators.empty() &&
        std::ranges::any_of(recording_.common.names, timeline::is_nccl_kernel) &&
        std::ranges::count(recording_.common.identity.gaps, recorder::Gap::other_plugin) == 0)
      add_gap(recorder::Gap::no_plugin);
    if (has_two_ranks_on_a_gpu()) {
      refuse_input({file_.name},
                   "this process runs several ranks on one GPU, so their kernels cannot be told "
                   "apart. Give each rank a process or a GPU of its own.");
    }
    calls_.attach_to_kernels(recording_);
    finish_recording(recording_, file_);
    if (!has_kernels) add_calls_without_times();
    for (timeline::Timeline& timeline : file_.timelines) describe_rank(timeline);
  }

 private:
  static constexpr Nanos kMaxAge = 1'000'000'000'000'000'000;
  static constexpr Nanos kMaxLength = kMaxAge / 1000;
  static constexpr std::int64_t kMaxNumber = std::int64_t{1} << 39;

  Nanos time_in(LineWords& words) const { return origin_ + words.number(-kMaxLength, kMaxAge); }
  static int device_in(LineWords& words, int min = 0) {
    return words.number<int>(min, static_cast<int>(kMaxGpusPerFile) - 1);
  }
  std::int64_t communicator_in(LineWords& words) const {
    const std::int64_t number = words.number();
    words.require(calls_.communicators.contains(number));
    return number;
  }

  void read_process(LineWords& words) {
    const Nanos origin = words.number(0, 5 * kMaxAge);
    const std::int64_t pid = words.number();
    const std::int64_t rank = words.number(INT64_MIN, INT64_MAX);
    const std::int64_t ranks = words.number(INT64_MIN, INT64_MAX);
    const std::string host = words.text();
    if (!words.is_whole()) return;
    if (pid_)
      refuse_input({file_.name}, "this file holds several recordings. Keep each process's file apart.");
    std::tie(origin_, pid_) = std::pair(origin, pid);
    recording_.common.identity.host = host;
    if (rank < 0 || rank >= ranks || ranks > kMaxRanks) return;
    recording_.common.identity.rank = static_cast<int>(rank);
    recording_.common.world_size = static_cast<int>(ranks);
  }

  void read_exit(LineWords& /*words*/) { recording_.common.has_exited = true; }

  void read_gpu(LineWords& words) {
    const int device = device_in(words);
    const std::string_view uuid = words.word();
    const std::string name = words.text();
    if (words.is_whole()) gpus_[device] = {std::string(uuid), name};
  }

  void read_gap(LineWords& words) {
    const auto gap = parse_name<recorder::Gap>(words.word());
    words.require(gap.has_value());
    if (words.is_whole()) add_gap(*gap);
  }

  void read_name(LineWords& words) {
    const std::int64_t number = words.number();
    const std::string name = words.text();
    if (words.is_whole()) names_[number] = recording_.index_of_name(name);
  }

  void read_communicator(LineWords& words) {
    const std::int64_t number = words.number(0, 1 << 22);
    RecordedCommunicator own{.name = fmt::format("{:#018x}", words.number<std::uint64_t>(0, UINT64_MAX)),
                             .device = device_in(words, -1),
                             .rank = words.number<int>(0, kMaxRanks),
                             .ranks = words.number<int>(1, kMaxRanks)};
    const int nodes = words.number<int>(1, kMaxRanks);
    const std::string description = words.text();
    if (!words.is_whole()) return;
    file_.require_room(recording_.common.groups.size(), kMaxGroupsPerFile, "communicators", std::nullopt);
    timeline::Group& group = recording_.group_named(own.name);
    std::tie(group.size, group.nodes, group.own_rank) = std::tie(own.ranks, nodes, own.rank);
    if (!description.empty()) group.description = description;
    calls_.communicators[number] = std::move(own);
  }

  void read_window(LineWords& words) {
    const timeline::Interval time{time_in(words), time_in(words)};
    words.require(time.length() >= 0);
    if (!words.is_whole()) return;
    std::vector<timeline::Interval>& windows = recording_.common.recorded;
    if (!windows.empty() && windows.back().end == time.start) {
      windows.back().end = time.end;
    } else {
      file_.require_room(windows.size(), kMaxGroupsPerFile, "windows", std::nullopt);
      windows.push_back(time);
    }
  }

  void read_work(LineWords& words, bool is_copy) {
    timeline::GpuEvent event{.is_copy = is_copy};
    event.time.start = time_in(words);
    event.time.end = event.time.start + words.number(0, kMaxLength);
    const int device = device_in(words);
    event.stream = words.number();
    event.correlation = words.number();
    const auto name = is_copy ? names_.end() : names_.find(words.number());
    const GraphNode node = is_copy ? GraphNode{} : GraphNode{words.number(), words.number()};
    if (!words.is_whole()) return;
    if (name == names_.end() && !is_copy) add_gap(recorder::Gap::lost_records);
    event.name =
        name != names_.end() ? name->second : recording_.index_of_name(is_copy ? "a copy" : "a kernel");
    event.in_graph = node.graph != 0;
    recording_.gpus[device].events.push_back(event);
    calls_.nodes_of_events[device].push_back(node);
  }
  void read_kernel(LineWords& words) { read_work(words, false); }
  void read_copy(LineWords& words) { read_work(words, true); }

  void read_launch(LineWords& words) {
    timeline::LaunchCall launch{.start = time_in(words)};
    launch.thread = words.number();
    const std::int64_t correlation = words.number();
    if (words.is_whole()) recording_.launches.try_emplace(correlation, launch);
  }

  RecordedCall call_in(LineWords& words) const {
    const auto datatype_in = [&] {
      const std::string name = lowercase(words.word());
      return find_datatype(name.starts_with("nccl") ? name.substr(4) : name);
    };
    return {.communicator = communicator_in(words),
            .number = words.number(0, kMaxNumber),
            .collective = timeline::collective_in_name(words.word()),
            .datatype = datatype_in(),
            .bytes = words.number<Bytes>(0, kMaxMessageBytes),
            .received = words.number<Bytes>(0, kMaxMessageBytes),
            .sends = words.number(),
            .receives = words.number()};
  }

  void note_use(std::int64_t communicator, Nanos time) {
    constexpr Nanos kMinDistance = 4'000'000 * timeline::kMicrosecond;
    std::vector<Nanos>& times = recording_.group_named(calls_.communicators.at(communicator).name).used_at;
    if (times.empty() || time > times.back() + kMinDistance) times.push_back(time);
  }

  void read_eager_call(LineWords& words) {
    RecordedCalls::Eager one{.time = {time_in(words), time_in(words)}};
    one.thread = words.number();
    const auto sequence = words.optional_number(kMaxNumber);
    one.call = call_in(words);
    one.call.sequence = sequence;
    if (!words.is_whole()) return;
    note_use(one.call.communicator, one.time.end);
    calls_.eager.push_back(one);
  }

  void read_captured_call(LineWords& words) {
    const GraphNode node{words.number(), words.number()};
    const RecordedCall call = call_in(words);
    if (!words.is_whole()) return;
    calls_.captured.emplace(node, call);
    // A file that has dropped old events may have a capture twice, each time with its peers.
    calls_.peers.erase({call.communicator, call.number});
  }

  void read_peer(LineWords& words) {
    const std::pair<std::int64_t, std::int64_t> call{communicator_in(words), words.number(0, kMaxNumber)};
    timeline::Message message{.is_send = words.number(0, 1) == 1};
    message.peer = words.number<int>(0, kMaxRanks);
    message.sequence = words.optional_number(kMaxNumber);
    if (words.is_whole()) calls_.peers[call].push_back(message);
  }

  void read_use(LineWords& words) {
    const std::int64_t communicator = communicator_in(words);
    const Nanos time = time_in(words);
    if (words.is_whole()) note_use(communicator, time);
  }

  [[nodiscard]] bool has_two_ranks_on_a_gpu() const {
    std::map<std::pair<std::string_view, int>, int> ranks;
    return std::ranges::any_of(calls_.communicators, [&](const auto& entry) {
      const RecordedCommunicator& one = entry.second;
      return one.device >= 0 && ranks.try_emplace({one.name, one.device}, one.rank).first->second != one.rank;
    });
  }

  void add_calls_without_times() {
    std::set<int> devices;
    for (const auto& [number, communicator] : calls_.communicators) devices.insert(communicator.device);
    timeline::Timeline process = std::move(file_.timelines.front());
    process.has_times = false;
    if (devices.size() > 1) process.identity.rank = process.world_size = std::nullopt;
    file_.timelines.assign(std::max<std::size_t>(devices.size(), 1), process);
    for (auto timeline = file_.timelines.begin(); const int device : devices) {
      if (device >= 0) timeline->identity.device = device;
      calls_.add_without_times(*timeline++);
    }
  }

  void describe_rank(timeline::Timeline& timeline) const {
    TracedRank& rank = timeline.identity;
    rank.name = fmt::format("pid {} on {}", pid_.value_or(0), rank.host.value_or("an unknown host"));
    if (file_.timelines.size() > 1) rank.name += fmt::format(", GPU {}", rank.device.value_or(0));
    if (!gpus_.empty()) timeline.visible_gpus = static_cast<int>(gpus_.size());
    if (const auto gpu = gpus_.find(rank.device.value_or(-1)); gpu != gpus_.end()) {
      if (gpu->second.first != "-") timeline.gpu_uuid = gpu->second.first;
      if (!gpu->second.second.empty()) timeline.gpu = gpu->second.second;
    }
    std::map<std::string_view, int> own_ranks;
    for (const auto& [number, communicator] : calls_.communicators) {
      if (communicator.device == rank.device) own_ranks[communicator.name] = communicator.rank;
    }
    for (timeline::Group& group : timeline.groups) {
      const auto own = own_ranks.find(group.name);
      if (file_.timelines.size() > 1)
        group.own_rank = own == own_ranks.end() ? std::nullopt : std::optional(own->second);
    }
  }

  ParsedFile& file_;
  timeline::Recording recording_;
  RecordedCalls calls_;
  Nanos origin_ = 0;
  std::optional<std::int64_t> pid_;
  std::unordered_map<std::int64_t, std::uint32_t> names_;
  std::map<int, std::pair<std::string, std::string>> gpus_;  ///< The UUID and the name.
};

}  // namespace

void read_own_recording(InputFile& input, ParsedFile& file) {
  RecordingReader reader(file);
  while (const auto line = input.next_line()) {
    const std::string_view text = trim(line->text);
    if (text.empty() || text.starts_with("```")) continue;
    if (text.starts_with(recorder::kFirstWords)) {
      const std::string_view version = trim(text.substr(recorder::kFirstWords.size()));
      if (parse_count(version) != recorder::kFileVersion) {
        refuse_input({file.name, line->number},
                     "this recording has format {}, and this commroof reads format {}. Use a newer commroof.",
                     printable(version), recorder::kFileVersion);
      }
    } else if (line->unfinished) {
      reader.add_gap(recorder::Gap::cut_short);
    } else if (!reader.read_line(*line)) {
      file.note_unread(line->number, "this line is damaged, or is not one of the recorder's.");
    }
  }
  reader.finish();
}

}  // namespace commroof::readers
