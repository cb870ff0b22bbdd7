#pragma once

#include <atomic>
#include <set>
#include <unordered_map>
#include <vector>

#include "plugins/recorder/cupti_api.hpp"
#include "plugins/recorder/recording_file.hpp"

namespace commroof::recorder {

/// Turns CUPTI's records on and off, and makes lines of them. A process has at most one, which never ends.
class ActivityRecords {
 public:
  ActivityRecords(const cupti::Api& api, RecordingFile& file);

  /// Returns false if CUPTI refuses.
  bool start();
  void stop() const;
  /// Takes in the buffers whose kernels have all ended, or with `is_forced` all of them.
  void flush(bool is_forced) const;

  [[nodiscard]] bool has_buffers_out() const { return buffers_out_ > 0; }
  /// Counts the kernels and copies since the last call.
  std::int64_t take_count() { return count_.exchange(0); }

 private:
  struct ApiFunctions {
    cupti::Kind kind;
    int (*enable_one)(std::uint32_t, std::uint8_t);
    std::set<std::uint32_t> launches{};
    std::set<std::uint32_t> graph_launches{};
    std::vector<std::uint32_t> frequent{};  ///< PyTorch calls these several times for each kernel.
  };

  static void lend_buffer(std::uint8_t** buffer, std::size_t* size, std::size_t* max_records);
  static void take_buffer(void* context, std::uint32_t stream, std::uint8_t* buffer, std::size_t size,
                          std::size_t filled);
  void read_buffer(std::uint8_t* buffer, std::size_t filled);
  void append_record(const cupti::Record& record, std::string& lines);
  void append_work(std::string& lines, std::string_view kind, const auto& record, const auto&... more);
  std::size_t number_of_name(const char* name);

  cupti::Api api_;
  RecordingFile& file_;
  std::array<ApiFunctions, 2> functions_;
  std::atomic<int> buffers_out_ = 0;
  std::atomic<std::int64_t> count_ = 0;
  std::mutex mutex_;
  std::unordered_map<std::size_t, std::size_t> names_;  ///< By their hash, which bounds the memory.
};

}  // namespace commroof::recorder
