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
inline constexpr Status kInProgress = 7;
inline constexpr int kFloat32 = 7;
inline constexpr int kSum = 0;

using Comm = ncclComm*;
using Stream = CUstream_st*;

struct UniqueId {
  std::array<char, 128> bytes;
};

struct Api {
  Status (*get_version)(int* code);
  const char* (*get_error_string)(Status status);
  Status (*get_unique_id)(UniqueId* id);
  Status (*comm_init_rank)(Comm* comm, int ranks, UniqueId id, int rank);
  Status (*comm_destroy)(Comm comm);
  Status (*all_reduce)(const void* send, void* receive, std::size_t count, int type, int op, Comm comm,
                       Stream stream);
  Status (*all_gather)(const void* send, void* receive, std::size_t count, int type, Comm comm,
                       Stream stream);
  Status (*reduce_scatter)(const void* send, void* receive, std::size_t count, int type, int op, Comm comm,
                           Stream stream);

  // Null in older versions.
  Status (*comm_get_async_error)(Comm comm, Status* status);
  const char* (*get_last_error)(Comm comm);
  Status (*mem_alloc)(void** pointer, std::size_t bytes);
  Status (*mem_free)(void* pointer);
};

}  // namespace commroof::backends::nccl
