// Preloaded into an MPI job, this makes rank 1 misbehave in all-reduces, in the way that MPI_FAULT names: in
// those of 2048 elements, or in all from that size up if it is merely slow.

#include <mpi.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <string_view>

namespace {

std::atomic<bool> waits_for_hung_peer = false;

std::string_view fault_asked() {
  const char* const asked = std::getenv("MPI_FAULT");
  return asked != nullptr ? asked : "";
}

bool fault_is(std::string_view kind) {
  int rank = 0;
  PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank == 1 && kind == fault_asked();
}

[[gnu::constructor]] void make_open_mpi_yield() { setenv("OMPI_MCA_mpi_yield_when_idle", "1", 1); }

}  // namespace

/// A waiting rank sleeps, since spinning would keep a core from the other tests. Beside a hung peer it must
/// poll as a real MPI does, because that is how the watchdog tells the two ranks apart.
int sched_yield() noexcept {
  return waits_for_hung_peer ? static_cast<int>(syscall(SYS_sched_yield)) : usleep(20);
}

int MPI_Allreduce(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                  MPI_Comm comm) {
  const bool due = count == 2048;
  waits_for_hung_peer = due && fault_asked() == "hang";
  if (due && fault_is("die")) (void)raise(SIGKILL);
  if (due && fault_is("freeze")) (void)raise(SIGSTOP);
  if (due && fault_is("exit")) _exit(0);
  if (due && fault_is("hang")) sleep(600);
  if (due && fault_is("error")) return MPI_ERR_INTERN;

  auto* const result = static_cast<float*>(recvbuf);
  const float before = due ? result[1234] : 0;
  const int code = PMPI_Allreduce(sendbuf, recvbuf, count, datatype, op, comm);
  if (due && fault_is("corrupt")) result[1234] += 1;
  if (due && fault_is("unwritten")) result[1234] = before;
  if (count >= 2048 && fault_is("slow")) usleep(50'000);
  if (due && fault_is("crawl")) usleep(300'000);
  return code;
}
