#pragma once

#include <condition_variable>
#include <optional>

#include "plugins/recorder/activity_records.hpp"
#include "plugins/recorder/cuda_driver.hpp"
#include "plugins/recorder/cupti_library.hpp"

namespace commroof::recorder {

/// Opens and closes the windows of one process, on a thread of its own, so that the job's threads never wait
/// for a disk. It is never destroyed, because CUDA's and NCCL's threads outlive static objects.
class Recorder {
 public:
  enum class LoadedBy : std::uint8_t { cuda, nccl };

  /// Only the first call has an effect.
  static void start(LoadedBy loader);
  /// Null if nothing is to be recorded, as in a forked child.
  static Recorder* running();

  [[nodiscard]] RecordingFile& file() { return file_; }
  [[nodiscard]] const CudaDriver& driver() const { return driver_; }
  [[nodiscard]] bool is_recording() const { return is_recording_; }
  /// On CUPTI's clock, and counted from the file's origin.
  [[nodiscard]] Nanos event_time() const;
  void add_calls(std::string_view lines);
  /// CUPTI's number for the kernel that a capturing stream got last, or 0.
  std::uint64_t last_captured_node(void* stream);

 private:
  enum class CuptiState : std::uint8_t { unopened, usable, unusable };

  Recorder(const char* folder, LoadedBy loader);
  void run();
  void follow_schedule();
  void name_gpus();
  bool sleep_until(Nanos time);
  static void finish();
  static void step_aside();
  // These need `cupti_mutex_`.
  bool open_cupti();
  bool claim_cupti();
  bool give_up_cupti(Gap reason);
  bool collect_from_cupti(bool is_forced);
  void open_window();
  void close_window();
  void set_recording(bool should_record);
  std::int64_t take_count_of_events();

  Schedule schedule_;
  RecordingFile file_;
  CudaDriver driver_;
  std::string given_cupti_;
  int named_gpus_ = 0;

  std::mutex cupti_mutex_;
  CuptiState state_ = CuptiState::unopened;
  std::optional<cupti::Api> cupti_;
  std::optional<ActivityRecords> activities_;
  bool has_recorded_kernels_ = false;
  Nanos recorded_from_ = 0;
  Nanos recorded_until_ = 0;

  std::atomic<bool> is_recording_ = false;
  std::atomic<int (*)(std::uint64_t*)> cupti_clock_ = nullptr;
  std::atomic<std::int64_t> calls_ = 0;

  std::mutex exit_mutex_;
  std::condition_variable exit_changed_;
  bool is_exiting_ = false;
  bool has_ended_ = false;
};

}  // namespace commroof::recorder
