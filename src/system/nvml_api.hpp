#pragma once

// The part of NVML's ABI that commroof uses, declared here so that it builds without nvml.h.
// tests/abi checks it against that header.

#include <array>
#include <cstdint>

struct nvmlDevice_st;

namespace commroof::system::nvml {

using Status = int;
inline constexpr Status kSuccess = 0;

using Handle = nvmlDevice_st*;

inline constexpr int kSmClock = 1;
inline constexpr int kMemoryClock = 2;
inline constexpr int kGpuTemperature = 0;
inline constexpr int kLinkToSwitch = 2;
inline constexpr unsigned kLinkEnabled = 1;
inline constexpr unsigned kLinkAsleep = 2;  ///< An idle link that saves power.
inline constexpr std::uint64_t kNotAvailable = ~std::uint64_t{0};

inline constexpr unsigned kFieldCommonLinkSpeed = 90;  ///< In 10^6 B/s, like kFieldLinkSpeed.
inline constexpr unsigned kFieldLinkCount = 91;
inline constexpr unsigned kFieldLinkSpeed = 164;
inline constexpr unsigned kFieldLinkState = 165;
inline constexpr unsigned kFieldNvLinkKibSent = 138;
inline constexpr unsigned kFieldNvLinkKibReceived = 139;
inline constexpr unsigned kFieldPcieBytesSent = 197;
inline constexpr unsigned kFieldPcieBytesReceived = 198;
inline constexpr unsigned kAllLinks = ~0U;
inline constexpr int kTypeUnsigned = 1;

inline constexpr std::uint64_t kPowerCap = 0x04;
inline constexpr std::uint64_t kHardwareSlowdown = 0x08;
inline constexpr std::uint64_t kSoftwareThermal = 0x20;
inline constexpr std::uint64_t kHardwareThermal = 0x40;
inline constexpr std::uint64_t kPowerBrake = 0x80;

struct PciInfo {
  std::array<char, 16> legacy_bus_id;
  unsigned domain;
  unsigned bus;
  unsigned device;
  unsigned device_id;
  unsigned subsystem_id;
  std::array<char, 32> bus_id;
};

struct MemoryInfo {
  unsigned version = sizeof(MemoryInfo) | (2U << 24U);
  std::uint64_t total = 0;
  std::uint64_t reserved = 0;
  std::uint64_t free = 0;
  std::uint64_t used = 0;
};

struct Utilization {
  unsigned gpu;
  unsigned memory;
};

struct Process {
  unsigned pid;
  std::uint64_t used_memory;
  unsigned gpu_instance;
  unsigned compute_instance;
};

struct Field {
  unsigned id = 0;
  unsigned scope = 0;
  std::int64_t timestamp = 0;
  std::int64_t latency = 0;
  int type = 0;
  Status status = 0;
  unsigned value = 0;  ///< The low half of a 64-bit union, which only counters go beyond.
  unsigned value_high = 0;
};

}  // namespace commroof::system::nvml
