#pragma once

#include "hardware/links.hpp"
#include "result/model_shape.hpp"
#include "util/text.hpp"

namespace commroof::hardware {

inline constexpr int kUsualGpusPerHost = 8;

/// The peak busbw of a healthy machine.
struct HealthyBusbw {
  double gbs = 0;
  std::string source{};
};

/// An entry of data/gpus.toml, which explains the members. A figure that the entry leaves out is 0.
struct GpuSpec {
  Strings matches{};
  int nvlinks = 0;
  double nvlink_signalling_gbs = 0;
  bool has_optional_nvlinks = false;
  int rack_gpus = 0;
  bool always_eight_per_host = true;
  PcieLink pcie{0, 16};
  HealthyBusbw ring_busbw{};
  HealthyBusbw nvls_busbw{};
  std::string system{};
  std::string variant{};
  double memory_gib = 0;
  double memory_gbs = 0;
  double bf16_tflops = 0;
  double fp8_tflops = 0;
  double fp4_tflops = 0;

  /// The links between such GPUs: all of their NVLinks, or else PCIe.
  [[nodiscard]] std::optional<LinkBudget> link() const {
    return nvlinks > 0 ? nvlink_budget(nvlinks, nvlink_signalling_gbs) : pcie_budget(pcie);
  }
  [[nodiscard]] int max_linked_gpus() const { return rack_gpus > 0 ? rack_gpus : kUsualGpusPerHost; }
  [[nodiscard]] bool lacks_units_for(Precision weights) const {
    return (weights == Precision::fp8 && fp8_tflops == 0) || (weights == Precision::fp4 && fp4_tflops == 0);
  }
};

/// Throws InputError for an unknown key, a figure without a source, or an incomplete entry.
std::vector<GpuSpec> parse_gpu_table(std::string_view toml_text);

/// Looks a GPU up by the name that nvidia-smi prints. An unknown GPU gives null.
const GpuSpec* find_gpu(std::string_view gpu_name);
/// The same, but null unless the entry's system describes that very variant.
const GpuSpec* find_system_of_gpu(std::string_view gpu_name);
/// The GPUs that NVLink joins in a rack of several hosts, or 0 if such GPUs do not come in racks.
int gpus_per_rack(std::string_view gpu_name);

/// The names that --system takes, in alphabetical order.
Strings system_names();
/// The name may lack its ending "_sxm" or "_server". Throws InputError for an unknown one.
const GpuSpec& system_named(std::string_view name);

}  // namespace commroof::hardware
