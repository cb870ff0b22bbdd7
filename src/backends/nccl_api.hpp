#pragma once

// The part of NCCL's ABI that commroof uses, declared here so that one binary measures any version.
// tests/abi checks it against nccl.h.

#include <array>
#include <cstddef>

struct CUstream_st;
struct ncclComm;

namespace commroof::backends::nccl {

using Status = int;
inline constexpr Status kSuccess = 0;
inline constexpr Status kInvalidArgument = 4;
inline constexpr Status kInvalidUsage = 5;
inline constexpr Status kInProgress = 7;
inline constexpr int kScalarOnHost = 1;
inline constexpr int kSymmetricWindow = 1;

using Comm = ncclComm*;
using Stream = CUstream_st*;

struct UniqueId {
  std::array<char, 128> bytes;
};

using Reducing = Status(const void* send, void* receive, std::size_t count, int type, int op, Comm comm,
                        Stream stream);
using Moving = Status(const void* send, void* receive, std::size_t count, int type, Comm comm, Stream stream);
using Rooted = Status(const void* send, void* receive, std::size_t count, int type, int root, Comm comm,
                      Stream stream);

struct Api {
  Status (*get_version)(int* code);
  const char* (*get_error_string)(Status status);
  Status (*get_unique_id)(UniqueId* id);
  Status (*comm_init_rank)(Comm* comm, int ranks, UniqueId id, int rank);
  Status (*comm_destroy)(Comm comm);
  Status (*group_start)();
  Status (*group_end)();

  // These may be null in older versions, and in other libraries with this ABI.
  Reducing* all_reduce;
  Moving* all_gather;
  Reducing* reduce_scatter;
  Rooted* broadcast;
  Status (*reduce)(const void* send, void* receive, std::size_t count, int type, int op, int root, Comm comm,
                   Stream stream);
  Moving* alltoall;
  Rooted* gather;
  Rooted* scatter;
  Status (*send)(const void* data, std::size_t count, int type, int peer, Comm comm, Stream stream);
  Status (*receive)(void* data, std::size_t count, int type, int peer, Comm comm, Stream stream);
  Status (*create_mulsum)(int* op, void* scalar, int type, int residence, Comm comm);
  Status (*destroy_operator)(int op, Comm comm);
  Status (*register_buffer)(Comm comm, void* buffer, std::size_t bytes, void** handle);
  Status (*deregister_buffer)(Comm comm, void* handle);
  Status (*register_window)(Comm comm, void* buffer, std::size_t bytes, void** window, int flags);
  Status (*deregister_window)(Comm comm, void* window);
  Status (*comm_get_async_error)(Comm comm, Status* status);
  const char* (*get_last_error)(Comm comm);
  Status (*mem_alloc)(void** pointer, std::size_t bytes);
  Status (*mem_free)(void* pointer);
};

}  // namespace commroof::backends::nccl
