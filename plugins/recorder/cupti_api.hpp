#pragma once

// The part of CUPTI that the recorder uses. Its records have only grown at their ends from CUDA 11.8 to 13.

#include <array>
#include <cstddef>
#include <cstdint>

namespace commroof::recorder::cupti {

inline constexpr std::uint32_t kOldestVersion = 18;
inline constexpr std::uint32_t kFirstUnknownVersion = 140'000;
inline constexpr int kHasSubscriber = 39;
inline constexpr std::uint32_t kForcedFlush = 1;

enum Kind : std::uint8_t { kCopy = 1, kMemset = 2, kKernel = 10, kPeerCopy = 22 };
inline constexpr int kDriverDomain = 1;
inline constexpr std::uint32_t kEntry = 0;

struct Record {
  std::uint32_t kind;
};

struct KernelRecord {
  std::uint32_t kind;
  std::array<std::uint32_t, 3> configuration;
  std::uint64_t start;
  std::uint64_t end;
  std::uint64_t completed;
  std::uint32_t device;
  std::uint32_t context;
  std::uint32_t stream;
  std::array<std::uint32_t, 10> shape;
  std::uint32_t correlation;
  std::int64_t grid;
  const char* name;
  std::array<std::uint64_t, 4> launch;
  std::uint64_t graph_node;
};

/// A copy or a memset.
struct CopyRecord {
  std::uint32_t kind;
  std::uint32_t flags;
  std::uint64_t bytes;
  std::uint64_t start;
  std::uint64_t end;
  std::uint32_t device;
  std::uint32_t context;
  std::uint32_t stream;
  std::uint32_t correlation;
};

struct PeerCopyRecord {
  std::uint32_t kind;
  std::uint32_t flags;
  std::uint64_t bytes;
  std::uint64_t start;
  std::uint64_t end;
  std::uint32_t device;
  std::uint32_t context;
  std::uint32_t stream;
  std::array<std::uint32_t, 4> peers;
  std::uint32_t correlation;
};

/// What a callback learns about a call of the driver.
struct DriverCall {
  std::uint32_t site;
  std::array<const void*, 5> details;
  std::uint32_t context;
  std::uint64_t* user_data;
  std::uint32_t correlation;
};

using RequestBuffer = void(std::uint8_t** buffer, std::size_t* size, std::size_t* max_records);
using CompleteBuffer = void(void* context, std::uint32_t stream, std::uint8_t* buffer, std::size_t size,
                            std::size_t filled);
using Callback = void(void* user, int domain, std::uint32_t function, const void* data);

/// Each returns 0 on success.
struct Api {
  int (*get_version)(std::uint32_t* version);
  int (*subscribe)(void** subscriber, Callback* callback, void* user);
  int (*unsubscribe)(void* subscriber);
  int (*enable_callback)(std::uint32_t is_on, void* subscriber, int domain, std::uint32_t function);
  int (*get_callback_name)(int domain, std::uint32_t function, const char** name);
  int (*get_timestamp)(std::uint64_t* time);
  int (*get_graph_node_id)(void* node, std::uint64_t* id);
  int (*register_callbacks)(RequestBuffer* request, CompleteBuffer* complete);
  int (*enable)(int kind);
  int (*disable)(int kind);
  int (*flush_all)(std::uint32_t flags);
  int (*get_next_record)(std::uint8_t* buffer, std::size_t filled, Record** record);
  int (*get_dropped_records)(void* context, std::uint32_t stream, std::size_t* dropped);
};

}  // namespace commroof::recorder::cupti
