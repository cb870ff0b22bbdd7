#pragma once

// These are NCCL's tuner interfaces, from version 2 (NCCL 2.21) to 6 (2.30). Every function returns 0, since
// any other status would fail the communicator or the collective.

#include <cstddef>
#include <cstdint>

namespace commroof::tuner_plugin {

using DebugLogger = void (*)(int level, unsigned long subsystems, const char* file, int line,
                             const char* format, ...);

using InitV2 = int(std::size_t ranks, std::size_t nodes, DebugLogger log, void** context);
using InitV5 = int(void** context, std::uint64_t id, std::size_t ranks, std::size_t nodes, DebugLogger log,
                   void* domains, void* constants);
using GetCollInfoV2 = int(void* context, int function, std::size_t bytes, int has_collnet, int has_nvls,
                          int num_pipe_ops, int* algorithm, int* protocol, int* channels);
/// NCCL declares the costs as float**, but passes a flat array, by algorithm and then protocol.
using GetCollInfoV3 = int(void* context, int function, std::size_t bytes, int num_pipe_ops, float* costs,
                          int algorithms, int protocols, int* channels);
using GetCollInfoV4 = int(void* context, int function, std::size_t bytes, int num_pipe_ops, float* costs,
                          int algorithms, int protocols, int is_registered, int* channels);

template <class Init, class GetCollInfo>
struct TunerInterface {
  const char* name;
  Init* init;
  GetCollInfo* get_coll_info;
  int (*destroy)(void* context);
  void* chunk_size = nullptr;  ///< Only version 6 reads this far, and it may be null.
};

}  // namespace commroof::tuner_plugin
