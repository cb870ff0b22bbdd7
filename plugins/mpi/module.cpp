#include "plugins/mpi/module.hpp"

#include <dlfcn.h>
#include <mpi.h>

#include <array>
#include <cstring>
#include <vector>

namespace {

using commroof::Call;
using commroof::Collective;
using commroof::bootstrap::MpiTransfer;

struct SplitComm {
  MPI_Comm comm = MPI_COMM_NULL;
  int rank = 0;
  int size = 1;
} own;

const char* version() {
  static std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  MPI_Get_library_version(text.data(), &length);
  return text.data();
}

const char* library_path() {
  Dl_info info{};
  return dladdr(reinterpret_cast<void*>(&PMPI_Init), &info) != 0 ? info.dli_fname : "";
}

const char* error_text(int code) {
  static std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(code, text.data(), &length);
  return text.data();
}

int start(int* rank, int* size) {
  int provided = 0;
  if (const int code = MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
      code != MPI_SUCCESS) {
    return code;
  }
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_rank(MPI_COMM_WORLD, rank);
  return MPI_Comm_size(MPI_COMM_WORLD, size);
}

int barrier() { return MPI_Barrier(MPI_COMM_WORLD); }

int all_gather_int(int mine, int* all) {
  return MPI_Allgather(&mine, 1, MPI_INT, all, 1, MPI_INT, MPI_COMM_WORLD);
}

int all_gather_bytes(const char* mine, int length, char* all, const int* lengths, const int* offsets) {
  return MPI_Allgatherv(mine, length, MPI_CHAR, all, lengths, offsets, MPI_CHAR, MPI_COMM_WORLD);
}

int split(int group) {
  // Equal keys keep the ranks' order.
  if (const int code = MPI_Comm_split(MPI_COMM_WORLD, group, 0, &own.comm); code != MPI_SUCCESS) return code;
  MPI_Comm_rank(own.comm, &own.rank);
  return MPI_Comm_size(own.comm, &own.size);
}

MPI_Datatype type_of(const Call& call) {
  const std::array<MPI_Datatype, 9> types{MPI_INT8_T,        MPI_UINT8_T, MPI_INT32_T,
                                          MPI_UINT32_T,      MPI_INT64_T, MPI_UINT64_T,
                                          MPI_DATATYPE_NULL, MPI_FLOAT,   MPI_DOUBLE};
  const auto index = static_cast<std::size_t>(call.datatype);
  return index < types.size() ? types.at(index) : MPI_DATATYPE_NULL;
}

MPI_Op operator_of(const Call& call) {
  const std::array<MPI_Op, 6> operators{MPI_SUM, MPI_PROD, MPI_MAX, MPI_MIN, MPI_OP_NULL, MPI_OP_NULL};
  return operators.at(static_cast<std::size_t>(call.reduction));
}

int send_to_next(void* send, void* receive, bool in_place, int count, MPI_Datatype type) {
  const int next = (own.rank + 1) % own.size;
  const int previous = (own.rank + own.size - 1) % own.size;
  if (in_place)
    return MPI_Sendrecv_replace(receive, count, type, next, 0, previous, 0, own.comm, MPI_STATUS_IGNORE);
  return MPI_Sendrecv(send, count, type, next, 0, receive, count, type, previous, 0, own.comm,
                      MPI_STATUS_IGNORE);
}

int collective(const Call* call, void* send, void* receive, bool in_place, int count) {
  MPI_Datatype type = type_of(*call);
  MPI_Op op = operator_of(*call);
  const int root = call->root;
  const bool is_root = own.rank == root;
  // In a rooted collective only the root works in place.
  const bool omits_buffer = in_place && (is_root || !traits(call->collective).is_rooted());
  const void* const input = omits_buffer ? MPI_IN_PLACE : send;
  switch (call->collective) {
    case Collective::all_reduce: return MPI_Allreduce(input, receive, count, type, op, own.comm);
    case Collective::all_gather: return MPI_Allgather(input, count, type, receive, count, type, own.comm);
    case Collective::reduce_scatter:
      return MPI_Reduce_scatter_block(input, in_place ? send : receive, count, type, op, own.comm);
    case Collective::broadcast:
      if (is_root && !in_place)
        std::memcpy(receive, send, static_cast<std::size_t>(count) * size_of(call->datatype));
      return MPI_Bcast(receive, count, type, root, own.comm);
    case Collective::reduce:
      return MPI_Reduce(input, is_root ? receive : nullptr, count, type, op, root, own.comm);
    case Collective::alltoall: return MPI_Alltoall(input, count, type, receive, count, type, own.comm);
    case Collective::gather: return MPI_Gather(input, count, type, receive, count, type, root, own.comm);
    case Collective::scatter:
      return MPI_Scatter(send, count, type, omits_buffer ? MPI_IN_PLACE : receive, count, type, root,
                         own.comm);
    case Collective::sendrecv: return send_to_next(send, receive, in_place, count, type);
    case Collective::hypercube:
    case Collective::alltoallv: break;
  }
  return MPI_ERR_UNSUPPORTED_OPERATION;
}

int transfer(const MpiTransfer* transfers, int count) {
  std::vector<MPI_Request> requests(static_cast<std::size_t>(count));
  for (std::size_t i = 0; i < requests.size(); ++i) {
    const auto [sends, peer, data, bytes] = transfers[i];
    const int code = sends ? MPI_Isend(data, bytes, MPI_BYTE, peer, 0, own.comm, &requests[i])
                           : MPI_Irecv(data, bytes, MPI_BYTE, peer, 0, own.comm, &requests[i]);
    if (code != MPI_SUCCESS) return code;
  }
  std::vector<MPI_Status> statuses(requests.size());
  return MPI_Waitall(count, requests.data(), statuses.data());
}

}  // namespace

extern "C" const commroof::bootstrap::MpiModule* commroof_mpi_module() {
  static constexpr commroof::bootstrap::MpiModule kModule{
      .abi = commroof::bootstrap::kMpiModuleAbi,
      .version = version,
      .library_path = library_path,
      .error_text = error_text,
      .start = start,
      .finish = MPI_Finalize,
      .barrier = barrier,
      .all_gather_int = all_gather_int,
      .all_gather_bytes = all_gather_bytes,
      .split = split,
      .collective = collective,
      .transfer = transfer,
  };
  return &kModule;
}
