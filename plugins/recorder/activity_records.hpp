#pragma once

#include <atomic>
#include <unordered_map>
#include <vector>

#include "plugins/recorder/cupti_api.hpp"
#include "plugins/recorder/recording_file.hpp"

namespace commroof::recorder {

/// As the job's threads number themselves in the file.
std::uint32_t number_of_thread();

/// Turns CUPTI's records on and off, and makes lines of them. A process has at most one, which never ends.
class ActivityRecords {
 public:
  ActivityRecords(const cupti::Api& api, RecordingFile& file);

  /// Claims CUPTI, unless it is claimed already. Returns CUPTI's status.
  int subscribe();
  /// Every buffer must be back by then, since the next profiler would get it.
  void unsubscribe();
  /// Returns false if CUPTI refuses.
  bool start();
  void stop();
  /// Takes in the buffers whose kernels have all ended, or with `is_forced` all of them.
  void flush(bool is_forced) const;

  [[nodiscard]] bool is_subscribed() const { return subscriber_ != nullptr; }
  [[nodiscard]] bool has_buffers_out() const { return buffers_out_ > 0; }
  /// Counts the kernels and copies since the last call.
  std::int64_t take_count() { return count_.exchange(0); }

 private:
  static void note_launch(void* user, int domain, std::uint32_t function, const void* data);
  static void lend_buffer(std::uint8_t** buffer, std::size_t* size, std::size_t* max_records);
  static void take_buffer(void* context, std::uint32_t stream, std::uint8_t* buffer, std::size_t size,
                          std::size_t filled);
  void read_buffer(std::uint8_t* buffer, std::size_t filled);
  void append_record(const cupti::Record& record, std::string& lines);
  void append_work(std::string& lines, std::string_view kind, const auto& record, const auto&... more);
  std::size_t number_of_name(const char* name);

  cupti::Api api_;
  RecordingFile& file_;
  std::vector<std::uint32_t> launch_functions_;
  void* subscriber_ = nullptr;
  std::atomic<bool> is_on_ = false;
  std::atomic<int> buffers_out_ = 0;
  std::atomic<std::int64_t> count_ = 0;
  std::mutex mutex_;
  std::unordered_map<std::size_t, std::size_t> names_;  ///< By their hash, which bounds the memory.
};

}  // namespace commroof::recorder
