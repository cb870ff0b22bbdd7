// A library with NCCL's ABI, for tests alone. It forwards to the real NCCL in STAND_IN_REAL_NCCL, and then
// overwrites element 1234 on rank 1 in all-reduces of 8192 elements.

#include <dlfcn.h>

#include <cstdlib>

#include "backends/nccl_api.hpp"

namespace {

using namespace commroof::backends::nccl;

template <class Result = Status, class... Arguments>
Result forward(const char* symbol, Arguments... arguments) {
  static void* const real = dlopen(std::getenv("STAND_IN_REAL_NCCL"), RTLD_NOW | RTLD_DEEPBIND);
  return reinterpret_cast<Result (*)(Arguments...)>(dlsym(real, symbol))(arguments...);
}

void* driver() { return dlopen("libcuda.so.1", RTLD_NOW); }

/// Of captured operations only the first after an eager one, which is the one that gets verified: a long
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

}  // namespace

extern "C" {

Status ncclGetVersion(int* code) { return forward(__func__, code); }

#ifndef STAND_IN_LACKS_SYMBOLS
const char* ncclGetErrorString(Status status) { return forward<const char*>(__func__, status); }
Status ncclGetUniqueId(UniqueId* id) { return forward(__func__, id); }
Status ncclCommInitRank(Comm* comm, int ranks, UniqueId id, int rank) {
  return forward(__func__, comm, ranks, id, rank);
}
Status ncclCommDestroy(Comm comm) { return forward(__func__, comm); }

Status ncclAllGather(const void* send, void* receive, std::size_t count, int type, Comm comm, Stream stream) {
  return forward(__func__, send, receive, count, type, comm, stream);
}

Status ncclReduceScatter(const void* send, void* receive, std::size_t count, int type, int op, Comm comm,
                         Stream stream) {
  return forward(__func__, send, receive, count, type, op, comm, stream);
}
#endif

Status ncclAllReduce(const void* send, void* receive, std::size_t count, int type, int op, Comm comm,
                     Stream stream) {
  const Status status = forward(__func__, send, receive, count, type, op, comm, stream);
  int rank = 0;
  forward("ncclCommUserRank", comm, &rank);
  if (rank == 1 && count == 8192 && is_checked_operation(stream))
    overwrite(static_cast<float*>(receive) + 1234, stream);
  return status;
}
}
