// The SQLite export of Nsight Systems. One file holds many processes, and any table may be absent.

#include <algorithm>
#include <cstring>

#include "readers/formats.hpp"
#include "readers/traces/database.hpp"
#include "readers/traces/recorded_file.hpp"
#include "timeline/comm_kernels.hpp"

namespace commroof::readers {
namespace {

using SqlRow = Database::Row;

/// Its first two columns are the start and the end.
std::optional<timeline::Interval> time_of_row(const SqlRow& row) {
  constexpr timeline::Nanos kMaxTime = 4'000'000'000'000'000'000;
  const timeline::Interval time{row.integer(0), row.integer(1)};
  return time.start > -kMaxTime / 4 && time.start <= time.end && time.end < kMaxTime ? std::optional(time)
                                                                                     : std::nullopt;
}

class NsightReader {
 public:
  NsightReader(InputFile& input, ParsedFile& file) : database_(input), file_(file) {}

  void read() {
    if (!database_.has("StringIds", "value"))
      refuse_input({file_.name}, "this SQLite file is not an export of Nsight Systems.");
    database_.for_each_row("SELECT id, value FROM StringIds",
                           [&](const SqlRow& row) { strings_[row.integer(0)] = row.bytes(1); });
    read_gpu_events("CUPTI_ACTIVITY_KIND_KERNEL", false);
    read_gpu_events("CUPTI_ACTIVITY_KIND_MEMCPY", true);
    read_gpu_events("CUPTI_ACTIVITY_KIND_MEMSET", true);
    read_launches();
    read_payload_layouts();
    read_ranges();
    if (database_.has("CUPTI_ACTIVITY_KIND_GRAPH_TRACE", "start")) {
      database_.for_each_row(
          "SELECT 1 FROM CUPTI_ACTIVITY_KIND_GRAPH_TRACE LIMIT 1", [&](const SqlRow& /*row*/) {
            file_.note_unread(
                std::nullopt,
                "CUDA graphs were traced as a whole, so their kernels are missing and their time looks "
                "idle. Record with --cuda-graph-trace=node.");
          });
    }
    if (untimed_ > 0)
      file_.note_unread(std::nullopt, fmt::format("commroof left out {} of the GPU without a valid time.",
                                                  counted(untimed_, "event")));
    finish();
  }

 private:
  static std::int64_t pid_in(std::int64_t global_id) { return (global_id >> 24) & 0xFFFFFF; }

  timeline::Recording* process_of(std::int64_t global_id) {
    const auto found = processes_.find(pid_in(global_id));
    return found == processes_.end() ? nullptr : &found->second;
  }

  [[nodiscard]] const std::string& string_at(std::int64_t id) const {
    static const std::string kNone;
    const auto found = strings_.find(id);
    return found == strings_.end() ? kNone : found->second;
  }

  void read_gpu_events(const std::string& table, bool is_copy) {
    if (!database_.has(table, "globalPid")) return;
    const std::string query = fmt::format(
        "SELECT start, end, globalPid, deviceId, streamId, correlationId, {}, {} FROM {}",
        is_copy ? "-1" : "demangledName", database_.has(table, "graphNodeId") ? "graphNodeId" : "0", table);
    database_.for_each_row(query, [&](const SqlRow& row) {
      timeline::Recording* const process =
          is_copy ? process_of(row.integer(2)) : &processes_[pid_in(row.integer(2))];
      const auto time = time_of_row(row);
      if (!time) ++untimed_;
      if (!time || process == nullptr) return;
      file_.require_room(kept_++, kMaxEventsPerFile, "kernels and launches", std::nullopt);
      process->gpus[static_cast<int>(row.integer(3) & 0xFF)].events.push_back(
          {*time, row.integer(5), row.integer(4),
           process->index_of_name(is_copy ? "a copy" : string_at(row.integer(6))), is_copy,
           row.integer(7) != 0});
    });
  }

  void read_launches() {
    if (!database_.has("CUPTI_ACTIVITY_KIND_RUNTIME", "nameId")) return;
    database_.for_each_row(
        "SELECT start, end, globalTid, correlationId, nameId FROM CUPTI_ACTIVITY_KIND_RUNTIME",
        [&](const SqlRow& row) {
          timeline::Recording* const process = process_of(row.integer(2));
          const std::string& name = string_at(row.integer(4));
          if (process == nullptr || !time_of_row(row) || !launches_gpu_work(name)) return;
          file_.require_room(kept_++, kMaxEventsPerFile, "kernels and launches", std::nullopt);
          process->launches[row.integer(3)] = {row.integer(2), row.integer(0), contains(name, "GraphLaunch")};
        });
  }

  void read_payload_layouts() {
    if (!database_.has("NVTX_PAYLOAD_SCHEMA_ENTRIES", "offset")) return;
    database_.for_each_row(
        "SELECT schemaId, name, offset FROM NVTX_PAYLOAD_SCHEMA_ENTRIES", [&](const SqlRow& row) {
          offsets_[{row.integer(0), std::string(row.bytes(1))}] = static_cast<std::uint32_t>(row.integer(2));
        });
  }

  /// A payload follows a header of four 64-bit numbers, of which the second names its layout.
  template <class Number>
  [[nodiscard]] std::optional<Number> payload_field(std::string_view blob, const char* name) const {
    constexpr std::size_t kHeaderBytes = 32;
    if (blob.size() < kHeaderBytes) return std::nullopt;
    std::int64_t schema = 0;
    std::memcpy(&schema, blob.substr(sizeof(schema)).data(), sizeof(schema));
    const auto offset = offsets_.find({schema, name});
    if (offset == offsets_.end() || kHeaderBytes + offset->second + sizeof(Number) > blob.size())
      return std::nullopt;
    Number number{};
    std::memcpy(&number, blob.substr(kHeaderBytes + offset->second).data(), sizeof(number));
    return number;
  }

  /// Within a group of calls, NCCL launches the kernel only after their ranges have ended.
  void add_range_of_nccl(std::string_view name, timeline::HostCall call, std::string_view blob,
                         timeline::Recording& process) const {
    if (const auto id = payload_field<std::uint64_t>(blob, "NCCL communicator ID")) {
      file_.require_room(process.common.groups.size(), kMaxGroupsPerFile, "process groups", std::nullopt);
      timeline::Group& group = process.group_named(call.facts.group = fmt::format("{:#x}", *id));
      const auto size = payload_field<std::int32_t>(blob, "No. of ranks");
      if (size && (name == "ncclCommCount" || name.starts_with("ncclCommInit")))
        group.size = as_rank_count(*size);
    }
    call.facts.collective = timeline::collective_in_name(name);
    if (!call.facts.collective) return;
    if (const auto bytes = payload_field<Bytes>(blob, "Message size [bytes]"); bytes <= kMaxMessageBytes)
      call.facts.bytes = bytes;
    call.facts.bytes_are_per_rank = counts_one_share(call.facts.collective);
    if (call.facts.collective == Collective::sendrecv) call.facts.is_send = name == "ncclSend";
    process.queued_calls.push_back(std::move(call));
  }

  void read_ranges() {
    if (!database_.has("NVTX_EVENTS", "textId")) return;
    const std::string query =
        fmt::format("SELECT start, end, globalTid, text, textId, {} FROM NVTX_EVENTS WHERE end IS NOT NULL",
                    database_.has("NVTX_EVENTS", "binaryData") ? "binaryData" : "NULL");
    database_.for_each_row(query, [&](const SqlRow& row) {
      timeline::Recording* const process = process_of(row.integer(2));
      const std::string_view name = row.bytes(3).empty() ? string_at(row.integer(4)) : row.bytes(3);
      const auto time = time_of_row(row);
      if (process == nullptr || !time) return;
      if (timeline::marks_a_step(name)) {
        process->add_step(name, *time);
      } else if (is_range_of_pytorch_call(name)) {
        process->enclosing_calls.push_back({row.integer(2), *time, facts_in_range_name(name)});
      } else if (name.starts_with("nccl")) {
        add_range_of_nccl(name, {row.integer(2), *time}, row.bytes(5), *process);
      }
    });
  }

  [[nodiscard]] std::optional<std::string> first_text(const char* table, const char* column,
                                                      const char* condition) const {
    std::optional<std::string> text;
    if (database_.has(table, column)) {
      database_.for_each_row(fmt::format("SELECT {} FROM {} WHERE {} LIMIT 1", column, table, condition),
                             [&](const SqlRow& row) { text = printable(row.bytes(0)); });
    }
    return text;
  }

  void finish() {
    const auto host = first_text("TARGET_INFO_SYSTEM_ENV", "value", "name = 'Hostname'");
    const auto gpu = first_text("TARGET_INFO_GPU", "name", "name <> ''");
    if (processes_.empty()) processes_[0];
    for (auto& [pid, process] : processes_) {
      process.common.profiler = Profiler::nsight;
      process.common.identity.host = host;
      for (auto& [device, events] : process.gpus) events.gpu = gpu;
      const auto first = std::ssize(file_.timelines);
      finish_recording(process, file_);
      for (timeline::Timeline& added : std::span(file_.timelines.begin() + first, file_.timelines.end())) {
        if (added.identity.device)
          added.identity.name =
              fmt::format("GPU {}{} (pid {})", *added.identity.device, host ? " of " + *host : "", pid);
      }
    }
    // A launcher or a data loader may run a few kernels too.
    std::size_t busiest = 0;
    for (const timeline::Timeline& one : file_.timelines) busiest = std::max(busiest, one.activities.size());
    std::erase_if(file_.timelines, [&](const timeline::Timeline& one) {
      return one.calls.empty() && one.activities.size() * 20 < busiest;
    });
  }

  Database database_;
  ParsedFile& file_;
  std::unordered_map<std::int64_t, std::string> strings_;
  std::map<std::pair<std::int64_t, std::string>, std::size_t> offsets_;
  std::map<std::int64_t, timeline::Recording> processes_;
  std::size_t kept_ = 0;
  std::uint64_t untimed_ = 0;
};

}  // namespace

void read_nsight_export(InputFile& input, ParsedFile& file) {
  if (input.peek().starts_with("NVIDIA"))
    refuse_input({input.name()},
                 "only Nsight Systems can read its own reports. Convert this one with: nsys export --type "
                 "sqlite --include-blobs true FILE");
  NsightReader(input, file).read();
}

}  // namespace commroof::readers
