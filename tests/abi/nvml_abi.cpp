// Compiles only if commroof's own declarations agree with nvml.h.

#include <nvml.h>

#include <cstddef>

#include "system/nvml_api.hpp"

using namespace commroof::system::nvml;

static_assert(kSuccess == NVML_SUCCESS && kSmClock == NVML_CLOCK_SM && kMemoryClock == NVML_CLOCK_MEM);
static_assert(kGpuTemperature == NVML_TEMPERATURE_GPU && kLinkToSwitch == NVML_NVLINK_DEVICE_TYPE_SWITCH);
static_assert(kLinkEnabled == NVML_FEATURE_ENABLED &&
              kNotAvailable == static_cast<std::uint64_t>(NVML_VALUE_NOT_AVAILABLE));
static_assert(kFieldCommonLinkSpeed == NVML_FI_DEV_NVLINK_SPEED_MBPS_COMMON &&
              kFieldLinkCount == NVML_FI_DEV_NVLINK_LINK_COUNT);
static_assert(kFieldLinkSpeed == NVML_FI_DEV_NVLINK_GET_SPEED &&
              kFieldLinkState == NVML_FI_DEV_NVLINK_GET_STATE);
static_assert(kPowerCap == nvmlClocksThrottleReasonSwPowerCap &&
              kHardwareSlowdown == nvmlClocksThrottleReasonHwSlowdown);
static_assert(kSoftwareThermal == nvmlClocksThrottleReasonSwThermalSlowdown);
static_assert(kHardwareThermal == nvmlClocksThrottleReasonHwThermalSlowdown);
static_assert(kPowerBrake == nvmlClocksThrottleReasonHwPowerBrakeSlowdown);

static_assert(sizeof(PciInfo) == sizeof(nvmlPciInfo_t) &&
              offsetof(PciInfo, domain) == offsetof(nvmlPciInfo_t, domain));
static_assert(offsetof(PciInfo, bus) == offsetof(nvmlPciInfo_t, bus) &&
              offsetof(PciInfo, device) == offsetof(nvmlPciInfo_t, device));
static_assert(MemoryInfo{}.version == nvmlMemory_v2 &&
              offsetof(MemoryInfo, total) == offsetof(nvmlMemory_v2_t, total));
static_assert(offsetof(MemoryInfo, used) == offsetof(nvmlMemory_v2_t, used));
static_assert(sizeof(Utilization) == sizeof(nvmlUtilization_t) &&
              offsetof(Utilization, gpu) == offsetof(nvmlUtilization_t, gpu));
static_assert(sizeof(Process) == sizeof(nvmlProcessInfo_v2_t));
static_assert(offsetof(Process, used_memory) == offsetof(nvmlProcessInfo_v2_t, usedGpuMemory));
static_assert(sizeof(Field) == sizeof(nvmlFieldValue_t) &&
              offsetof(Field, scope) == offsetof(nvmlFieldValue_t, scopeId));
static_assert(offsetof(Field, status) == offsetof(nvmlFieldValue_t, nvmlReturn));
static_assert(offsetof(Field, value) == offsetof(nvmlFieldValue_t, value));
static_assert(kFieldNvLinkKibSent == NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_TX &&
              kFieldNvLinkKibReceived == NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_RX);
static_assert(kTypeUnsigned == NVML_VALUE_TYPE_UNSIGNED_INT);
#ifdef NVML_FI_DEV_PCIE_COUNT_TX_BYTES
static_assert(kFieldPcieBytesSent == NVML_FI_DEV_PCIE_COUNT_TX_BYTES &&
              kFieldPcieBytesReceived == NVML_FI_DEV_PCIE_COUNT_RX_BYTES);
#endif
