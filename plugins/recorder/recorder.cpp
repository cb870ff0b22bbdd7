#include "plugins/recorder/recorder.hpp"

#include <pthread.h>

#include <chrono>
#include <csignal>
#include <cstdlib>
#include <thread>
#include <utility>

#include "plugins/recorder/other_profilers.hpp"

namespace commroof::recorder {
namespace {

std::atomic<Recorder*> running_recorder = nullptr;

std::string_view text_of_variable(const char* name) {
  const char* const value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::int64_t value_of(const NumericSetting& setting) {
  const std::string_view text = text_of_variable(setting.variable);
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error == std::errc{} && end == text.end() && value >= setting.min && value <= setting.max) return value;
  if (!text.empty())
    (void)std::fprintf(stderr, "warning: commroof ignores %s, which is not a whole number from %ld to %ld.\n",
                       setting.variable, setting.min, setting.max);
  return setting.fallback;
}

/// A signal for the job must never reach our thread. That also turns SIGXFSZ into an error of write().
class BlockedSignals {
 public:
  BlockedSignals() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before_);
  }
  BlockedSignals(const BlockedSignals&) = delete;
  BlockedSignals& operator=(const BlockedSignals&) = delete;
  ~BlockedSignals() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

}  // namespace

Recorder* Recorder::running() { return running_recorder; }

void Recorder::start(LoadedBy loader) {
  static std::atomic_flag was_started;
  const std::string_view folder = text_of_variable(kFolderVariable);
  if (folder.empty() || was_started.test_and_set()) return;
  // It is never freed, since callbacks may come until the process ends. A leak checker must still find it.
  [[gnu::used]] static auto* const recorder = new Recorder(folder.data(), loader);
  pthread_atfork(nullptr, nullptr, [] { running_recorder = nullptr; });
  running_recorder = recorder;
  // The job may be starting CUDA only in order to profile.
  if (loader == LoadedBy::cuda) watch_for_other_profilers(step_aside);
  try {
    const BlockedSignals blocked;
    std::thread(&Recorder::run, recorder).detach();
  } catch (const std::system_error&) {
    running_recorder = nullptr;
    return;
  }
  (void)std::atexit(finish);
}

Recorder::Recorder(const char* folder, LoadedBy loader)
    : schedule_({value_of(kDelayMs) * kMillisecond, value_of(kWindowMs) * kMillisecond,
                 value_of(kEveryMs) * kMillisecond, value_of(kMaxKernels)},
                wall_clock()),
      file_(folder, static_cast<std::size_t>(value_of(kMaxBytes)), wall_clock()),
      given_cupti_(text_of_variable(kCuptiVariable)) {
  const auto names_another = [](const char* variable) {
    const std::string_view value = text_of_variable(variable);
    return !value.empty() && !value.ends_with(kLibraryName);
  };
  if (names_another(kProfilerVariable)) file_.note(Gap::other_plugin);
  // CUDA starts before NCCL. If it did not load us, it may have loaded Nsight.
  if (loader == LoadedBy::nccl) {
    state_ = CuptiState::unusable;
    file_.note(names_another(kInjectionVariable) ? Gap::other_profiler : Gap::no_cupti);
    is_recording_ = schedule_.should_record(wall_clock(), 0);
  }
}

Nanos Recorder::event_time() const {
  std::uint64_t time = 0;
  auto* const clock = cupti_clock_.load();
  return (clock != nullptr && clock(&time) == 0 ? static_cast<Nanos>(time) : wall_clock()) - file_.origin();
}

void Recorder::add_calls(std::string_view lines) {
  ++calls_;
  file_.add_events(lines);
}

std::uint64_t Recorder::last_captured_node(void* stream) {
  void* const node = driver_.last_captured_kernel(stream);
  const std::scoped_lock lock(cupti_mutex_);
  std::uint64_t id = 0;
  return node != nullptr && open_cupti() && cupti_->get_graph_node_id(node, &id) == 0 ? id : 0;
}

bool Recorder::open_cupti() {
  if (state_ != CuptiState::unopened) return state_ == CuptiState::usable;
  cupti_ = load_cupti(given_cupti_, driver_.major_version());
  if (!cupti_) return give_up_cupti(Gap::no_cupti);
  state_ = CuptiState::usable;
  activities_.emplace(*cupti_, file_);
  // CUPTI can name the nodes of a graph only once it has attached.
  if (!claim_cupti()) return false;
  // Handlers run in reverse order, and the last flush must come before CUPTI's own end.
  (void)std::atexit(finish);
  return true;
}

bool Recorder::claim_cupti() {
  watch_for_other_profilers(step_aside);
  const int status = activities_->subscribe();
  return status == 0 || give_up_cupti(status == cupti::kHasSubscriber ? Gap::other_profiler : Gap::no_cupti);
}

bool Recorder::give_up_cupti(Gap reason) {
  if (activities_) activities_->unsubscribe();
  state_ = CuptiState::unusable;
  cupti_clock_ = nullptr;
  file_.note(reason);
  return false;
}

/// It is for good, because the other profiler changes CUPTI's clock and never says when it is done.
void Recorder::step_aside() {
  Recorder* const self = running();
  if (self == nullptr) return;
  const std::scoped_lock lock(self->cupti_mutex_);
  if (self->state_ == CuptiState::unusable) return;
  if (self->is_recording_) self->close_window();
  if (self->activities_ && self->activities_->has_buffers_out()) self->activities_->flush(true);
  self->give_up_cupti(Gap::other_profiler);
}

void Recorder::open_window() {
  if (open_cupti() && claim_cupti()) {
    if (activities_->start()) {
      has_recorded_kernels_ = true;
      cupti_clock_ = cupti_->get_timestamp;
    } else {
      give_up_cupti(Gap::no_cupti);
    }
  }
  // Calls without their kernels are worth recording only if there is nothing better.
  if (has_recorded_kernels_ && state_ != CuptiState::usable) return;
  recorded_from_ = recorded_until_ = event_time();
  is_recording_ = true;
}

void Recorder::close_window() {
  recorded_until_ = event_time();
  if (state_ == CuptiState::usable) activities_->stop();
  is_recording_ = false;
}

void Recorder::set_recording(bool should_record) {
  if (is_recording_ && !should_record) close_window();
  // The last window must be in the file before the next one begins.
  if (!is_recording_ && should_record && recorded_from_ == recorded_until_) open_window();
  if (is_recording_) recorded_until_ = event_time();
}

std::int64_t Recorder::take_count_of_events() {
  const std::int64_t calls = calls_.exchange(0);
  return has_recorded_kernels_ ? activities_->take_count() : calls;
}

/// Between windows CUPTI is free for others. Returns whether it is still claimed.
bool Recorder::collect_from_cupti(bool is_forced) {
  if (state_ != CuptiState::usable || !activities_->is_subscribed()) return false;
  if (activities_->has_buffers_out()) activities_->flush(is_forced);
  if (!is_recording_ && !activities_->has_buffers_out()) activities_->unsubscribe();
  return activities_->is_subscribed();
}

/// Returns false if the process is ending.
bool Recorder::sleep_until(Nanos time) {
  std::unique_lock lock(exit_mutex_);
  return !exit_changed_.wait_for(lock, std::chrono::nanoseconds(time - wall_clock()),
                                 [&] { return is_exiting_; });
}

/// The driver knows none while it still initialises.
void Recorder::name_gpus() {
  if (named_gpus_ > 0) return;
  for (const CudaDriver::Gpu& gpu : driver_.gpus()) file_.add_fact("gpu", named_gpus_++, gpu.uuid, gpu.name);
}

void Recorder::follow_schedule() {
  constexpr Nanos kTick = 100 * kMillisecond;
  constexpr Nanos kIdleTick = 1000 * kMillisecond;
  // The GPU may be seconds behind its CPU. What has not ended after this long belongs to a hang.
  constexpr Nanos kMaxDrain = 10'000 * kMillisecond;
  Nanos closed_at = 0;
  bool is_writable = true;
  for (bool goes_on = true;;) {
    std::unique_lock lock(cupti_mutex_);
    if (state_ != CuptiState::unusable) watch_for_other_profilers(step_aside);
    const Nanos now = wall_clock();
    if (is_recording_) closed_at = now;
    set_recording(schedule_.should_record(now, take_count_of_events()) && goes_on);
    const bool has_cupti = collect_from_cupti(!goes_on || now > closed_at + kMaxDrain);
    const Nanos until = recorded_until_;
    const Nanos from = std::exchange(recorded_from_, until);
    lock.unlock();

    name_gpus();
    if (!goes_on) file_.add_fact("exit");
    is_writable = is_writable && file_.write(from, until);
    if (!goes_on) return;
    const Nanos tick = is_recording_ || has_cupti ? kTick : kIdleTick;
    goes_on = is_writable && sleep_until(std::min(schedule_.next_change(), now + tick));
  }
}

void Recorder::run() {
  try {
    pthread_setname_np(pthread_self(), "commroof");
    // If another profiler's first call is what starts CUDA, that call has to come before ours.
    sleep_until(wall_clock() + (50 * kMillisecond));
    driver_.ignore_captures();
    follow_schedule();
  } catch (const std::exception& error) {
    (void)std::fprintf(stderr, "warning: commroof stops recording: %s.\n", error.what());
  }
  running_recorder = nullptr;
  const std::scoped_lock lock(exit_mutex_);
  has_ended_ = true;
  exit_changed_.notify_all();
}

/// The wait is bounded, since a file system or a GPU that hangs must not keep the job from ending.
void Recorder::finish() {
  constexpr std::chrono::seconds kMaxWait(10);
  Recorder* const self = running();
  if (self == nullptr) return;
  std::unique_lock lock(self->exit_mutex_);
  if (std::exchange(self->is_exiting_, true)) return;
  self->exit_changed_.notify_all();
  self->exit_changed_.wait_for(lock, kMaxWait, [&] { return self->has_ended_; });
}

}  // namespace commroof::recorder

/// CUDA calls this in the library that CUDA_INJECTION64_PATH names, while it initialises.
extern "C" int InitializeInjection() {
  try {
    commroof::recorder::Recorder::start(commroof::recorder::Recorder::LoadedBy::cuda);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the job goes on without a recorder.
  }
  return 1;
}
