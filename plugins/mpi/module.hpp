#pragma once

// The interface between commroof and an MPI module, which is built for one MPI's ABI and loaded at run time.

#include "protocol/call.hpp"

namespace commroof::bootstrap {

inline constexpr int kMpiModuleAbi = 2;
inline constexpr const char* kMpiModuleSymbol = "commroof_mpi_module";

struct MpiTransfer {
  bool sends;
  int peer;
  void* data;
  int bytes;
};

/// Calls that return an int return MPI's error code.
struct MpiModule {
  int abi;
  const char* (*version)();
  const char* (*library_path)();
  const char* (*error_text)(int code);

  // These act on all processes.
  int (*start)(int* rank, int* size);
  int (*finish)();
  int (*barrier)();
  int (*all_gather_int)(int mine, int* all);
  int (*all_gather_bytes)(const char* mine, int length, char* all, const int* lengths, const int* offsets);
  int (*split)(int group);

  /// Takes NCCL's arguments, except that an in-place reduce-scatter leaves its result at the front of the
  /// input. It does not implement hypercube.
  int (*collective)(const Call* call, void* send, void* receive, bool in_place, int count);
  int (*transfer)(const MpiTransfer* transfers, int count);
};

}  // namespace commroof::bootstrap
