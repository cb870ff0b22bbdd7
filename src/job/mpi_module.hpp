#pragma once

// The boundary between commroof and an MPI module, which is built against one MPI's ABI and loaded at run
// time.

#include "core/collective.hpp"

namespace commroof::job {

inline constexpr int kMpiModuleAbi = 1;
inline constexpr const char* kMpiModuleSymbol = "commroof_mpi_module";

/// Calls that return an int return MPI's error code. All act on MPI_COMM_WORLD.
struct MpiModule {
  int abi;
  const char* (*version)();
  const char* (*library_path)();
  const char* (*error_text)(int code);
  int (*start)(int* rank, int* size);
  int (*finish)();
  int (*barrier)();
  int (*all_gather_int)(int mine, int* all);
  int (*all_gather_bytes)(const char* mine, int length, char* all, const int* lengths, const int* offsets);
  /// Float sums. `send` is null for in place; `count` is that of the smaller buffer.
  int (*collective)(Collective collective, const void* send, void* receive, int count);
};

}  // namespace commroof::job
