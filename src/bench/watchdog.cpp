#include "bench/watchdog.hpp"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "util/environment.hpp"
#include "util/files.hpp"
#include "util/text.hpp"

namespace commroof::bench {
namespace {

Seconds cpu_time(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);  // Leaves 0 for a thread that has ended.
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

/// The packages run on glibc 2.28, which has no gettid.
pid_t own_thread_id() { return static_cast<pid_t>(syscall(SYS_gettid)); }

bool is_runnable(pid_t thread) {
  const std::string stat = read_file(fmt::format("/proc/self/task/{}/stat", thread)).value_or("");
  // The state follows the thread's name, which may itself hold brackets.
  return stat.substr(stat.rfind(')') + 1).starts_with(" R");
}

}  // namespace

Watchdog::Slot::Slot(Watchdog& watchdog)
    : watchdog_(watchdog), status_{.host = host_name(), .activity = "starting"}, thread_id_(own_thread_id()) {
  pthread_getcpuclockid(pthread_self(), &cpu_clock_);
}

void Watchdog::Slot::set_ranks(int first_rank, int ranks) {
  const std::scoped_lock lock(watchdog_.mutex_);
  status_.first_rank = first_rank;
  status_.ranks = ranks;
}

void Watchdog::Slot::begin(std::string activity, Phase phase) {
  {
    const std::scoped_lock lock(watchdog_.mutex_);
    status_.activity = std::move(activity);
  }
  enter(phase);
  watchdog_.listener_.on_activity(status());
}

Stall Watchdog::Slot::status() const {
  const std::scoped_lock lock(watchdog_.mutex_);
  return status_;
}

Watchdog::Watchdog(Seconds timeout, bool causes_first, Listener listener)
    : timeout_(timeout),
      causes_first_(causes_first),
      listener_(std::move(listener)),
      thread_([this](const std::stop_token& stop) { watch(stop); }) {}

Watchdog::Slot& Watchdog::add_slot() {
  const std::scoped_lock lock(mutex_);
  return slots_.emplace_back(*this);
}

std::vector<Stall> Watchdog::statuses(Seconds stalled_for) const {
  constexpr double kPollingShare = 0.05;
  constexpr int kPollingTicks = 8;
  std::vector<Stall> stalls;
  for (const Slot& slot : slots_) {
    Stall& stall = stalls.emplace_back(slot.status_);
    stall.phase = slot.phase_.load();
    // MPI waits for its peers inside the call, by polling. A call that hangs on its own mostly sleeps.
    // On a busy host, a thread that yields as it polls gets almost no CPU time, but it stays runnable.
    if (stall.phase == Phase::blocked &&
        (slot.runnable_ticks_ >= kPollingTicks ||
         cpu_time(slot.cpu_clock_) - slot.cpu_at_last_step_ > kPollingShare * stalled_for))
      stall.phase = Phase::polling;
  }
  std::ranges::stable_sort(stalls, {}, &Stall::phase);
  return stalls;
}

Seconds Watchdog::delay_of(Phase phase) const {
  constexpr Seconds kHeadStart{1};
  if (!causes_first_) return {};
  double others_take_s = 0;
  for (const Slot& slot : slots_) others_take_s = std::max(others_take_s, slot.others_take_s_.load());
  return (kHeadStart * static_cast<int>(phase)) + Seconds(phase == Phase::at_barrier ? others_take_s : 0);
}

void Watchdog::watch(const std::stop_token& stop) {
  constexpr Seconds kTick{0.1};
  std::uint64_t seen_steps = 0;
  // Time is counted in ticks, so that a job that was suspended does not wake up to a timeout.
  Seconds stalled_for{};
  bool reported = false;
  std::unique_lock lock(mutex_);
  while (!wake_.wait_for(lock, stop, kTick, [&] { return stop.stop_requested(); })) {
    std::uint64_t steps = 0;
    for (const Slot& slot : slots_) steps += slot.steps_.load();
    stalled_for += kTick;
    if (std::exchange(seen_steps, steps) != steps) {
      for (Slot& slot : slots_) slot.cpu_at_last_step_ = cpu_time(slot.cpu_clock_);
      stalled_for = {};
      reported = false;
    }
    const bool is_nearly_due =
        !reported && stalled_for > Seconds::zero() && stalled_for + Seconds(1) >= timeout_;
    for (Slot& slot : slots_)
      slot.runnable_ticks_ = is_nearly_due && is_runnable(slot.thread_id_) ? slot.runnable_ticks_ + 1 : 0;
    const std::vector<Stall> stalls =
        !reported && stalled_for >= timeout_ ? statuses(stalled_for) : std::vector<Stall>{};
    const bool is_due = !stalls.empty() && stalled_for >= timeout_ + delay_of(stalls.front().phase);
    lock.unlock();
    listener_.on_tick();
    if (is_due) {
      listener_.on_stall(stalls);
      reported = true;
    }
    lock.lock();
  }
}

std::string describe_status(const Stall& status) {
  return fmt::format("{}, while {}", describe_ranks_on(status.first_rank, status.ranks, status.host),
                     status.activity);
}

}  // namespace commroof::bench
