// A library with NCCL's ABI, for tests alone. It forwards to the real NCCL in STAND_IN_REAL_NCCL, and has
// only the calls that STAND_IN_CALLS selects. STAND_IN_VERSION is the version code that it reports. In
// all-reduces of 8192 elements, rank 1 misbehaves in the way that STAND_IN_FAULT names.

#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>
#include <string>

#include "backends/nccl_api.hpp"

namespace {

using namespace commroof::backends::nccl;

template <class Result = Status, class... Arguments>
Result forward(const char* symbol, Arguments... arguments) {
  static void* const real = dlopen(std::getenv("STAND_IN_REAL_NCCL"), RTLD_NOW | RTLD_DEEPBIND);
  return reinterpret_cast<Result (*)(Arguments...)>(dlsym(real, symbol))(arguments...);
}

void* driver() { return dlopen("libcuda.so.1", RTLD_NOW); }

/// Only an eager operation or the first of a capture gets verified. The others are left alone, since a long
/// graph with extra nodes on one rank deadlocks ranks that share a GPU.
bool is_checked_operation(Stream stream) {
  thread_local int captures_in_a_row = 0;
  int capturing = 0;
  reinterpret_cast<int (*)(Stream, int*)>(dlsym(driver(), "cuStreamIsCapturing"))(stream, &capturing);
  captures_in_a_row = capturing != 0 ? captures_in_a_row + 1 : 0;
  return captures_in_a_row <= 1;
}

void overwrite(float* element, Stream stream) {
  reinterpret_cast<int (*)(void*, unsigned, std::size_t, Stream)>(dlsym(driver(), "cuMemsetD32Async"))(
      element, 0, 1, stream);
}

std::string fault_due(Comm comm, std::size_t count) {
  int rank = 0;
  forward("ncclCommUserRank", comm, &rank);
  const char* const fault = std::getenv("STAND_IN_FAULT");
  return rank == 1 && count == 8192 && fault != nullptr ? fault : "";
}

}  // namespace

extern "C" {

Status ncclGetVersion(int* code) {
  const char* const claimed = std::getenv("STAND_IN_VERSION");
  if (claimed == nullptr) return forward(__func__, code);
  *code = std::stoi(claimed);
  return kSuccess;
}

Status ncclAllReduce(const void* send, void* receive, std::size_t count, int type, int op, Comm comm,
                     Stream stream) {
  constexpr Status kInternalError = 3;
  const std::string fault = fault_due(comm, count);
  if (fault == "error") return kInternalError;
  if (fault == "hang") sleep(600);
  if (fault == "slow") usleep(300);
  const Status status = forward(__func__, send, receive, count, type, op, comm, stream);
  if (fault == "corrupt" && is_checked_operation(stream))
    overwrite(static_cast<float*>(receive) + 1234, stream);
  return status;
}

#if STAND_IN_CALLS >= 1
const char* ncclGetErrorString(Status status) { return forward<const char*>(__func__, status); }
Status ncclGetUniqueId(UniqueId* id) { return forward(__func__, id); }
Status ncclCommInitRank(Comm* comm, int ranks, UniqueId id, int rank) {
  return forward(__func__, comm, ranks, id, rank);
}
Status ncclCommDestroy(Comm comm) { return forward(__func__, comm); }
Status ncclGroupStart() { return forward(__func__); }
Status ncclGroupEnd() { return forward(__func__); }
#endif

#if STAND_IN_CALLS >= 2
Status ncclAllGather(const void* send, void* receive, std::size_t count, int type, Comm comm, Stream stream) {
  return forward(__func__, send, receive, count, type, comm, stream);
}

Status ncclReduceScatter(const void* send, void* receive, std::size_t count, int type, int op, Comm comm,
                         Stream stream) {
  return forward(__func__, send, receive, count, type, op, comm, stream);
}

Status ncclSend(const void* data, std::size_t count, int type, int peer, Comm comm, Stream stream) {
  return forward(__func__, data, count, type, peer, comm, stream);
}

Status ncclRecv(void* data, std::size_t count, int type, int peer, Comm comm, Stream stream) {
  return forward(__func__, data, count, type, peer, comm, stream);
}
#endif
}
