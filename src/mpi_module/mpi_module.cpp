#include "job/mpi_module.hpp"

#include <dlfcn.h>
#include <mpi.h>

#include <array>

namespace {

using commroof::Collective;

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

int collective(Collective kind, const void* send, void* receive, int count) {
  const void* const input = send != nullptr ? send : MPI_IN_PLACE;
  switch (kind) {
    case Collective::all_reduce:
      return MPI_Allreduce(input, receive, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    case Collective::all_gather:
      return MPI_Allgather(input, count, MPI_FLOAT, receive, count, MPI_FLOAT, MPI_COMM_WORLD);
    case Collective::reduce_scatter:
      return MPI_Reduce_scatter_block(input, receive, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    default: return MPI_ERR_UNSUPPORTED_OPERATION;
  }
}

}  // namespace

extern "C" const commroof::job::MpiModule* commroof_mpi_module() {
  static constexpr commroof::job::MpiModule kModule{
      .abi = commroof::job::kMpiModuleAbi,
      .version = version,
      .library_path = library_path,
      .error_text = error_text,
      .start = start,
      .finish = MPI_Finalize,
      .barrier = barrier,
      .all_gather_int = all_gather_int,
      .all_gather_bytes = all_gather_bytes,
      .collective = collective,
  };
  return &kModule;
}
