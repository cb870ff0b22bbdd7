#include "plugins/recorder/activity_records.hpp"

#include <cxxabi.h>

#include <cstdlib>
#include <memory>
#include <utility>

namespace commroof::recorder {
namespace {

constexpr std::array kKindsOfCopy{cupti::kCopy, cupti::kPeerCopy, cupti::kMemset};

/// CUPTI's callbacks carry no pointer of ours.
ActivityRecords* only_instance = nullptr;

}  // namespace

std::uint32_t number_of_thread() {
  static std::atomic<std::uint32_t> threads = 0;
  thread_local const std::uint32_t number = ++threads;
  return number;
}

ActivityRecords::ActivityRecords(const cupti::Api& api, RecordingFile& file) : api_(api), file_(file) {
  constexpr std::uint32_t kMaxFunctions = 2048;
  only_instance = this;
  for (std::uint32_t function = 1; function < kMaxFunctions; ++function) {
    const char* found = nullptr;
    if (api.get_callback_name(cupti::kDriverDomain, function, &found) != 0 || found == nullptr) continue;
    const std::string_view name = found;
    if (name.starts_with("cuLaunchKernel") || name.starts_with("cuLaunchCoop") ||
        name.starts_with("cuGraphLaunch"))
      launch_functions_.push_back(function);
  }
}

int ActivityRecords::subscribe() {
  void* subscriber = subscriber_;
  const int status = is_subscribed() ? 0 : api_.subscribe(&subscriber, note_launch, this);
  if (status == 0) subscriber_ = subscriber;
  return status;
}

void ActivityRecords::unsubscribe() {
  if (is_subscribed()) api_.unsubscribe(std::exchange(subscriber_, nullptr));
}

/// Launches come from callbacks. CUPTI's own records of them would hook every function of CUDA for good, and
/// unhooking one while a thread is inside it makes CUPTI 13.0 repeat a correlation forever.
bool ActivityRecords::start() {
  if (api_.register_callbacks(lend_buffer, take_buffer) != 0) return false;
  is_on_ = true;
  for (const std::uint32_t function : launch_functions_)
    api_.enable_callback(1, subscriber_, cupti::kDriverDomain, function);
  if (api_.enable(cupti::kKernel) != 0) return false;
  for (const cupti::Kind kind : kKindsOfCopy) api_.enable(kind);
  return true;
}

void ActivityRecords::stop() {
  api_.disable(cupti::kKernel);
  for (const cupti::Kind kind : kKindsOfCopy) api_.disable(kind);
  is_on_ = false;
}

void ActivityRecords::note_launch(void* user, int /*domain*/, std::uint32_t /*function*/, const void* data) {
  auto& self = *static_cast<ActivityRecords*>(user);
  const auto& call = *static_cast<const cupti::DriverCall*>(data);
  std::uint64_t time = 0;
  if (call.site != cupti::kEntry || !self.is_on_ || self.api_.get_timestamp(&time) != 0) return;
  try {
    std::string line;
    append_line(line, "l", static_cast<Nanos>(time) - self.file_.origin(), number_of_thread(),
                call.correlation);
    self.file_.add_events(line);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): without memory, no note can be made.
  }
}

void ActivityRecords::flush(bool is_forced) const { api_.flush_all(is_forced ? cupti::kForcedFlush : 0); }

void ActivityRecords::lend_buffer(std::uint8_t** buffer, std::size_t* size, std::size_t* max_records) {
  // CUPTI keeps a buffer until its last kernel has ended, so this is what a killed job can lose.
  constexpr std::size_t kBufferBytes = 256 << 10;
  *buffer = static_cast<std::uint8_t*>(std::malloc(kBufferBytes));
  *size = *buffer == nullptr ? 0 : kBufferBytes;
  *max_records = 0;
  if (*buffer != nullptr) ++only_instance->buffers_out_;
}

void ActivityRecords::take_buffer(void* context, std::uint32_t stream, std::uint8_t* buffer,
                                  std::size_t /*size*/, std::size_t filled) {
  ActivityRecords& self = *only_instance;
  try {
    self.read_buffer(buffer, filled);
    if (std::size_t dropped = 0; self.api_.get_dropped_records(context, stream, &dropped) == 0 && dropped > 0)
      self.file_.note(Gap::lost_records);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): without memory, no note can be made.
  }
  std::free(buffer);
  if (buffer != nullptr) --self.buffers_out_;
}

void ActivityRecords::read_buffer(std::uint8_t* buffer, std::size_t filled) {
  std::vector<const cupti::Record*> records;
  // No call of CUPTI is made under our lock, since CUPTI may hold its own while it calls us.
  for (cupti::Record* record = nullptr; filled > 0 && api_.get_next_record(buffer, filled, &record) == 0;)
    records.push_back(record);
  std::string lines;
  const std::scoped_lock lock(mutex_);
  for (const cupti::Record* const record : records) append_record(*record, lines);
  file_.add_events(lines);
}

std::size_t ActivityRecords::number_of_name(const char* name) {
  constexpr std::size_t kMaxNames = 200'000;
  if (name == nullptr) name = "";
  const std::size_t hash = std::hash<std::string_view>{}(name);
  if (const auto known = names_.find(hash); known != names_.end()) return known->second;
  const std::size_t number = names_.size();
  if (number == kMaxNames) return number;
  const std::unique_ptr<char, void (*)(void*)> readable(
      std::string_view(name).starts_with("_Z") ? abi::__cxa_demangle(name, nullptr, nullptr, nullptr)
                                               : nullptr,
      std::free);
  file_.add_fact("name", number, readable ? readable.get() : name);
  return names_[hash] = number;
}

void ActivityRecords::append_work(std::string& lines, std::string_view kind, const auto& record,
                                  const auto&... more) {
  // A forced flush also hands over work that has not ended.
  if (record.start == 0 || record.end < record.start) return;
  ++count_;
  append_line(lines, kind, static_cast<Nanos>(record.start) - file_.origin(), record.end - record.start,
              record.device, record.stream, record.correlation, more...);
}

void ActivityRecords::append_record(const cupti::Record& record, std::string& lines) {
  if (record.kind == cupti::kKernel) {
    const auto& kernel = reinterpret_cast<const cupti::KernelRecord&>(record);
    append_work(lines, "k", kernel, number_of_name(kernel.name), kernel.graph_node >> 32U,
                kernel.graph_node & UINT32_MAX);
  } else if (record.kind == cupti::kCopy || record.kind == cupti::kMemset) {
    append_work(lines, "c", reinterpret_cast<const cupti::CopyRecord&>(record));
  } else if (record.kind == cupti::kPeerCopy) {
    append_work(lines, "c", reinterpret_cast<const cupti::PeerCopyRecord&>(record));
  }
}

}  // namespace commroof::recorder
